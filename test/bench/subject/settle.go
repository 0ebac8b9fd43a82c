//go:build linux

package subject

import (
	"time"

	"golang.org/x/sys/unix"
)

// Settle waits out what the last round left running, such as a compiler, a collector or writeback, and then
// touches free memory. A virtual machine gives idle pages back to its host, and the first to use one pays for it.
func Settle(brokers []*Broker, warmBytes int) error {
	const window, quiet, patience = 100 * time.Millisecond, 10 * time.Millisecond, 3 * time.Second
	used := func() (total time.Duration) {
		for _, b := range brokers {
			total += b.CPUTime()
		}
		return total
	}
	for began := time.Now(); time.Since(began) < patience; {
		before := used()
		if time.Sleep(window); used()-before < quiet {
			break
		}
	}
	if unix.Sync(); warmBytes == 0 {
		return nil
	}
	memory, err := unix.Mmap(-1, 0, warmBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	return unix.Munmap(memory)
}
