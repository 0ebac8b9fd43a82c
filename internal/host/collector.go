package host

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// FitCollector has Go's collector keep within MemoryBytes, and paces it unless GOGC does.
// That affects the whole process, so a library must not call it.
func FitCollector() {
	if bytes := MemoryBytes(); bytes > 0 {
		debug.SetMemoryLimit(bytes * collectorFifths / 5)
	}
	if os.Getenv("GOGC") == "" {
		paceAfterCollection()
	}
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
	const mostDoubledBytes = 64 << 20
	scannedBytes = min(scannedBytes, liveBytes)
	garbageBytes := max(leastGarbageBytes, min(scannedBytes, mostDoubledBytes), scannedBytes*3/10)
	return int(min(max(100*garbageBytes/max(liveBytes, 1), leastPercent), mostPercent))
}
