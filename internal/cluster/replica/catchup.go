package replica

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
)

// copyTimeout bounds each call of a copy.
const copyTimeout = 30 * time.Second

// copying is a replica's fetching of what its leader's entries no longer cover.
//
// A snapshot only says how far the leader's segments go. Raft is not shown it until this
// replica's own go as far, and are synced. They may go further, as it is always safe to
// hold what is committed: entries for it are then skipped.
type copying struct{ latest *pb.Message }

// holds tells whether Raft may have a snapshot without anything being copied.
func (g *Group) holds(at base) bool { return at.index <= g.log.votes.commit }

func (g *Group) catchUp(snapshot *pb.Message) {
	if g.copying != nil {
		g.copying.latest = snapshot
		return
	}
	g.copying = &copying{snapshot}
	source, wanted := ID(snapshot.GetFrom()).Node(), baseOf(snapshot.Snapshot)
	g.scope.Go("catch up", func(t *sched.Task) {
		err := g.copyLog(t, source, wanted)
		if name := g.partition.Name(); err != nil && t.Err() == nil && !errors.Is(err, peer.ErrUnreachable) {
			g.node.env.Logger.Warn("a replica cannot catch up; it will try again", "topic", name.Topic, "partition", name.Index, "from", source, "error", err)
		}
		synced := g.partition.Bounds()
		g.ask(func(t *sched.Task) error {
			latest := g.copying.latest
			g.copying = nil
			// A change of members that was held back must not be applied on top of the snapshot's.
			if g.apply(t); err != nil || len(g.unapplied) > 0 {
				return nil // the leader sends another
			}
			if at := baseOf(latest.Snapshot); at.end > synced.HighWatermark || at.start > synced.Start {
				latest = snapshot
			}
			return g.raft.Step(latest)
		})
	})
}

func (g *Group) copyLog(t *sched.Task, source int32, wanted base) error {
	for more := g.partition.Bounds().HighWatermark < wanted.end; more; {
		from := g.partition.Bounds().HighWatermark
		data, err := g.call(t, source, readMethod, from)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			err = g.copyWhole(t, source)
		} else if err == nil {
			err = g.applyCopied(t, data)
		}
		end := g.partition.Bounds().HighWatermark
		if err != nil {
			return err
		} else if end == from && end < wanted.end {
			return fmt.Errorf("the source has nothing from offset %d", from)
		}
		// Going on past the snapshot leaves less for the leader to keep in memory.
		more = end < wanted.end || len(data) > chunkBytes/2
	}
	if err := g.partition.ApplyTrim(t, wanted.start); err != nil {
		return err
	}
	return g.partition.Sync(t)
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
		if end := g.partition.Bounds().HighWatermark; b.BaseOffset() != end {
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
	manifest, err := g.call(t, source, exportMethod, 0)
	if err != nil {
		return err
	}
	defer func() { _, _ = g.call(t, source, releaseMethod, 0) }() // otherwise it lapses
	return g.partition.Import(t, manifest, func(t *sched.Task, position int64) ([]byte, error) {
		return g.call(t, source, chunkMethod, position)
	})
}
