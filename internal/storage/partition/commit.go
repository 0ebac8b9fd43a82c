package partition

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// committer stands between admitting a batch and its being safe. It is given
// batches in offset order, under the partition's lock. For each that it accepts it
// must call apply, and then commit or fail; an error means that it took nothing.
type committer interface {
	propose(now time.Time, b batch.Batch) error
}

func (p *Partition) committer() committer {
	if p.term != nil {
		return p.term
	}
	if p.Config().Sync {
		return &p.flusher
	}
	return (*pageCacheCommit)(p)
}

// pageCacheCommit holds a batch safe once the kernel has it. One that reaches the topic's
// FlushMessages waits for a sync, and those behind it wait for the same sync and no other.
//
// So does a log's first batch. Only a sync enters the log in the inventory, and without that
// entry a log that has vanished would pass for one that was never written to.
type pageCacheCommit Partition

func (c *pageCacheCommit) propose(now time.Time, b batch.Batch) error {
	p := (*Partition)(c)
	if err := p.apply(now, b); err != nil {
		return err
	}
	config := p.Config()
	flusher := &p.flusher
	end := b.NextOffset()
	flusher.unjournaled = end
	switch {
	case flusher.flushPoint == 0, config.FlushMessages > 0 && end-flusher.flushPoint >= config.FlushMessages:
		flusher.flushPoint = end
		flusher.syncUpTo(end)
	case p.committed < flusher.flushPoint:
		flusher.behindFlush = end
	default:
		p.commit(end)
	}
	if config.FlushMillis > 0 && !flusher.timerSet {
		flusher.timerSet = true
		p.env.Scope.Go("flush timer", func(t *sched.Task) { p.syncAfter(t, time.Duration(config.FlushMillis)*time.Millisecond) })
	}
	return nil
}

func (p *Partition) syncAfter(t *sched.Task, delay time.Duration) {
	if t.Sleep(delay) != nil {
		return
	}
	p.mu.Lock()
	p.flusher.timerSet = false
	p.mu.Unlock()
	_ = p.Sync(t) // it reports for itself, and has a failed sync repeated
}

// groupCommit holds a batch safe once it is synced: in the journal if that takes it,
// and otherwise in its segment. For those a partition has at most one flusher, and
// whatever arrives during one sync shares the next, so no timer is needed to gather a group.
type groupCommit struct {
	partition *Partition
	// Offsets: only the segments can make those below unjournaled durable, and have
	// done so for those below synced.
	unjournaled, synced int64
	// For pageCacheCommit: the end of the last batch that had to be synced, and of the last that waited behind one.
	flushPoint, behindFlush int64
	timerSet                bool
	running                 bool
	fault                   error // why the flusher is getting nowhere at present
}

func (c *groupCommit) propose(now time.Time, b batch.Batch) error {
	p := c.partition
	if err := p.apply(now, b); err != nil {
		return err
	}
	if c.unjournaled > c.synced || !p.env.Journal.take(p, b) {
		p.log().Keep(b)
		c.syncUpTo(b.NextOffset())
	}
	return nil
}

func (c *groupCommit) syncUpTo(end int64) {
	c.unjournaled = max(c.unjournaled, end)
	if !c.running {
		c.running = true
		c.partition.env.Scope.Go("flusher", c.flush)
	}
}

func (c *groupCommit) flush(t *sched.Task) {
	p := c.partition
	for failures, again := 0, true; again; {
		synced, err := p.log().Sync(t)
		deleted := errors.Is(err, seglog.ErrClosed)
		err = p.translate(err)
		p.mu.Lock()
		switch {
		case err == nil:
			c.synced = synced
			c.fault = nil
			failures = 0
			p.commit(synced)
			if synced >= c.flushPoint {
				p.commit(c.behindFlush)
			}
		case deleted:
			p.fail(err)
		case t.Err() != nil:
			p.fail(kerr.NotLeaderForPartition) // the node is stopping
		default:
			// Writers are told only of a fault that lasts, since their retry may be a duplicate.
			failures++
			if failures > 1 {
				c.fault = err
				p.watchers.Notify()
			}
		}
		c.running = p.failure == nil && (err != nil || p.committed < min(c.unjournaled, p.state.end))
		again = c.running
		p.mu.Unlock()
		if again && err != nil {
			_ = t.Sleep(retryDelay(failures)) // the next round sees a cancellation too
		}
	}
}

// retryDelay is the pause after some failures of the disk in a row.
func retryDelay(failures int) time.Duration {
	return min(time.Duration(failures)*100*time.Millisecond, time.Second)
}

// mendIfNeeded keeps syncing a log that a fault has closed to appends, until it is open again.
func (p *Partition) mendIfNeeded() {
	if !p.log().NeedsMending() || p.mending.Swap(true) {
		return
	}
	p.env.Scope.Go("mend", func(t *sched.Task) {
		for failures := 1; p.log().NeedsMending(); failures++ {
			if t.Sleep(retryDelay(failures)) != nil {
				return
			}
			_ = p.Sync(t) // it reports for itself
		}
		p.mending.Store(false)
		p.mendIfNeeded()
	})
}

// commit raises the high watermark.
func (p *Partition) commit(offset int64) {
	if offset > p.committed {
		p.committed = offset
		p.state.transactions.forgetEnded(offset)
		p.watchers.Notify()
	}
}

func (p *Partition) fail(err error) {
	if p.failure == nil {
		p.failure = err
		p.watchers.Notify()
	}
}

// Committed returns the high watermark, and the reason if it will never move again.
func (p *Partition) Committed() (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.term != nil && p.term.ended {
		return p.term.committedAtEnd, cmp.Or(p.failure, error(kerr.NotLeaderForPartition))
	}
	return p.committed, p.failure
}

// AwaitCommit waits until a write is safe to acknowledge. After an error the write
// may or may not survive.
func (p *Partition) AwaitCommit(t *sched.Task, r Receipt, deadline time.Time) error {
	return p.awaitWrite(t, r, deadline, func(isCommitted bool) (bool, error) { return isCommitted, nil })
}

// awaitWrite asks judge whenever something has changed, until it is satisfied or fails the write.
func (p *Partition) awaitWrite(t *sched.Task, r Receipt, deadline time.Time, judge func(isCommitted bool) (isDone bool, err error)) error {
	if err := p.CheckLeaderEpoch(r.LeaderEpoch); err != nil {
		return kerr.NotLeaderForPartition
	}
	committed, _ := p.Committed()
	if isDone, _ := judge(committed > r.LastOffset); isDone {
		return nil
	}
	var moved sched.Signal
	p.Watch(&moved)
	defer p.Unwatch(&moved)
	for {
		committed, failure := p.Committed()
		isDone, err := judge(committed > r.LastOffset)
		if isDone {
			return nil
		}
		if err := cmp.Or(failure, err, p.commitFault()); err != nil {
			return err
		}
		if err := t.Wait(&moved, deadline); err != nil {
			return err
		}
	}
}

func (p *Partition) commitFault() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flusher.fault
}
