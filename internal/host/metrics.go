package host

import (
	"runtime"
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
)

// The names without a prefix of Weir's are those that every Prometheus client uses.
var (
	cpuSeconds      = metrics.Counter("process_cpu_seconds_total", "User and system CPU time, on Linux.")
	residentBytes   = metrics.Gauge("process_resident_memory_bytes", "Resident memory, on Linux.")
	openDescriptors = metrics.Gauge("process_open_fds", "Open files and sockets, on Linux.")
	maxDescriptors  = metrics.Gauge("process_max_fds", "The limit on open files and sockets, if there is one.")
	startTime       = metrics.Gauge("process_start_time_seconds", "When the process started, in Unix time.")
	goroutines      = metrics.Gauge("go_goroutines", "Goroutines. A connection has two.")
	memoryLimit     = metrics.Gauge("weir_memory_limit_bytes", "The memory that the process may use, if that is known.")
	syncDuration    = metrics.Durations("weir_disk_sync_duration_seconds", "Time that the disk took to sync a file.")
)

var (
	started = time.Now()
	syncs   metrics.Histogram
)

// Collect adds the metrics of the whole process to a scrape.
func Collect(s *metrics.Scrape) {
	collectUsage(s)
	if most := MaxDescriptors(); most > 0 {
		s.Add(maxDescriptors, int64(most))
	}
	if most := MemoryBytes(); most > 0 {
		s.Add(memoryLimit, most)
	}
	s.Add(startTime, started.Unix())
	s.Add(goroutines, int64(runtime.NumGoroutine()))
	s.AddHistogram(syncDuration, &syncs)
}

func countSync(began time.Time) { syncs.Observe(time.Since(began)) }
