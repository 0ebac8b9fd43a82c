// Package process runs a command together with all that it starts, so that they can be
// signalled as one and none outlives its owner.
package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	// exitLimit bounds the wait for a killed process, which lives on if it is another user's, as under sudo.
	exitLimit = 10 * time.Second
	// drainLimit bounds the wait for a killed group's pipes, which a process that left the group may keep open.
	drainLimit = 2 * time.Second
)

// Command is what to run.
type Command struct {
	// Args is the program and its arguments. If it is empty, Shell is run by the system's shell.
	Args  []string
	Shell string
	// Env is added to this process's environment.
	Env []string
	// Stdout and Stderr are written to from other goroutines until Close returns. A nil Stderr shares Stdout's pipe.
	Stdout, Stderr io.Writer
}

// Group is a command's first process and its descendants.
//
// Every process of the group inherits pipes from here, so the pipes' end shows that all have
// ended. Asking the system would not do: it counts zombies, which many containers never reap.
// No signal is sent after Close, when the group's id may have gone to a stranger.
type Group struct {
	first   *exec.Cmd
	readers []*os.File
	exited  chan struct{}
	ended   chan struct{}

	mu     sync.Mutex
	system *systemGroup // nil after Close
}

// Start runs the command with no standard input. The caller must Close the group.
func Start(command Command) (*Group, error) {
	g := &Group{first: newCmd(command), exited: make(chan struct{}), ended: make(chan struct{})}
	g.first.Env = append(os.Environ(), command.Env...)

	sinks := []io.Writer{command.Stdout, io.Discard}
	if command.Stderr != nil {
		sinks = append(sinks, command.Stderr)
	}
	var writers []*os.File
	defer func() { closeAll(writers) }()
	for range sinks {
		reader, writer, err := os.Pipe()
		if err != nil {
			closeAll(g.readers)
			return nil, err
		}
		g.readers = append(g.readers, reader)
		writers = append(writers, writer)
	}
	g.first.Stdout = writers[0]
	g.first.Stderr = writers[0]
	if command.Stderr != nil {
		g.first.Stderr = writers[2]
	}

	// The second pipe carries nothing. It shows that a process lives whose output was redirected.
	system, err := startGroup(g.first, writers[1])
	if err != nil {
		closeAll(g.readers)
		return nil, err
	}
	g.system = system

	var running sync.WaitGroup
	for i, sink := range sinks {
		running.Go(func() { _, _ = io.Copy(sink, g.readers[i]) })
	}
	go func() {
		_ = g.first.Wait() // Err reports the outcome
		g.withSystem((*systemGroup).firstExited)
		close(g.exited)
		running.Wait()
		close(g.ended)
	}()
	return g, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Exited is closed when the first process has ended.
func (g *Group) Exited() <-chan struct{} { return g.exited }

// Ended is closed when every process has.
func (g *Group) Ended() <-chan struct{} { return g.ended }

// Status says how the first process ended, as in "exit status 1". Call it after Exited.
func (g *Group) Status() string { return g.first.ProcessState.String() }

// Err is the Status as an error, or nil for success.
func (g *Group) Err() error {
	if g.first.ProcessState.Success() {
		return nil
	}
	return errors.New(g.Status())
}

// Terminate asks the processes to stop.
func (g *Group) Terminate() { g.withSystem((*systemGroup).terminate) }

// Freeze suspends the processes, if CanFreeze. It does not wait.
func (g *Group) Freeze() { g.withSystem((*systemGroup).freeze) }

// Thaw undoes Freeze.
func (g *Group) Thaw() { g.withSystem((*systemGroup).thaw) }

// withSystem does nothing after Close.
func (g *Group) withSystem(act func(*systemGroup)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.system != nil {
		act(g.system)
	}
}

// Close kills whatever still runs, and waits for it. A second call does nothing.
func (g *Group) Close() {
	g.mu.Lock()
	system := g.system
	g.system = nil
	g.mu.Unlock()
	if system == nil {
		return
	}
	system.kill()
	_ = g.first.Process.Kill() // in case it has left its group
	if closesWithin(g.exited, exitLimit) {
		closesWithin(g.ended, drainLimit)
	}
	closeAll(g.readers)
}

func closesWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}
