// Package bufpool recycles the byte slices of the hot paths, in sizes that are
// powers of two. The collector empties it, so an idle broker keeps none.
package bufpool

import (
	"math/bits"
	"sync"
)

const (
	minShift = 10
	maxShift = 27 // the largest request or inflated batch, whose garbage would outrun the collector
)

var pools [maxShift + 1]sync.Pool

// Buffer is a pooled slice. Its content is arbitrary when it is handed out.
type Buffer struct{ Bytes []byte }

func shiftFor(length int) int { return max(bits.Len(uint(max(length, 1)-1)), minShift) }

// Capacity is the memory that Get allocates for a length.
func Capacity(length int) int {
	if shift := shiftFor(length); shift <= maxShift {
		return 1 << shift
	}
	return length
}

// Get returns a buffer of the given length.
func Get(length int) *Buffer {
	shift := shiftFor(length)
	if shift > maxShift {
		return &Buffer{Bytes: make([]byte, length)}
	}
	if b, ok := pools[shift].Get().(*Buffer); ok {
		b.Bytes = b.Bytes[:length]
		return b
	}
	return &Buffer{Bytes: make([]byte, length, 1<<shift)}
}

// Release gives the buffer back, even if append has regrown it. Nothing may
// refer to its bytes afterwards.
func (b *Buffer) Release() {
	if shift := bits.Len(uint(cap(b.Bytes))) - 1; shift >= minShift && shift <= maxShift {
		pools[shift].Put(b)
	}
}
