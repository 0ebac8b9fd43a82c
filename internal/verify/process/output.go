package process

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	tailBytes = 64 << 10
	// maxLineBytes is where Tail cuts a line.
	maxLineBytes = 500
)

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data...)
	if len(t.kept) > 2*tailBytes {
		t.kept = bytes.Clone(t.kept[len(t.kept)-tailBytes:])
	}
	return len(data), nil
}

// Lines returns at most count of the last lines that are not blank.
func (t *Tail) Lines(count int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(t.kept)) {
		line = strings.TrimRight(line, " \t\r\n")
		if len(line) > maxLineBytes {
			line = line[:maxLineBytes] + "..."
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(len(lines)-count, 0):]
}

// capped keeps what is written to it, and closes full when that passes its limit.
type capped struct {
	mu         sync.Mutex
	kept       []byte
	limitBytes int
	full       chan struct{}
}

func (c *capped) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.kept) <= c.limitBytes {
		c.kept = append(c.kept, data...)
		if len(c.kept) > c.limitBytes {
			close(c.full)
		}
	}
	return len(data), nil
}

// Output runs a command to its end and returns its standard output. The error of a command
// that fails has the end of its standard error.
func Output(ctx context.Context, command Command, limit time.Duration, limitBytes int) ([]byte, error) {
	stdout := &capped{limitBytes: limitBytes, full: make(chan struct{})}
	stderr := new(Tail)
	command.Stdout = stdout
	command.Stderr = stderr
	group, err := Start(command)
	if err != nil {
		return nil, err
	}
	select {
	case <-group.Exited():
		err = group.Err()
	case <-stdout.full:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(limit):
		err = fmt.Errorf("it did not end within %v", limit)
	}
	group.Close()

	stdout.mu.Lock()
	defer stdout.mu.Unlock()
	if len(stdout.kept) > limitBytes {
		return nil, fmt.Errorf("it printed more than the limit of %d MiB", limitBytes>>20)
	}
	complaint := stderr.Lines(3)
	if err != nil && len(complaint) > 0 {
		err = fmt.Errorf("%w: %s", err, strings.Join(complaint, " "))
	}
	return stdout.kept, err
}
