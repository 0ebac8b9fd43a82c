//go:build unix

package process

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// CanFreeze says whether this system can suspend a group.
const CanFreeze = true

// guardScript kills its own process group when its input ends, as it does however the owner dies.
const guardScript = `trap '' HUP INT TERM; read -r line; kill -s KILL 0`

// systemGroup is a process group. Besides the command it holds a guard, which ends the group
// if the owner is killed, and which keeps the group's id from being reused meanwhile.
type systemGroup struct {
	id    int
	guard *exec.Cmd // nil if it could not start
	input io.Closer
}

func newCmd(command Command) *exec.Cmd {
	if len(command.Args) == 0 {
		return exec.Command("/bin/sh", "-c", command.Shell)
	}
	return exec.Command(command.Args[0], command.Args[1:]...)
}

func startGroup(first *exec.Cmd, lifeline *os.File) (*systemGroup, error) {
	first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	first.ExtraFiles = []*os.File{lifeline}
	if err := first.Start(); err != nil {
		return nil, err
	}
	group := &systemGroup{id: first.Process.Pid}
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id}
	input, err := guard.StdinPipe()
	// There is no guard if the command has already ended, or in an image with no shell.
	if err == nil && guard.Start() == nil {
		group.guard = guard
		group.input = input
	}
	return group, nil
}

// send ignores the error, which only says that the group is empty.
func (g *systemGroup) send(signal syscall.Signal) { _ = syscall.Kill(-g.id, signal) }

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
	if g.guard != nil {
		_ = g.input.Close()
		_ = g.guard.Wait()
	}
}
