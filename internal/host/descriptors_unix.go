//go:build linux || darwin

package host

import (
	"math"

	"golang.org/x/sys/unix"
)

// MaxDescriptors is how many files and sockets the process may have open, or 0 if
// that is not known. Go has raised the soft limit to the hard one.
func MaxDescriptors() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, math.MaxInt32))
}
