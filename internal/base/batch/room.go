package batch

import (
	"sync/atomic"
	"weak"

	"github.com/weirmq/weir/internal/base/bufpool"
)

// spareRoom is the last buffer past OrdinaryBytes, for as long as the collector leaves it. Only one
// is in use at a time, and bufpool would keep one of each size for each processor.
var spareRoom atomic.Pointer[weak.Pointer[[]byte]]

// takeRoom returns an empty buffer with at least that capacity, to inflate a batch into.
func takeRoom(bytes int) (room []byte, release func()) {
	if bytes <= OrdinaryBytes {
		buffer := bufpool.Get(bytes)
		return buffer.Bytes[:0], buffer.Release
	}
	var buffer *[]byte
	if spare := spareRoom.Swap(nil); spare != nil {
		buffer = spare.Value()
	}
	if buffer == nil || cap(*buffer) < bytes {
		buffer = new(make([]byte, 0, bytes))
	}
	return *buffer, func() { spareRoom.Store(new(weak.Make(buffer))) }
}

// moreRoom grows quickly while buffers are cheap, and then no further than it must.
func moreRoom(bytes int) int {
	if bytes < OrdinaryBytes {
		return min(8*bytes, OrdinaryBytes)
	}
	return 2 * bytes
}
