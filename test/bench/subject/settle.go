//go:build linux

package subject

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// WarmUp plays rounds until a JVM's compilers take under a tenth of a core, but for no longer than patience. The first
// warm-up, which compiles the code that all loads share, gets that long for each node. Other brokers get one round.
func (b *Broker) WarmUp(patience time.Duration, round func() error) error {
	const window = 2 * time.Second
	if !b.Nodes[0].warmed {
		patience *= time.Duration(len(b.Nodes))
	}
	b.Nodes[0].warmed = true
	for began := time.Now(); time.Since(began) < patience; {
		before, from := b.compileTime(), time.Now()
		for again := true; again; again = before > 0 && time.Since(from) < window {
			if err := round(); err != nil {
				return err
			}
		}
		if b.compileTime()-before < time.Since(from)/10 {
			return nil
		}
	}
	log.Printf("    %s was still compiling when its warm-up ended", b.Name)
	return nil
}

func (b *Broker) compileTime() (total time.Duration) {
	for _, node := range b.Nodes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", node.ID())) // the pattern is sound
		for _, thread := range threads {
			name, _ := os.ReadFile(filepath.Join(thread, "comm")) // a thread that has ended counts for nothing
			if !bytes.Contains(name, []byte("Compiler")) {
				continue
			}
			var used time.Duration
			if statistics, err := os.ReadFile(filepath.Join(thread, "schedstat")); err == nil {
				_, _ = fmt.Sscan(string(statistics), &used)
			}
			total += used
		}
	}
	return total
}

// Settle waits out what the last round left running, such as a compiler, a collector or writeback, and then
// fills and frees so much of the page cache. A virtual machine gives idle pages back to its host, and the first to use one pays for it.
func Settle(brokers []*Broker, warmBytes int) error {
	const window, quiet, patience = 50 * time.Millisecond, 10 * time.Millisecond, 2 * time.Second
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
	unix.Sync()
	file, err := os.CreateTemp("", "weir-bench-")
	if err != nil {
		return err
	}
	err = os.Remove(file.Name())
	for chunk := make([]byte, 1<<20); warmBytes > 0 && err == nil; warmBytes -= len(chunk) {
		_, err = file.Write(chunk)
	}
	return errors.Join(err, file.Close())
}
