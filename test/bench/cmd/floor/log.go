//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/weirmq/weir/internal/base/batch"
)

// partitionLog is a file of batches, with its index in memory.
type partitionLog struct {
	file *os.File

	mu                 sync.Mutex
	offsets, positions []int64 // of each batch, and of the end

	syncing     sync.Mutex
	syncedBytes int64
}

var topics sync.Map // of []*partitionLog, by name

func create(topic string, partitions int32) {
	logs := make([]*partitionLog, partitions)
	for index := range logs {
		file, err := os.Create(filepath.Join(*directory, fmt.Sprint(filepath.Base(topic), "-", index)))
		check(err)
		logs[index] = &partitionLog{file: file, offsets: []int64{0}, positions: []int64{0}}
	}
	topics.Store(topic, logs)
}

func remove(topic string) {
	for _, l := range logsOf(topic) {
		check(errors.Join(l.file.Close(), os.Remove(l.file.Name())))
	}
	topics.Delete(topic)
}

func logsOf(topic string) []*partitionLog {
	found, _ := topics.Load(topic)
	logs, _ := found.([]*partitionLog)
	return logs
}

func logOf(topic string, index int32) *partitionLog { return logsOf(topic)[index] }

func (l *partitionLog) append(b batch.Batch) (endBytes int64) {
	check(b.CheckCRC())
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.offsets) - 1
	b.Stamp(l.offsets[last], 0)
	_, err := l.file.WriteAt(b, l.positions[last])
	check(err)
	l.offsets, l.positions = append(l.offsets, b.NextOffset()), append(l.positions, l.positions[last]+b.Size())
	return l.positions[last+1]
}

func (l *partitionLog) syncTo(endBytes int64) {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.syncedBytes < endBytes {
		l.mu.Lock()
		l.syncedBytes = l.positions[len(l.positions)-1]
		l.mu.Unlock()
		check(syscall.Fdatasync(int(l.file.Fd())))
	}
}

// find returns the whole batches from an offset that fit in mostBytes.
func (l *partitionLog) find(offset, mostBytes int64) (position, length int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, _ := slices.BinarySearch(l.offsets, offset)
	past, _ := slices.BinarySearch(l.positions, l.positions[first]+mostBytes+1)
	return l.positions[first], l.positions[past-1] - l.positions[first]
}

func (l *partitionLog) send(conn *net.TCPConn, position, length int64) {
	raw, err := conn.SyscallConn()
	check(err)
	end := position + length
	check(raw.Write(func(socket uintptr) bool {
		for position < end {
			_, err := syscall.Sendfile(int(socket), int(l.file.Fd()), &position, int(end-position))
			if errors.Is(err, syscall.EAGAIN) {
				return false
			}
			check(err)
		}
		return true
	}))
}
