package partition

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// Outlook is what a term's Replicator says of producers' writes. On one node it is always the zero value.
type Outlook struct {
	// Blockage is why nothing gets committed at present, and NoRoom why no more may be stored. Either refuses
	// producers, and NoRoom the coordinators too. Markers always go in, as a transaction must be able to end.
	Blockage, NoRoom error
	// Replicas counts those that vote.
	Replicas int

	// The rest is set only while min.insync.replicas is above the majority. Copies replicas have all below CopiedEnd.
	Copies          int
	CopiedEnd       int64
	AreTooFewInSync bool
}

// CopiesBeyondMajority is how many replicas must have a write with acks=all, or 0 if its commit is enough.
func (o Outlook) CopiesBeyondMajority(config *Config) int {
	wanted := min(config.MinInSyncReplicas, o.Replicas)
	if wanted <= o.Replicas/2+1 {
		return 0
	}
	return wanted
}

// SetOutlook is for the Replicator.
func (p *Partition) SetOutlook(outlook Outlook) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term.outlook = outlook
	p.watchers.Notify()
}

func (p *Partition) outlook() Outlook {
	if p.term == nil {
		return Outlook{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.term.outlook
}

// HasRoom tells whether the memory for writes that await their commit has room for one more of this partition's.
func (p *Partition) HasRoom() bool { return p.term == nil || p.term.replicator.HasRoom() }

var errNoRoom = errcode.New(kerr.RequestTimedOut, "too many of the partition's writes await their commit; send this one again")

// AwaitRoom comes before a producer's write, and returns the reason to refuse it, if there is one. It waits
// for a partition that is busy, and gives up on one that has committed nothing for as long as patience.
// Later writers are then refused at once, so that the other partitions of their requests are not held up.
func (p *Partition) AwaitRoom(t *sched.Task, patience time.Duration) error {
	const lookInterval = 5 * time.Millisecond // other partitions' commits make room too, and send no word
	outlook := p.outlook()
	if refusal := cmp.Or(outlook.Blockage, outlook.NoRoom); refusal != nil || p.HasRoom() {
		return refusal
	}
	var moved sched.Signal
	p.Watch(&moved)
	defer p.Unwatch(&moved)
	giveUpAt := t.Now().Add(maxTermWait)
	for !p.HasRoom() && !p.Deposed() {
		now := t.Now()
		if p.crowdedFor(now) >= patience || now.After(giveUpAt) {
			return errNoRoom
		}
		if errors.Is(t.Wait(&moved, now.Add(lookInterval)), sched.ErrCanceled) {
			break // what has been read is applied, even if its client has gone
		}
	}
	return nil
}

// crowdedFor is how long writers have found no room since the last commit.
func (p *Partition) crowdedFor(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	term := p.term
	if term.crowdedSince.IsZero() || term.committedThen != p.committed {
		term.crowdedSince = now
		term.committedThen = p.committed
	}
	return now.Sub(term.crowdedSince)
}

// AwaitAcknowledgement is AwaitCommit for a producer. It does not wait out a blockage, as the responses behind
// this one would wait too. With needsAllInSync, it also waits for as many replicas as min.insync.replicas.
func (p *Partition) AwaitAcknowledgement(t *sched.Task, r Receipt, needsAllInSync bool, deadline time.Time) error {
	return p.awaitWrite(t, r, deadline, func(isCommitted bool) (bool, error) {
		outlook := p.outlook()
		wanted := outlook.CopiesBeyondMajority(p.Config())
		switch {
		case !isCommitted && outlook.Blockage != nil:
			return false, errcode.New(kerr.RequestTimedOut, "the write may yet be committed, but %s", outlook.Blockage.Error())
		case !isCommitted:
			return false, nil
		case !needsAllInSync, wanted == 0, outlook.Copies >= wanted && outlook.CopiedEnd > r.LastOffset:
			return true, nil
		case outlook.AreTooFewInSync:
			return false, errcode.New(kerr.NotEnoughReplicasAfterAppend, "a majority has the write, but fewer than the %d replicas that min.insync.replicas asks for", wanted)
		}
		return false, nil
	})
}
