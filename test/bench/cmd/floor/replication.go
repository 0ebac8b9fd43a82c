//go:build linux

package main

// A leader has one connection to each follower for each partition. It names the partition in a line of JSON,
// and then sends runs of whole batches, each after the position at which it ends. The follower answers each of
// its syncs with the position that the sync reached. Neither waits for the other.

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log"
	"net"
)

func dial(address string) *net.TCPConn {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	check(err)
	return conn.(*net.TCPConn)
}

func encodePosition(position int64) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(position))
}

func readPosition(from io.Reader) (position int64, err error) {
	err = binary.Read(from, binary.BigEndian, &position)
	return position, err
}

// forwardTo sends a follower each batch from the page cache, as soon as it is written and while the leader syncs it.
func (l *partitionLog) forwardTo(address string) {
	conn := dial(address)
	check(json.NewEncoder(conn).Encode(l.partitionID))
	_, err := readPosition(conn) // the follower has made its file
	check(err)
	go func() {
		defer conn.Close()
		var sent int64
		l.written.watch(func(end int64) {
			l.check(l.send(conn, encodePosition(end), sent, end))
			sent = end
		})
	}()
	go func() {
		for in := bufio.NewReader(conn); ; {
			synced, err := readPosition(in)
			if err != nil {
				l.check(err)
				return
			}
			l.copied.advance(synced)
			l.commit()
		}
	}()
}

// follow keeps a replica for as long as its leader stays connected.
func follow(conn *net.TCPConn, directory string) {
	defer conn.Close()
	var id partitionID
	line, err := bufio.NewReader(conn).ReadBytes('\n') // nothing follows it until it is answered
	check(err)
	check(json.Unmarshal(line, &id))
	r := newReplica(directory, id)
	defer r.remove()
	report := func(synced int64) { _, _ = conn.Write(encodePosition(synced)) } // the next read meets the same error
	report(0)
	go r.keepSynced(report)
	for {
		end, err := readPosition(conn)
		if err != nil {
			return
		}
		// From a socket to a file, this is splice(2): the bytes do not pass through the process.
		if _, err := io.CopyN(r.file, conn, end-r.written.load()); err != nil {
			log.Printf("copying %v: %v", id, err)
			return
		}
		r.written.advance(end)
	}
}
