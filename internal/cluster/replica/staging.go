package replica

import (
	"cmp"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// staging lets a replica write a large batch once. The batch goes straight to its place in the segment
// (see seglog.Stage), and the journal gets only a pointer to it (pointer.go). Small batches go to the
// journal whole, where all groups share one sync.
//
// Invariants:
//   - A pointer enters the journal only after its batch is synced. So a start that cannot read the
//     batch has met damage, and never a mere crash.
//   - The journal gets a group's entries in order. Those behind a staged one are deferred with it, and so are
//     the responses that wait for them.
//   - Nothing writes over a staged batch, or cuts it, while a pointer is all that the journal has of it. Before
//     anything else may happen to the segment's tail, the group *unstages*: it journals its entries whole,
//     waits for that sync, and cuts the tail. It applies and stages nothing meanwhile.
type staging struct {
	// deferred are the staged entries that the journal lacks, in order. It has all before the first.
	deferred  []stagedEntry
	isSyncing bool
	// unstagings counts them, so that a sync which one has overtaken is ignored.
	unstagings  uint32
	isUnstaging bool
	// awaitsJournal is set during the first half of that, in which the tail is still needed.
	awaitsJournal bool
	// mayHoldTail spares the rounds of a group without large batches a look at the log.
	mayHoldTail bool
}

type stagedEntry struct {
	index uint64
	place seglog.Place
}

func (s *staging) isDeferring() bool { return len(s.deferred) > 0 }

// AllowStaging comes once the data directory's format has pointers.
func (n *Node) AllowStaging() { n.mayStage.Store(true) }

// stageLarge stages what it can of entries that have just been added to the log. It returns those
// that the journal may have at once.
func (g *Group) stageLarge(now time.Time, entries []*pb.Entry) []*pb.Entry {
	if g.node.mayStage.Load() && !g.key.isMetadata() && !g.staging.isUnstaging && !g.journalBehind && !g.awaitsCopy() {
		for _, e := range entries {
			if err := g.stageIfLarge(now, e); err != nil {
				g.applyFailed = true
				g.unstage()
				return nil
			}
		}
	}
	if !g.staging.isDeferring() {
		return entries
	}
	g.syncStaged()
	first := g.staging.deferred[0].index
	deferredFrom, _ := slices.BinarySearchFunc(entries, first, func(e *pb.Entry, index uint64) int { return cmp.Compare(e.GetIndex(), index) })
	return entries[:deferredFrom]
}

func (g *Group) stageIfLarge(now time.Time, e *pb.Entry) error {
	b := batchOf(e)
	if len(b) <= g.node.env.MaxJournaledBytes {
		return nil
	}
	// The partition may be ahead of the applied index, so only the batches past its end count.
	end := g.partition.Bounds().HighWatermark
	next := end
	var bytesBefore int64
	for _, earlier := range g.log.between(g.log.applied.index, e.GetIndex()-1) {
		if before := batchOf(earlier); before != nil && before.BaseOffset() == next {
			bytesBefore += before.Size()
			next = before.NextOffset()
		}
	}
	if b.BaseOffset() != next {
		return nil
	}
	place, isStaged, err := g.partition.Stage(now, b, bytesBefore)
	if isStaged {
		g.staging.mayHoldTail = true
		g.staging.deferred = append(g.staging.deferred, stagedEntry{index: e.GetIndex(), place: place})
	}
	return err
}

// syncStaged begins a sync unless one is under way. What is staged during one shares the next.
func (g *Group) syncStaged() {
	s := &g.staging
	if s.isSyncing || !s.isDeferring() || g.journalBehind { // the whole state will be written
		return
	}
	s.isSyncing = true
	through := s.deferred[len(s.deferred)-1].index
	unstagings := s.unstagings
	g.scope.Go("sync staged", func(t *sched.Task) {
		g.node.segmentSyncs.begun.Add(1)
		err := g.partition.SyncStaged(t)
		g.node.segmentSyncs.ended.Add(1)
		g.submit(func(*sched.Task) error {
			s.isSyncing = false
			switch {
			case s.unstagings != unstagings:
			case err != nil:
				g.applyFailed = true
				g.unstage()
			default:
				g.journalPointers(through)
			}
			g.syncStaged()
			return nil
		})
	})
}

// journalPointers appends the deferred entries, up to the first staged one that is past an index.
func (g *Group) journalPointers(syncedThrough uint64) {
	deferred := g.staging.deferred
	count := 0
	for count < len(deferred) && deferred[count].index <= syncedThrough {
		count++
	}
	if count == 0 || g.journalBehind {
		return // the whole state has been written since, or is about to be
	}
	first, last := deferred[0].index, g.log.lastIndex()
	if count < len(deferred) {
		last = deferred[count].index - 1
	}
	entries := slices.Clone(g.log.between(first-1, last))
	for _, staged := range deferred[:count] {
		entries[staged.index-first] = pointerTo(entries[staged.index-first], staged.place)
	}
	if err := g.appendRecord(nil, entries); err != nil {
		g.journalBehind = true
		g.reportDiskFault(err)
		return
	}
	g.staging.deferred = deferred[count:]
	for i := range g.awaitingSync {
		if pending := &g.awaitingSync[i]; pending.awaitsEntry != 0 && pending.awaitsEntry <= last {
			pending.awaitsEntry = 0
			pending.position = g.lastRecord
		}
	}
}

// unstageIfNeeded tells whether the segment's tail is still in the way of whatever would write there.
func (g *Group) unstageIfNeeded() (isInTheWay bool) {
	if !g.staging.isUnstaging && g.partition.HoldsTail() {
		g.unstage()
	}
	return g.staging.isUnstaging
}

// unstageIfSpoiled is a duty of every round, as any task's sync can fail and leave the tail in doubt.
func (g *Group) unstageIfSpoiled() {
	s := &g.staging
	if !s.mayHoldTail || s.isUnstaging {
		return
	}
	s.mayHoldTail = g.partition.HoldsTail()
	if s.mayHoldTail && g.partition.IsTailStale() {
		g.unstage()
	}
}

// unstage has the journal take the whole state, and then cuts the tail.
func (g *Group) unstage() {
	s := &g.staging
	g.journalBehind = true
	s.deferred = nil
	if s.isUnstaging {
		return
	}
	s.isUnstaging = true
	s.awaitsJournal = true
	s.unstagings++
	g.keepTrying("unstage", g.Sync, func() {
		s.awaitsJournal = false
		g.cutTail()
	})
}

func (g *Group) cutTail() {
	g.staging.isUnstaging = true
	g.keepTrying("cut tail", g.partition.CutTail, func() { g.staging.isUnstaging = false })
}

// keepTrying runs work in a task until the disk lets it succeed, and then done in a round.
func (g *Group) keepTrying(name string, work func(*sched.Task) error, done func()) {
	g.scope.Go(name, func(t *sched.Task) {
		for work(t) != nil {
			g.submit(func(*sched.Task) error {
				g.applyFailed = true
				return nil
			})
			if t.Sleep(diskRetryDelay) != nil {
				return
			}
		}
		g.submit(func(*sched.Task) error {
			done()
			return nil
		})
	})
}
