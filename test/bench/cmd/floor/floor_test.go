//go:build linux

package main

import (
	"bufio"
	"bytes"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirmq/weir/internal/base/batch"
)

// peer serves one leader, and returns its address.
func peer(t *testing.T, serve func(*net.TCPConn)) string {
	listener, done := listen("127.0.0.1:0"), make(chan struct{})
	go func() {
		defer close(done)
		conn, err := listener.AcceptTCP()
		check(err)
		serve(conn)
	}()
	t.Cleanup(func() {
		<-done
		check(listener.Close())
	})
	return listener.Addr().String()
}

// mute is a follower that reports only the syncs that it is given.
func mute(t *testing.T, syncs <-chan int64) string {
	return peer(t, func(conn *net.TCPConn) {
		defer conn.Close()
		_, err := bufio.NewReader(conn).ReadBytes('\n')
		check(err)
		for synced, more := int64(0), true; more; synced, more = <-syncs {
			_, err := conn.Write(encodePosition(synced))
			check(err)
		}
	})
}

func batchOf(size int) batch.Batch {
	return batch.Build(batch.Anonymous, batch.None, batch.Record{Value: bytes.Repeat([]byte{byte(size)}, size)})
}

func TestOnlyWhatAFollowerHasSyncedIsCommitted(t *testing.T) {
	first, second := make(chan int64), make(chan int64)
	defer close(first)
	defer close(second)
	l := newLog(newReplica(t.TempDir(), partitionID{"t", 0}), true, []string{mute(t, first), mute(t, second)})
	defer l.remove()
	_, one := l.append(batchOf(10))
	_, two := l.append(batchOf(20))
	expect := func(wantEnd, wantOffset int64) {
		t.Helper()
		l.committed.await(wantEnd)
		l.commit()
		if _, end, highWatermark := l.find(0, 1<<20); end != wantEnd || highWatermark != wantOffset {
			t.Fatalf("a reader gets %d bytes and %d records, want %d and %d", end, highWatermark, wantEnd, wantOffset)
		}
	}
	l.synced.await(two)
	expect(0, 0)
	first <- one
	expect(one, 1)
	second <- two
	expect(two, 2)
}

func TestAFollowerAloneCommitsNothing(t *testing.T) {
	l := newLog(newReplica(t.TempDir(), partitionID{"t", 0}), false, nil)
	defer l.remove()
	l.durable, l.replicated = true, true // and nothing syncs it
	_, end := l.append(batchOf(10))
	l.copied.advance(end)
	if l.commit(); l.committed.load() != 0 {
		t.Error("a batch is committed that the leader has not synced")
	}
}

func TestAFollowerHoldsTheLeadersBytes(t *testing.T) {
	directory := t.TempDir()
	follower := peer(t, func(conn *net.TCPConn) { follow(conn, directory) })
	l := newLog(newReplica(t.TempDir(), partitionID{"t", 0}), true, []string{follower})
	defer l.remove()
	var want []byte
	for _, size := range []int{1, 8<<20 + 1, 100, 5000} { // one is more than a socket holds
		b := batchOf(size)
		l.append(b)
		want = append(want, b...)
	}
	l.committed.await(int64(len(want)))
	if got, err := os.ReadFile(filepath.Join(directory, "t-0")); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the follower's %d bytes are not the leader's %d: %v", len(got), len(want), err)
	}
}
