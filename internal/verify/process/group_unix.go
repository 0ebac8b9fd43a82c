//go:build unix

package process

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// CanFreeze says whether this system can suspend a group.
const CanFreeze = true

// guardScript kills its own process group when its input ends, as it does however the owner dies.
// It writes a line once it is safe from the signals that the group is sent.
const guardScript = `trap '' HUP INT TERM; echo; read -r line; kill -s KILL 0`

// systemGroup is a process group. Its leader is a guard, which ends the group if the owner is
// killed, and which keeps the group's id from being reused meanwhile. The guard starts first,
// so that the command never runs without it.
type systemGroup struct {
	id    int
	guard *exec.Cmd // nil in an image with no shell
	input io.Closer
	first *os.Process
}

func newCmd(command Command) *exec.Cmd {
	if len(command.Args) == 0 {
		return exec.Command("/bin/sh", "-c", command.Shell)
	}
	return exec.Command(command.Args[0], command.Args[1:]...)
}

func startGroup(first *exec.Cmd, lifeline *os.File) (*systemGroup, error) {
	group := &systemGroup{}
	if err := group.startGuard(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("start the shell that guards the process: %w", err)
	}
	first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id}
	first.ExtraFiles = []*os.File{lifeline}
	if err := first.Start(); err != nil {
		group.dismissGuard()
		return nil, err
	}
	group.first = first.Process
	if group.guard == nil {
		group.id = first.Process.Pid
	}
	return group, nil
}

func (g *systemGroup) startGuard() error {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	output, err := guard.StdoutPipe()
	if err != nil {
		return errors.Join(err, input.Close())
	}
	if err := guard.Start(); err != nil {
		return err
	}
	*g = systemGroup{id: guard.Process.Pid, guard: guard, input: input}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		g.dismissGuard()
		return err
	}
	return nil
}

func (g *systemGroup) dismissGuard() {
	if g.guard != nil {
		_ = g.input.Close()
		_ = g.guard.Wait() // it ends by its own SIGKILL
	}
}

// send also reaches a group that the command has made for itself, as timeout and setsid do.
// That id is the command's own only while it lives. An error only says that a group is empty.
func (g *systemGroup) send(signal syscall.Signal) {
	if g.first.Pid != g.id && g.first.Signal(syscall.Signal(0)) == nil {
		_ = syscall.Kill(-g.first.Pid, signal)
	}
	_ = syscall.Kill(-g.id, signal)
}

func (g *systemGroup) terminate() { g.send(syscall.SIGTERM) }
func (g *systemGroup) thaw()      { g.send(syscall.SIGCONT) }

// freeze leaves the guard awake, so that it can still end the group.
func (g *systemGroup) freeze() {
	g.send(syscall.SIGSTOP)
	if g.guard != nil {
		_ = g.guard.Process.Signal(syscall.SIGCONT)
	}
}

func (g *systemGroup) kill() {
	g.send(syscall.SIGKILL)
	g.dismissGuard()
}
