package host

import (
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/internal/base/metrics"
)

func systemMemoryLimits() []int64 {
	limits := cgroupMemoryLimits(os.DirFS("/"))
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) == nil {
		limits = append(limits, int64(machine.Totalram)*int64(machine.Unit))
	}
	var data unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_DATA, &data) == nil {
		limits = append(limits, int64(min(data.Cur, math.MaxInt64)))
	}
	return limits
}

func collectUsage(s *metrics.Scrape) {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		s.AddFloat(cpuSeconds, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
	}
	var pages, residentPages int64
	text, _ := os.ReadFile("/proc/self/statm") // without it the scan fails
	if _, err := fmt.Sscan(string(text), &pages, &residentPages); err == nil {
		s.Add(residentBytes, residentPages*int64(os.Getpagesize()))
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		s.Add(openDescriptors, int64(len(open)))
	}
}
