package host

import (
	"bytes"
	"io/fs"
	"math"
	"path"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

// The collector aims well below the limit. It runs behind a burst of large requests, and the
// kernel also counts the binary, sockets and cached records.
const collectorFifths = 3

// MemoryBytes is the memory that the process may use, or 0 if that is not known: the least
// of the machine's, its cgroup's, ulimit -d, and five thirds of GOMEMLIMIT.
func MemoryBytes() int64 {
	limits := systemMemoryLimits()
	if aim := debug.SetMemoryLimit(-1); aim < math.MaxInt64/5 {
		limits = append(limits, (aim*5+collectorFifths-1)/collectorFifths)
	}
	if len(limits) == 0 {
		return 0
	}
	return slices.Min(limits)
}

// cgroupMemoryLimits reads the limits of the process's cgroup and of those above it, in
// both versions. A container may see its own as the root, whatever path it is told.
func cgroupMemoryLimits(root fs.FS) (limits []int64) {
	membership, _ := fs.ReadFile(root, "proc/self/cgroup") // without it there are none
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount, names := "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		if len(fields) < 3 {
			continue
		} else if slices.Contains(strings.Split(fields[1], ","), "memory") {
			mount, names = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		} else if fields[1] != "" {
			continue
		}
		for dir := path.Join(mount, path.Clean("/"+fields[2])); len(dir) >= len(mount); dir = path.Dir(dir) {
			for _, name := range names {
				text, _ := fs.ReadFile(root, path.Join(dir, name)) // a missing file, like "max", is no number
				if limit, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64); err == nil && limit > 0 {
					limits = append(limits, limit)
				}
			}
		}
	}
	return limits
}
