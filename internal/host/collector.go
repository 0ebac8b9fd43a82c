package host

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// largeHeapBytes is how much the collector must scan for a heap to count as large.
const largeHeapBytes = 64 << 20

// FitCollector has Go's collector keep within MemoryBytes, and paces it unless GOGC does.
// That affects the whole process, so a library must not call it.
func FitCollector() {
	if bytes := MemoryBytes(); bytes > 0 {
		debug.SetMemoryLimit(bytes * collectorFifths / 5)
	}
	if os.Getenv("GOGC") == "" {
		paceAfterCollection()
		go shrinkAfterBursts()
	}
}

// shrinkAfterBursts gives memory back when a node with a large heap falls idle. Go would keep all
// the room that a burst, such as the elections after a failure, has needed for its garbage.
func shrinkAfterBursts() {
	heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/scan/total:bytes"}}
	var watch burstWatch
	for now := range time.Tick(burstLookInterval) {
		metrics.Read(heap)
		if watch.isTimeToShrink(now, heap[0].Value.Uint64(), heap[1].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

const burstLookInterval = 2 * time.Second

// burstWatch follows the bytes that the process has ever allocated.
type burstWatch struct {
	atLastLook, atLastShrink uint64
	shrunkAt                 time.Time
}

func (w *burstWatch) isTimeToShrink(now time.Time, allocatedBytes, scannedBytes uint64) bool {
	const idleBytesPerLook, leastInterval = 1 << 20, time.Minute
	isIdle := allocatedBytes-w.atLastLook < idleBytesPerLook
	w.atLastLook = allocatedBytes
	hadBurst := allocatedBytes-w.atLastShrink > largeHeapBytes
	if !isIdle || !hadBurst || scannedBytes < largeHeapBytes || now.Sub(w.shrunkAt) < leastInterval {
		return false
	}
	w.atLastShrink = allocatedBytes
	w.shrunkAt = now
	return true
}

func paceAfterCollection() {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
		metrics.Read(heap)
		debug.SetGCPercent(growthPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
		paceAfterCollection()
	}, struct{}{})
}

// growthPercent is how far the heap may grow before the next collection. Go's rule is to let it double. But a
// broker's heap is either tiny, and would be collected all the time, or mostly buffers, which cost nothing to scan.
// One that is large and full of pointers holds idle partitions, and makes too little garbage to be worth doubling.
func growthPercent(liveBytes, scannedBytes uint64) int {
	const leastGarbageBytes, leastPercent, mostPercent = 16 << 20, 25, 400
	scannedBytes = min(scannedBytes, liveBytes)
	garbageBytes := max(leastGarbageBytes, min(scannedBytes, largeHeapBytes), scannedBytes*3/10)
	return int(min(max(100*garbageBytes/max(liveBytes, 1), leastPercent), mostPercent))
}
