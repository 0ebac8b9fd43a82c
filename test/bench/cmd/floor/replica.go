//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
)

// partitionID names a partition.
type partitionID struct {
	Topic string
	Index int32
}

// replica is one node's file of a partition, as leader or as follower. Its marks count bytes.
type replica struct {
	partitionID
	file            *os.File
	raw             syscall.RawConn // keeps the descriptor open during a call
	written, synced *mark
	removed         atomic.Bool
}

var replicas sync.Map // a set of *replica

func newReplica(directory string, id partitionID) *replica {
	check(os.MkdirAll(directory, 0o750))
	file, err := os.Create(filepath.Join(directory, fmt.Sprint(filepath.Base(id.Topic), "-", id.Index)))
	check(err)
	raw, err := file.SyscallConn()
	check(err)
	r := &replica{partitionID: id, file: file, raw: raw, written: newMark(), synced: newMark()}
	replicas.Store(r, nil)
	return r
}

func (r *replica) remove() {
	r.removed.Store(true)
	r.written.close()
	replicas.Delete(r)
	check(errors.Join(r.file.Close(), os.Remove(r.file.Name())))
}

// check passes over the errors of work that a removal cut short.
func (r *replica) check(err error) {
	if !r.removed.Load() {
		check(err)
	}
}

// keepSynced syncs whatever has been written, and reports each sync. Writes go on meanwhile, and share the next one.
func (r *replica) keepSynced(report func(syncedBytes int64)) {
	r.written.watch(func(end int64) {
		r.check(r.raw.Control(func(file uintptr) { check(syscall.Fdatasync(int(file))) }))
		r.synced.advance(end)
		report(end)
	})
}

// send writes a header, and then a part of the file with sendfile.
func (r *replica) send(conn *net.TCPConn, header []byte, position, end int64) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var writeErr, callErr error
	err = r.raw.Control(func(file uintptr) {
		writeErr = socket.Write(func(socket uintptr) (done bool) {
			for callErr = nil; callErr == nil && len(header) > 0; {
				var sent int
				// MSG_MORE, or the header alone would wake the reader.
				sent, callErr = syscall.SendmsgN(int(socket), header, nil, nil, syscall.MSG_MORE)
				header = header[sent:]
			}
			for callErr == nil && position < end {
				_, callErr = syscall.Sendfile(int(socket), int(file), &position, int(end-position))
			}
			return !errors.Is(callErr, syscall.EAGAIN)
		})
	})
	return errors.Join(err, writeErr, callErr)
}
