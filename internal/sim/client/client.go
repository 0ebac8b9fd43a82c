// Package client holds the model clients: a producer, a consumer, a share
// consumer and an admin. They take Kafka's property names, decide as the Java
// client does, and send real protocol bytes from sched tasks, so they run in a
// simulation and against any Kafka from 3.0 on.
//
// A client lives in the scope that it was made in. Canceling that scope, or
// killing its simulated process, is a crash: nothing is committed and no group is
// left. One task at a time may call a consumer's methods; any may call a
// producer's or an admin's.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// The failures that are the client's own. The broker's are *kerr.Error.
var (
	// ErrTimeout is an unknown outcome: the broker may have done what was asked.
	ErrTimeout = errors.New("timed out")
	// ErrIllegalState is a call that the client's state does not allow.
	ErrIllegalState = errors.New("illegal state")
)

// Env is where a client runs.
type Env struct {
	Dialer rpc.Dialer
	// Bootstrap is one address, or several with commas between them.
	Bootstrap string
	// Actor names the client in its events.
	Actor string
	// Observer runs under the client's lock, which ranks below all others.
	Observer event.Observer
}

// Partition names one partition.
type Partition = event.Partition

func comparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// rankClient lets an observer look at the broker, and a client use its connections.
const rankClient sched.Rank = 1

// base is what all clients share. Its one lock is held whenever client code runs
// and released for every wait, so that code reads as if it had one thread, on
// either host. Unexported methods expect the lock held.
type base struct {
	env     Env
	scope   *sched.Scope
	network networkConfig

	mu       sched.Mutex
	watchers sched.Watchers
	// progress rises whenever background work has ended.
	progress int

	cluster
}

func (b *base) start(scope *sched.Scope, env Env, network networkConfig) {
	b.env = env
	b.scope = scope.Child()
	b.network = network
	b.mu.Init(scope.Host(), rankClient)
	b.cluster = newCluster()
	b.background("metadata", b.keepMetadataFresh)
}

func (b *base) now() time.Time { return b.scope.Host().Now() }

func (b *base) emit(e event.Event) { b.env.Observer.Emit(b.now(), e) }

// unlock has every waiter look again, so no change can go unannounced.
func (b *base) unlock() {
	b.watchers.Notify()
	b.mu.Unlock()
}

// enter starts an exported method: defer b.enter()().
func (b *base) enter() (leave func()) {
	b.mu.Lock()
	return b.unlock
}

func (b *base) unlocked(wait func()) {
	b.unlock()
	defer b.mu.Lock()
	wait()
}

func (b *base) background(name string, work func(*sched.Task)) {
	b.scope.Go(name, func(t *sched.Task) {
		defer b.enter()()
		work(t)
		b.progress++
	})
}

// awaitDue waits until the time that due returns, which may change meanwhile.
// The zero time never comes.
func (b *base) awaitDue(t *sched.Task, due func() time.Time) error {
	var signal sched.Signal
	b.watchers.Notify()
	b.watchers.Add(&signal)
	defer b.watchers.Remove(&signal)
	for t.Err() == nil {
		at := due()
		if !at.IsZero() && !at.After(b.now()) {
			return nil
		}
		b.mu.Unlock()
		_ = t.Wait(&signal, at) // the loop looks at every cause itself
		b.mu.Lock()
	}
	return t.Err()
}

// await returns nil once condition holds, or ErrTimeout.
func (b *base) await(t *sched.Task, deadline time.Time, condition func() bool) error {
	err := b.awaitDue(t, func() time.Time {
		if condition() {
			return b.now()
		}
		return deadline
	})
	if err == nil && !condition() {
		return ErrTimeout
	}
	return err
}

// backOff pauses before a retry. A caller that loops must look at t.Err.
func (b *base) backOff(t *sched.Task) {
	b.unlocked(func() { _ = t.Sleep(b.network.retryBackoff) })
}

// retry repeats attempt while it fails in a way that may pass.
func (b *base) retry(t *sched.Task, deadline time.Time, attempt func() error) error {
	for {
		err := attempt()
		if !retriable(err) {
			return err
		}
		b.backOff(t)
		if t.Err() != nil {
			return t.Err()
		} else if !b.now().Before(deadline) {
			return fmt.Errorf("%w; the last attempt gave: %w", ErrTimeout, err)
		}
	}
}

func retriable(err error) bool {
	return kerr.IsRetriable(err) || isAny(err, rpc.ErrDisconnected, kerr.ConcurrentTransactions)
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// earliest is the first of some times, of which the zero time is the last.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, at := range times {
		if first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}

func toMillis(d time.Duration) int32 { return int32(d.Milliseconds()) }

// optional is a string that the protocol sends as null when it is empty.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// refusal is the error for a code, with the broker's explanation if it gave one.
func refusal(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil && *message != "" {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}
