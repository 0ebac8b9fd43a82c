package simhost

import (
	"container/list"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// Process is one life of a program, on a machine of its own. It is a sched.Host.
type Process struct {
	world  *World
	name   string
	life   int
	ip     netip.Addr
	random *rand.Rand
	scope  *sched.Scope

	dead, paused bool
	threads      list.List // of *thread
	frozen       []*thread // became runnable while paused
	disks        []*Disk
	conns        []*conn
	lastPort     uint16
	onCrash      []func()
}

// Start returns a process without tasks. To restart one that has crashed, start
// its name again: the new one has the same address.
func (w *World) Start(name string) *Process {
	p := &Process{world: w, name: name}
	at := slices.IndexFunc(w.processes, func(other *Process) bool { return other.name == name })
	if at < 0 {
		at = len(w.processes)
		w.processes = append(w.processes, p)
	} else if before := w.processes[at]; before.dead {
		p.life = before.life + 1
		p.lastPort = before.lastPort
		w.processes[at] = p
	} else {
		panic(fmt.Sprintf("simhost: process %s is still running", name))
	}
	network := byte(10)
	if w.options.Loopback {
		network = 127
	}
	p.ip = netip.AddrFrom4([4]byte{network, byte((at + 1) >> 16), byte((at + 1) >> 8), byte(at + 1)})
	p.random = w.Stream(fmt.Sprintf("process %s %d", name, p.life))
	p.scope = sched.NewScope(p)
	return p
}

func (p *Process) Now() time.Time                 { return p.world.Now() }
func (p *Process) Random() uint64                 { return p.random.Uint64() }
func (p *Process) LockChecker() sched.LockChecker { return lockChecker{p.world} }

// Name is the name that the process was started under.
func (p *Process) Name() string { return p.name }

// Scope is the process's root scope.
func (p *Process) Scope() *sched.Scope { return p.scope }

// Go runs fn as a task in the root scope.
func (p *Process) Go(name string, fn func(*sched.Task)) { p.scope.Go(name, fn) }

// Dead reports whether the process has crashed. Deferred functions still run
// after that, so whoever records what a process does should ask.
func (p *Process) Dead() bool { return p.dead }

// IP is the address of the process's machine.
func (p *Process) IP() netip.Addr { return p.ip }

// OnCrash runs hook when the process crashes. The hook must not wait or lock.
func (p *Process) OnCrash(hook func()) { p.onCrash = append(p.onCrash, hook) }

// Tasks counts the tasks that have not ended.
func (p *Process) Tasks() int { return p.threads.Len() }

// Pause stops every task at its next wait, as SIGSTOP or a long collection would.
// Connections stay open and time goes on.
func (p *Process) Pause() { p.paused = true }

// Resume undoes Pause.
func (p *Process) Resume() {
	p.world.runnable = append(p.world.runnable, p.frozen...)
	p.paused, p.frozen = false, nil
}

// Kill is kill -9: the disks keep all that was written, and peers get what was
// sent and then the end of the stream. Called from the process itself, it does
// not return.
func (p *Process) Kill() { p.crash(false) }

// PowerOff is Kill, but the disks lose a part of what was not synced, bytes on
// their way are lost, and peers see a reset.
func (p *Process) PowerOff() { p.crash(true) }

// crash cuts the process off first and unwinds it later, from the scheduler, so
// that its deferred functions can reach neither disk nor network.
func (p *Process) crash(powerLost bool) {
	if p.dead {
		return
	}
	w := p.world
	p.dead = true
	for _, disk := range p.disks {
		disk.crash(powerLost)
	}
	for _, l := range slices.Clone(w.listeners) {
		if l.process == p {
			l.close()
		}
	}
	if powerLost {
		p.ResetConnections()
	}
	for _, c := range slices.Clone(p.conns) {
		c.close()
	}
	for _, hook := range p.onCrash {
		hook()
	}
	w.dying = append(w.dying, p)
	if w.current != nil && w.current.process == p {
		w.current.suspend()
	}
}

// unwind ends every task, and returns where each was.
func (p *Process) unwind() (waits []string) {
	for p.threads.Len() > 0 {
		t, _ := p.threads.Remove(p.threads.Front()).(*thread)
		t.unwind()
		waits = append(waits, t.name+": "+t.lastWait)
	}
	return waits
}
