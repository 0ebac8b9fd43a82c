//go:build linux

package main

import (
	"slices"
	"sync"

	"github.com/weirmq/weir/internal/base/batch"
)

// partitionLog is the leader's replica of a partition, with its index in memory.
//
// Writes are answered, and readers served, only up to committed. With followers, that is what
// the leader and at least one of them have synced. Every mark is at the end of a batch.
type partitionLog struct {
	*replica
	durable, replicated bool
	copied              *mark // the most that any follower has synced
	committed           *mark

	mu                 sync.Mutex
	offsets, positions []int64 // of each batch, and of the end
}

// commits grows whenever any log's committed may have, for the fetches that wait.
var commits = newMark()

func newLog(r *replica, durable bool, followers []string) *partitionLog {
	l := &partitionLog{
		replica: r, durable: durable, replicated: len(followers) > 0,
		copied: newMark(), committed: newMark(), offsets: []int64{0}, positions: []int64{0},
	}
	if durable {
		go l.keepSynced(func(int64) { l.commit() })
	}
	for _, address := range followers {
		l.forwardTo(address)
	}
	return l
}

func (l *partitionLog) append(b batch.Batch) (baseOffset, endBytes int64) {
	check(b.CheckCRC())
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.offsets) - 1
	b.Stamp(l.offsets[last], 0)
	_, err := l.file.WriteAt(b, l.positions[last])
	check(err)
	endBytes = l.positions[last] + b.Size()
	l.offsets, l.positions = append(l.offsets, b.NextOffset()), append(l.positions, endBytes)
	if l.written.advance(endBytes); !l.durable {
		l.commit()
	}
	return l.offsets[last], endBytes
}

func (l *partitionLog) commit() {
	end := l.written.load()
	if l.durable {
		end = l.synced.load()
	}
	if l.replicated {
		end = min(end, l.copied.load())
	}
	if end > l.committed.load() {
		l.committed.advance(end)
		commits.increment()
	}
}

// find returns where the committed batches from an offset lie, as many as fit in mostBytes, and the high watermark.
func (l *partitionLog) find(offset, mostBytes int64) (position, end, highWatermark int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last, _ := slices.BinarySearch(l.positions, l.committed.load())
	first, _ := slices.BinarySearch(l.offsets[:last], offset)
	past, _ := slices.BinarySearch(l.positions[:last+1], l.positions[first]+mostBytes+1)
	return l.positions[first], l.positions[past-1], l.offsets[last]
}
