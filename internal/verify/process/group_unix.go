//go:build unix

package process

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// CanFreeze says whether this system can suspend a group.
const CanFreeze = true

// guardScript kills its own process group when its input ends, as it does however the owner dies.
// Before that it kills the group whose id was the last line of its input, unless that was empty.
// It writes a line once it is safe from the signals that the group is sent.
const guardScript = `trap '' HUP INT TERM; echo; other=
while read -r line; do other=$line; done
[ -z "$other" ] || kill -s KILL -- "-$other"
kill -s KILL 0`

// guard is a shell that ends its process group if the owner is killed, and that keeps the group's
// id from being reused meanwhile. It is nil in an image with no shell.
type guard struct {
	cmd   *exec.Cmd
	input io.WriteCloser
}

// systemGroup is a process group that a guard leads. The guard starts first, so that the command never runs without it.
//
// The command may leave for a group of its own, as timeout and setsid do. That group has the id of
// the first process, and is signalled only while no stranger can have the id: until the first
// process has exited, and after that if an heir has joined the group.
type systemGroup struct {
	id          int
	guard, heir *guard
	// ownID is the id of the command's own group, which may not exist. It is 0 when that is no longer safe to signal.
	ownID int
}

func newCmd(command Command) *exec.Cmd {
	if len(command.Args) == 0 {
		return exec.Command("/bin/sh", "-c", command.Shell)
	}
	return exec.Command(command.Args[0], command.Args[1:]...)
}

func startGroup(first *exec.Cmd, lifeline *os.File) (*systemGroup, error) {
	leader, err := startGuard(0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("start the shell that guards the process: %w", err)
	}
	group := &systemGroup{guard: leader}
	if leader != nil {
		group.id = leader.cmd.Process.Pid
	}
	first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group.id}
	first.ExtraFiles = []*os.File{lifeline}
	if err := first.Start(); err != nil {
		leader.dismiss()
		return nil, err
	}
	if leader == nil {
		group.id = first.Process.Pid
		return group, nil
	}
	group.ownID = first.Process.Pid
	leader.tell(strconv.Itoa(group.ownID))
	return group, nil
}

// startGuard starts a guard in a process group, or in a new one for 0.
func startGuard(groupID int) (*guard, error) {
	cmd := exec.Command("/bin/sh", "-c", guardScript)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: groupID}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &guard{cmd, input}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		g.dismiss()
		return nil, err
	}
	return g, nil
}

// tell fails only if the application has killed the guard.
func (g *guard) tell(line string) { _, _ = fmt.Fprintln(g.input, line) }

func (g *guard) wake() {
	if g != nil {
		_ = g.cmd.Process.Signal(syscall.SIGCONT)
	}
}

func (g *guard) dismiss() {
	if g != nil {
		_ = g.input.Close()
		_ = g.cmd.Wait() // it ends by its own SIGKILL
	}
}

// firstExited puts an heir into the command's own group, if processes are left in it. That fails
// for a group in another session, which is then out of reach.
func (g *systemGroup) firstExited() {
	if g.ownID == 0 {
		return
	}
	if syscall.Kill(-g.ownID, 0) == nil {
		g.heir, _ = startGuard(g.ownID)
	}
	if g.heir == nil {
		g.ownID = 0
	}
	g.guard.tell("")
}

// send ignores errors, which only say that a group is empty.
func (g *systemGroup) send(signal syscall.Signal) {
	if g.ownID != 0 {
		_ = syscall.Kill(-g.ownID, signal)
	}
	_ = syscall.Kill(-g.id, signal)
}

func (g *systemGroup) terminate() { g.send(syscall.SIGTERM) }
func (g *systemGroup) thaw()      { g.send(syscall.SIGCONT) }

// freeze leaves the guards awake, so that they can still end their groups.
func (g *systemGroup) freeze() {
	g.send(syscall.SIGSTOP)
	g.guard.wake()
	g.heir.wake()
}

func (g *systemGroup) kill() {
	g.send(syscall.SIGKILL)
	g.guard.dismiss()
	g.heir.dismiss()
}
