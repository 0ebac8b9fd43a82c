package partition

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/journal"
)

// MaxJournaledBytes is the size past which writing a batch twice costs more than a sync of its own.
const MaxJournaledBytes = 128 << 10

// Journal commits the small writes of all of one node's partitions with one sync.
//
// A batch enters it only if all before it in the log are durable or in it too. So what
// a start finds there always joins on to the log, and is what the log held at those offsets.
type Journal struct {
	journal *journal.Journal
	arrived sched.Signal

	mu      sched.Mutex
	waiting []journaled
}

type journaled struct {
	partition *Partition
	end       int64
	position  journal.Position
}

// NewJournal starts the task that commits.
func NewJournal(scope *sched.Scope, shared *journal.Journal) *Journal {
	j := &Journal{journal: shared}
	j.mu.Init(scope.Host(), sched.RankLeaf)
	scope.Go("committer", j.commitAll)
	return j
}

// Holds tells whether the start found batches of a partition, which must then be
// opened even if a power cut has taken its directory.
func (j *Journal) Holds(spec Spec) bool { return j.journal.Holds(spec.journalKey()) }

func (s Spec) journalKey() journal.Key {
	return journal.Key{Kind: journal.KindBatches, Topic: s.TopicID, Index: s.Name.Index}
}

// take tells whether it will commit a batch that has been applied.
func (j *Journal) take(p *Partition, b batch.Batch) bool {
	if j == nil || p.spec.TopicID == [16]byte{} || b.Size() > MaxJournaledBytes || j.journal.IsCrowded() {
		return false
	}
	position, err := j.journal.Append(p.spec.journalKey(), b)
	if err != nil {
		return false
	}
	j.mu.Lock()
	j.waiting = append(j.waiting, journaled{p, b.NextOffset(), position})
	j.mu.Unlock()
	j.arrived.Notify()
	return true
}

func (j *Journal) commitAll(t *sched.Task) {
	var group []journaled
	for stopping := false; !stopping; {
		stopping = t.Wait(&j.arrived, sched.Forever) != nil
		j.mu.Lock()
		group, j.waiting = j.waiting, group[:0]
		j.mu.Unlock()
		var last journal.Position
		for _, write := range group {
			last = max(last, write.position)
		}
		err := j.journal.Sync(t, last)
		for _, write := range group {
			p := write.partition
			p.mu.Lock()
			if err == nil {
				p.commit(write.end)
			} else {
				p.flusher.syncUpTo(write.end) // the segment may do where the journal does not
			}
			p.mu.Unlock()
		}
		clear(group)
	}
}

// replayJournal appends what a power cut took from the log, and returns the offset
// below which the journal makes the log durable.
func (p *Partition) replayJournal(now time.Time) (durable int64, err error) {
	if p.env.Journal == nil {
		return 0, nil
	}
	err = p.env.Journal.journal.Recovered(p.spec.journalKey(), func(payload []byte) error {
		b, err := journaledBatch(payload)
		if err != nil {
			return err
		}
		durable = b.NextOffset()
		if b.BaseOffset() < p.state.end {
			return nil
		}
		if b.BaseOffset() > p.state.end {
			return fmt.Errorf("offsets %d to %d are gone; restore the data directory from a backup, or see `weir check` and `weir salvage`", p.state.end, b.BaseOffset()-1)
		}
		if err := p.log().Append(now, b, p.state.transactions.abortedBy(b), p.Config().layout()); err != nil {
			return err
		}
		p.state.follow(b)
		p.state.transactions.forgetEnded(b.NextOffset())
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("cannot bring %s up to date from the journal: %w", p.spec.Dir, err)
	}
	return durable, nil
}

func journaledBatch(payload []byte) (batch.Batch, error) {
	b, _, err := batch.Split(payload)
	return b, err
}

// Resupplier visits, in order, sound copies of the batches that were applied since the
// log was last synced. It may visit others too.
type Resupplier func(t *sched.Task, visit func(batch.Batch) error) error

// ResupplyFrom says where a replica finds its batches again, should a failed sync lose them.
func (p *Partition) ResupplyFrom(source Resupplier) { p.resupplier.Store(&source) }

func (r *recoverable) Resupply(t *sched.Task, visit func(batch.Batch) error) error {
	if source := r.resupplier.Load(); source != nil {
		if err := (*source)(t, visit); err != nil {
			return err
		}
	}
	if r.env.Journal == nil {
		return nil
	}
	return r.env.Journal.journal.Reread(t, r.spec.journalKey(), func(payload []byte) error {
		b, err := journaledBatch(payload)
		if err != nil {
			return err
		}
		return visit(b)
	})
}
