package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// copyTimeout bounds each call of a copy.
const copyTimeout = 30 * time.Second

// catchUp is a follower's copying of the records that its leader no longer has entries for.
//
// A snapshot only says how far the leader's segments go. Raft is not shown it until this
// replica's own go as far, and are synced. They may go further, as it is always safe to
// hold what is committed: entries for it are then skipped.
//
// The copy runs in a task of its own, and the group applies nothing meanwhile.
type catchUp struct {
	latest    *pb.Message // the leader sends newer snapshots while it waits
	source    int32
	needsTurn bool              // it has records to copy; see lanes.go
	run       func(*sched.Task) // nil once it has been started
}

// startCatchUp takes a MsgSnap that is ahead of the commit index. It replaces one that awaits its turn, whose source may no longer lead.
func (g *Group) startCatchUp(first *pb.Message) {
	if g.catchUp != nil && g.catchUp.run == nil {
		g.catchUp.latest = first
		return
	}
	if g.partition.IsCondemned() {
		return // its mend copies the log, and the leader sends another
	}
	if g.unstageIfNeeded() {
		return // the leader sends another
	}
	g.catchUp = &catchUp{latest: first}
	source := ID(first.GetFrom()).Node()
	wanted := snapshotOf(first.Snapshot)
	g.catchUp.source = source
	g.catchUp.needsTurn = g.partition.Bounds().HighWatermark < wanted.end
	g.catchUp.run = func(t *sched.Task) {
		err := g.copyLog(t, source, wanted)
		if err != nil && t.Err() == nil && !errors.Is(err, peer.ErrUnreachable) && !errors.Is(err, errNoRoomToCopy) {
			name := g.partition.Name()
			g.node.env.Logger.Warn("a replica cannot catch up; it will try again", "topic", name.Topic, "partition", name.Index, "from", source, "error", err)
		}
		synced := g.partition.Bounds()
		g.submit(func(t *sched.Task) error { return g.finishCatchUp(t, first, synced, err) })
	}
}

// finishCatchUp gives Raft the latest snapshot if the copy has reached it, and otherwise the first.
func (g *Group) finishCatchUp(t *sched.Task, first *pb.Message, synced partition.Bounds, copyErr error) error {
	latest := g.catchUp.latest
	g.catchUp = nil
	g.endCopyTurn()
	// A change of members that was held back must not be applied on top of the snapshot's.
	g.applyCommitted(t)
	if errors.Is(copyErr, errNoRoomToCopy) && latest != first {
		g.startCatchUp(latest) // it may tell of a trim, and is not sent again
	}
	if copyErr != nil || len(g.unapplied) > 0 {
		return nil // the leader sends another
	}
	needed := snapshotOf(latest.Snapshot)
	if needed.end > synced.HighWatermark || needed.start > synced.Start {
		return g.raft.Step(first)
	}
	return g.raft.Step(latest)
}

// copyLog makes the partition hold all that a snapshot stands for, durably.
func (g *Group) copyLog(t *sched.Task, source int32, wanted snapshot) error {
	// What the leader has dropped goes first, as that may make room for the rest.
	if err := g.partition.ApplyTrim(t, min(wanted.start, g.partition.Bounds().HighWatermark)); err != nil {
		return err
	}
	pieces := g.newCopier(source)
	defer pieces.release()
	more := g.partition.Bounds().HighWatermark < wanted.end
	for more {
		from := g.partition.Bounds().HighWatermark
		data, err := pieces.fetch(t, readMethod, from)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			err = g.copyWhole(t, source)
		} else if err == nil {
			err = g.applyCopied(t, data)
		}
		end := g.partition.Bounds().HighWatermark
		if err != nil {
			return err
		}
		if end == from && end < wanted.end {
			return fmt.Errorf("the source has nothing from offset %d", from)
		}
		// Going on past the snapshot leaves less for the leader to keep in memory.
		more = end < wanted.end || len(data) > chunkBytes/2
	}
	pieces.release()
	if err := g.partition.ApplyTrim(t, wanted.start); err != nil {
		return err
	}
	return g.partition.Sync(t)
}

// leaderLacksMajority tells whether the replicas that the leader has in sync are too few without this one.
func (g *Group) leaderLacksMajority() bool {
	c, _ := g.node.liveClaim(g.key)
	others := len(c.inSync)
	if slices.Contains(c.inSync, g.node.env.Node) {
		others--
	}
	return c.leading && !isMajority(others, len(g.log.applied.voters))
}

var errNoRoomToCopy = errors.New("this node's disk is full")

// hasRoomToCopy lets a full disk take a copy only if its partition would otherwise have no leader, and only into its margin.
func (g *Group) hasRoomToCopy() bool {
	condition := g.conditionOf(g.node.env.Node)
	return !condition.Has(peer.DiskFull) || g.isNeededForMajority.Load() && !condition.Has(peer.DiskExhausted)
}

func (g *Group) call(t *sched.Task, source int32, method string, number int64) ([]byte, error) {
	return g.node.env.Network.Call(t, source, method, encodeCopyRequest(g.key, number), t.Now().Add(copyTimeout))
}

func (g *Group) applyCopied(t *sched.Task, data []byte) error {
	for len(data) > 0 {
		b, rest, err := batch.Split(data)
		if err == nil {
			err = b.CheckCRC()
		}
		if err != nil {
			return err
		}
		end := g.partition.Bounds().HighWatermark
		if b.BaseOffset() != end {
			return fmt.Errorf("the source sent offset %d where %d is due", b.BaseOffset(), end)
		}
		if err := g.partition.ApplyCopy(t.Now(), b); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// copyWhole replaces the log. Retention or compaction has passed its end, so what it holds
// may lack a later tombstone or marker that is gone for good.
func (g *Group) copyWhole(t *sched.Task, source int32) error {
	return g.withExport(t, source, func(manifest []byte, read seglog.StreamReader) error {
		return g.partition.Import(t, manifest, read)
	})
}

// withExport has a source pin its log for as long as use runs. It tells the source if the copy was unsound.
func (g *Group) withExport(t *sched.Task, source int32, use func(manifest []byte, read seglog.StreamReader) error) error {
	if !g.hasRoomToCopy() {
		return errNoRoomToCopy
	}
	manifest, err := g.call(t, source, exportMethod, 0)
	if err != nil {
		return err
	}
	pieces := g.newCopier(source)
	stopRenewing := pieces.keepLease(t)
	err = use(manifest, func(t *sched.Task, position int64) ([]byte, error) {
		return pieces.fetch(t, chunkMethod, position)
	})
	stopRenewing()
	pieces.release()
	var verdict int64
	if errors.Is(err, seglog.ErrBadCopy) {
		verdict = exportWasUnsound
	}
	_, _ = g.call(t, source, releaseMethod, verdict) // otherwise it lapses
	return err
}
