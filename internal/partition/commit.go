package partition

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/seglog"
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

// pageCacheCommit holds a batch safe once the kernel has it.
type pageCacheCommit Partition

func (c *pageCacheCommit) propose(now time.Time, b batch.Batch) error {
	p := (*Partition)(c)
	err := p.apply(now, b)
	if err == nil {
		p.commit(b.NextOffset())
	}
	return err
}

// groupCommit holds a batch safe once it is synced. A partition with unsynced
// writes has exactly one flusher, and whatever arrives during one sync shares the
// next, so no timer is needed to gather a group.
type groupCommit struct {
	partition *Partition
	running   bool
}

func (c *groupCommit) propose(now time.Time, b batch.Batch) error {
	err := c.partition.apply(now, b)
	if err == nil && !c.running {
		c.running = true
		c.partition.env.Scope.Go("flusher", c.flush)
	}
	return err
}

func (c *groupCommit) flush(t *sched.Task) {
	const retryDelay = 100 * time.Millisecond
	p := c.partition
	for again := true; again; {
		synced, err := p.log().Sync(t)
		_, diskFailed := errors.AsType[*seglog.SyncError](err)
		passing := err != nil && !diskFailed && !errors.Is(err, seglog.ErrClosed)
		if err = p.translate(err); passing && t.Sleep(retryDelay) == nil {
			continue
		}
		p.mu.Lock()
		switch {
		case err == nil:
			p.commit(synced)
		case passing:
			p.fail(kerr.NotLeaderForPartition) // the node is stopping
		default:
			p.fail(err)
		}
		c.running = p.failure == nil && p.committed < p.state.end
		again = c.running
		p.mu.Unlock()
	}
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
	if err := p.CheckLeaderEpoch(r.LeaderEpoch); err != nil {
		return kerr.NotLeaderForPartition
	}
	if committed, _ := p.Committed(); committed > r.LastOffset {
		return nil
	}
	var moved sched.Signal
	p.Watch(&moved)
	defer p.Unwatch(&moved)
	for {
		if committed, failure := p.Committed(); committed > r.LastOffset {
			return nil
		} else if failure != nil {
			return failure
		}
		if err := t.Wait(&moved, deadline); err != nil {
			return err
		}
	}
}
