package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weirmq/weir/internal/base/sched"
)

// applyCommitted hands committed entries to the partition. It decides nothing, so it can only
// fail for the disk's sake, and then tries again later.
func (g *Group) applyCommitted(t *sched.Task) {
	if g.awaitsCopy() || g.staging.isUnstaging {
		return
	}
	if g.applyFailed && t.Now().Before(g.retryAt) {
		g.retryLater(t.Now())
		return
	}
	for len(g.unapplied) > 0 {
		m := g.unapplied[0]
		for _, e := range m.Entries {
			if e.GetIndex() <= g.log.applied.index {
				continue // an earlier try has got this far, or a snapshot further
			}
			err := g.applyEntry(t, e)
			if errors.Is(err, errTooManyTrims) {
				g.awaitTrim(t.Now())
				return
			}
			if err != nil {
				g.applyFailed = true
				g.retryLater(t.Now())
				return
			}
			g.log.applied.index = e.GetIndex()
			g.log.applied.term = e.GetTerm()
		}
		g.unapplied = slices.Delete(g.unapplied, 0, 1)
		for _, response := range m.Responses {
			_ = g.raft.Step(response)
		}
	}
	g.applyFailed = false
}

func (g *Group) applyEntry(t *sched.Task, e *pb.Entry) error {
	const numberEntryBytes = 1 + 8
	applied := &g.log.applied
	b := batchOf(e)
	switch {
	case b != nil:
		if err := g.partition.Apply(t.Now(), b); err != nil {
			return err
		}
		applied.end = b.NextOffset()
		g.appliedEnd.Store(applied.end)
		g.leader.releaseUncommitted(len(b))
	case isPointer(e): // the partition has its batch, or would be condemned
		applied.end = pointerOf(e).Header.NextOffset()
		g.appliedEnd.Store(applied.end)
	case e.GetType() == pb.EntryConfChange:
		var change pb.ConfChange
		if err := proto.Unmarshal(e.Data, &change); err != nil {
			panic(fmt.Sprintf("replica: a change of members cannot be read: %v", err))
		}
		members := g.raft.ApplyConfChange(&change)
		applied.voters = members.Voters
		applied.learners = members.Learners
		g.persistCommitIndex()
	case len(e.Data) == 0: // the first entry of a term
	case len(e.Data) == numberEntryBytes && e.Data[0] == trimEntry:
		start := int64(binary.BigEndian.Uint64(e.Data[1:]))
		if err := g.applyTrim(t, start); err != nil {
			return err
		}
		applied.start = max(applied.start, start)
	case len(e.Data) == numberEntryBytes && e.Data[0] == placementEntry:
		applied.placement = int32(binary.BigEndian.Uint64(e.Data[1:]))
	default:
		err := fmt.Errorf("an entry of kind %q is from a newer Weir; run that version on this node too", e.Data[0])
		g.reportDiskFault(err)
		return err
	}
	return nil
}

var errTooManyTrims = errors.New("too many trims are under way")

// applyTrim waits for a sync, so it leaves half of the workers to other groups.
func (g *Group) applyTrim(t *sched.Task, start int64) error {
	defer g.node.trims.Add(-1)
	if g.node.trims.Add(1) > maxWorkers/2 {
		return errTooManyTrims
	}
	return g.partition.ApplyTrim(t, start)
}

// awaitTrim has the group try again soon. A leader that waits for this is not stuck.
func (g *Group) awaitTrim(now time.Time) {
	const pause = 10 * time.Millisecond
	g.wakeBy(now.Add(pause))
	if g.leader != nil {
		g.leader.waitingSince = time.Time{}
	}
}
