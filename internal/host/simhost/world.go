// Package simhost is the simulated machine behind the core's seams: coroutines
// on one thread, a virtual clock, disks that lose power and a network. One seed
// gives one run.
//
// A World holds Processes, each a sched.Host that can be paused or crashed. Time
// moves only when no task can run. Nothing here is safe for other goroutines.
package simhost

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// Epoch is the time at which every world starts.
var Epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// The ways in which Run gives up.
var (
	ErrDeadlock = errors.New("deadlock: no task can run and no timer is set")
	ErrBudget   = errors.New("the simulation ran out of its budget")
)

const defaultMaxSteps = 10_000_000

// Options describe a world. In the zero value disks and links take no time.
type Options struct {
	Seed uint64
	// Latency is the time that bytes take from one process to another.
	Latency Delay
	// Retransmission is how long after a cut has healed a connection goes on.
	Retransmission Delay
	// SyncTime is the time that a sync of a file or a directory takes.
	SyncTime Delay
	// MaxSteps bounds how often tasks are resumed; 0 means ten million.
	MaxSteps int
	// MaxTime bounds virtual time; 0 means no bound.
	MaxTime time.Duration
	// Check, if set, is asked after each step, and its error ends the run.
	Check func() error
	// HeadStart, if set, says for how long a new task of that name runs before the task that started it goes on.
	HeadStart func(task string) time.Duration
	// Loopback gives processes addresses in 127.0.0.0/8, as clients on one machine have.
	Loopback bool
}

// Jittery returns options whose delays vary enough to reorder most things.
func Jittery(seed uint64) Options {
	return Options{
		Seed:           seed,
		Latency:        Delay{Min: 20 * time.Microsecond, Max: time.Millisecond, Spike: 30 * time.Millisecond},
		Retransmission: Delay{Max: 200 * time.Millisecond, Spike: 3 * time.Second},
		SyncTime:       Delay{Min: 100 * time.Microsecond, Max: 4 * time.Millisecond, Spike: 60 * time.Millisecond},
	}
}

// Delay is drawn evenly from Min to Max, and is Min if Max is not above it. One
// draw in 32 also takes up to Spike.
type Delay struct{ Min, Max, Spike time.Duration }

func (d Delay) draw(random *rand.Rand) time.Duration {
	delay := d.Min
	if d.Max > d.Min {
		delay += time.Duration(random.Int64N(int64(d.Max - d.Min)))
	}
	if d.Spike > 0 && random.IntN(32) == 0 {
		delay += time.Duration(random.Int64N(int64(d.Spike)))
	}
	return delay
}

// World is one simulation.
type World struct {
	options Options
	elapsed time.Duration
	steps   int
	sent    int // bytes, over all connections
	failure error
	digest  hash.Hash64

	// Separate streams, so that one more draw in one does not disturb the others.
	schedulerRandom, networkRandom, diskRandom *rand.Rand

	current   *thread
	runnable  []*thread
	timers    timerHeap
	spawned   uint64
	processes []*Process // the latest of each name
	dying     []*Process
	disks     []*Disk
	listeners []*listener
	links     map[route]link // only those that are cut or slow
}

// New returns a world at Epoch.
func New(options Options) *World {
	options.MaxSteps = cmp.Or(options.MaxSteps, defaultMaxSteps)
	w := &World{options: options, digest: fnv.New64a(), links: map[route]link{}}
	w.schedulerRandom = w.Stream("scheduler")
	w.networkRandom = w.Stream("network")
	w.diskRandom = w.Stream("disk")
	return w
}

// Stream returns a generator that depends only on the seed and the name.
func (w *World) Stream(name string) *rand.Rand {
	named := fnv.New64a()
	named.Write([]byte(name))
	return rand.New(rand.NewPCG(w.options.Seed, named.Sum64()))
}

// Now is the virtual time.
func (w *World) Now() time.Time { return Epoch.Add(w.elapsed) }

// Elapsed is the virtual time since Epoch.
func (w *World) Elapsed() time.Duration { return w.elapsed }

// Steps is how often a task has been resumed.
func (w *World) Steps() int { return w.steps }

// SentBytes counts what has been written to connections.
func (w *World) SentBytes() int { return w.sent }

// Observe adds data, and the time, to what Hash covers.
func (w *World) Observe(data []byte) {
	w.observeNumber(uint64(w.elapsed))
	w.digest.Write(data)
}

func (w *World) observeNumber(n uint64) {
	var encoded [8]byte
	binary.BigEndian.PutUint64(encoded[:], n)
	w.digest.Write(encoded[:])
}

// Hash sums up the run so far: the order of tasks, every byte sent, whatever was
// given to Observe, and the present content of the disks.
func (w *World) Hash() uint64 {
	sum := fnv.New64a()
	sum.Write(w.digest.Sum(nil))
	for _, disk := range w.disks {
		disk.memory.Walk(func(name string, content []byte) {
			sum.Write(fmt.Appendf(nil, "%q %d", name, len(content)))
			sum.Write(content)
		})
	}
	return sum.Sum64()
}

// Fail ends the run with err, once the calling task next waits.
func (w *World) Fail(err error) {
	if w.failure == nil {
		w.failure = err
	}
}

// ErrStalled, given to Fail, has the run say where every task was waiting.
var ErrStalled = errors.New("stalled")

// Run runs main as a task of a process named "main", and all other tasks, until
// main returns; then it kills every process. It fails on a panic in any task, a
// broken locking rule, a deadlock or a spent budget. A task may call
// testing.T.Fatal. A world runs once.
func (w *World) Run(main func(*sched.Task)) (err error) {
	done := false
	w.Start("main").Go("main", func(t *sched.Task) {
		main(t)
		done = true
	})
	defer func() { err = w.shutDown() }()
	for !done && w.failure == nil {
		w.step()
		if w.options.Check != nil {
			w.Fail(w.options.Check())
		}
	}
	return nil
}

func (w *World) step() {
	switch {
	case len(w.dying) > 0:
		p := w.dying[0]
		w.dying = w.dying[1:]
		p.unwind()
	case w.steps >= w.options.MaxSteps:
		w.Fail(fmt.Errorf("%w of %d steps", ErrBudget, w.options.MaxSteps))
	case len(w.runnable) > 0:
		last := len(w.runnable) - 1
		chosen := w.schedulerRandom.IntN(last + 1)
		t := w.runnable[chosen]
		w.runnable[chosen], w.runnable = w.runnable[last], w.runnable[:last]
		t.resume()
	case len(w.timers) == 0:
		w.Fail(ErrDeadlock)
	case w.options.MaxTime > 0 && w.timers[0].wakeAt > w.options.MaxTime:
		w.Fail(fmt.Errorf("%w of %v of virtual time", ErrBudget, w.options.MaxTime))
	default:
		w.elapsed = w.timers[0].wakeAt
		for len(w.timers) > 0 && w.timers[0].wakeAt == w.elapsed {
			w.timers[0].Unpark()
		}
	}
}

// shutDown leaves no coroutine behind. If the world is stuck, its error says
// where every task was waiting.
func (w *World) shutDown() error {
	w.current = nil
	for _, p := range w.dying {
		p.unwind()
	}
	w.dying = nil
	for _, p := range w.processes {
		p.Kill()
	}
	var waits []string
	for _, p := range w.dying {
		waits = append(waits, p.unwind()...)
	}
	switch {
	case w.failure == nil:
		return nil
	case w.stuck():
		return fmt.Errorf("seed %d, at %v: %w; the tasks were:%s", w.options.Seed, w.elapsed, w.failure, tally(waits))
	default:
		return fmt.Errorf("seed %d, at %v: %w", w.options.Seed, w.elapsed, w.failure)
	}
}

func (w *World) stuck() bool {
	return errors.Is(w.failure, ErrDeadlock) || errors.Is(w.failure, ErrBudget) || errors.Is(w.failure, ErrStalled)
}

// timerHeap holds the threads that are parked with a deadline.
type timerHeap []*thread

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].wakeAt, h[j].wakeAt), cmp.Compare(h[i].id, h[j].id)) < 0
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timerIndex, h[j].timerIndex = i, j
}

func (h *timerHeap) Push(item any) {
	t, _ := item.(*thread)
	t.timerIndex = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	t := (*h)[len(*h)-1]
	*h, t.timerIndex = (*h)[:len(*h)-1], noTimer
	return t
}

func (h *timerHeap) remove(t *thread) {
	if t.timerIndex != noTimer {
		heap.Remove(h, t.timerIndex)
	}
}
