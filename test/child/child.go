// Package child runs a server as a child process that does not outlive the test.
package child

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	stopTimeout  = time.Minute
	logLimitSize = 64 << 10
)

// Process is a started command.
type Process struct {
	command *exec.Cmd
	log     tail
	exited  chan struct{}
	err     error // set before exited is closed
}

// Start starts the command. Its standard error, and its standard output unless
// the caller took that, are kept for Log.
func Start(command *exec.Cmd) (*Process, error) {
	process := &Process{command: command, exited: make(chan struct{})}
	if command.Stderr == nil {
		command.Stderr = &process.log
	} else {
		command.Stderr = io.MultiWriter(command.Stderr, &process.log)
	}
	if command.Stdout == nil {
		command.Stdout = command.Stderr
	}
	dieWithParent(command)
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		process.err = command.Wait()
		close(process.exited)
	}()
	return process, nil
}

// ID returns the operating system's process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to end, and returns an error unless it succeeded.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Kill ends the process as `kill -9` does, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // fails only when the process has already ended
	<-p.exited
}

// Stop sends SIGTERM, and returns an error unless the process ends cleanly.
func (p *Process) Stop() error {
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		p.Kill()
		return fmt.Errorf("sending SIGTERM: %w", err)
	}
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("still running %v after SIGTERM", stopTimeout)
	}
}

// Log returns the last 64 KiB that the process printed.
func (p *Process) Log() string {
	p.log.mutex.Lock()
	defer p.log.mutex.Unlock()
	return p.log.kept.String()
}

type tail struct {
	mutex sync.Mutex
	kept  bytes.Buffer
}

func (t *tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.kept.Write(data)
	t.kept.Next(max(0, t.kept.Len()-logLimitSize))
	return len(data), nil
}
