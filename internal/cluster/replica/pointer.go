package replica

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// pointer stands in the journal for an entry whose batch is staged (staging.go). It never goes to another node.
//
// A start reads the batch back if the partition lacks it. Other pointers stay in Raft's log until they are
// applied, which only skips them. A replica does not lead while it has one, as it could not send that entry.
type pointer = seglog.Staged

const pointerEntryBytes = 1 + 8 + 8 + batch.HeaderBytes

func pointerTo(e *pb.Entry, place seglog.Place) *pb.Entry {
	data := append(make([]byte, 0, pointerEntryBytes), pointerEntry)
	data = appendNumbers(data, uint64(place.SegmentBase), uint64(place.Position))
	data = append(data, batchOf(e)[:batch.HeaderBytes]...)
	return &pb.Entry{Index: e.Index, Term: e.Term, Type: e.Type, Data: data}
}

func isPointer(e *pb.Entry) bool {
	return e.GetType() == pb.EntryNormal && len(e.Data) == pointerEntryBytes && e.Data[0] == pointerEntry
}

// pointerOf needs an entry for which isPointer is true.
func pointerOf(e *pb.Entry) pointer {
	in := kbin.Reader{Src: e.Data[1:]}
	place := seglog.Place{SegmentBase: in.Int64(), Position: in.Int64()}
	return pointer{Place: place, Header: in.Src}
}

// resolvePointers comes at a start. It tells whether it has read any batch back, which then must go to
// the journal before the segment's tail is cut. If one cannot be read, the replica needs a copy from another.
func (g *Group) resolvePointers() (hasRead bool) {
	log := &g.log
	end := g.partition.Bounds().HighWatermark
	knownCommit := log.hardState.commit
	for _, e := range slices.Backward(log.entries) {
		if !isPointer(e) {
			continue
		}
		p := pointerOf(e)
		// A condemned log may count as empty. Its latest batches may be on no other node, and the rest can be copied.
		isLeftToCopy := g.partition.IsCondemned() && e.GetIndex() <= knownCommit && g.node.heldBytes.Load() >= maxHeldBytes
		if p.Header.BaseOffset() < end || isLeftToCopy {
			g.mayHavePointers = true
			if g.partition.HasApplied(p.Header) {
				log.hardState.commit = max(log.hardState.commit, e.GetIndex())
			}
			continue
		}
		b, err := g.partition.ReadStaged(p.Place, p.Header)
		if err != nil {
			g.mayHavePointers = true
			g.partition.Condemn(cmp.Or(g.partition.Damage(), err))
			continue
		}
		log.replaceData(e, append([]byte{batchEntry}, b...))
		hasRead = true
	}
	return hasRead
}

// hasPointers tells whether Raft's log has any.
func (g *Group) hasPointers() bool {
	g.mayHavePointers = g.mayHavePointers && slices.ContainsFunc(g.log.entries, isPointer)
	return g.mayHavePointers
}

// endOfPointers is how far a copy of another replica must reach, as the entries below that cannot be applied.
func (g *Group) endOfPointers() int64 {
	for _, e := range slices.Backward(g.log.entries) {
		if isPointer(e) {
			return pointerOf(e).Header.NextOffset()
		}
	}
	return 0
}
