package replica

import (
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// base is a group's state once the entries up to an index are applied. The records
// themselves are in the partition's segments, so it serves as Raft's snapshot too.
type base struct {
	index, term      uint64
	start, end       int64 // of the partition's log
	placement        int32
	voters, learners []uint64
}

func (b base) encode() []byte {
	out := kbin.AppendInt32(appendNumbers(nil, b.index, b.term, uint64(b.start), uint64(b.end)), b.placement)
	for _, ids := range [][]uint64{b.voters, b.learners} {
		out = appendNumbers(kbin.AppendArrayLen(out, len(ids)), ids...)
	}
	return out
}

func decodeBase(data []byte) (base, error) {
	in := &kbin.Reader{Src: data}
	b := base{
		index: readNumber(in), term: readNumber(in), start: in.Int64(), end: in.Int64(),
		placement: in.Int32(), voters: readNumbers(in), learners: readNumbers(in),
	}
	if !in.Ok() {
		return b, errMalformed
	}
	return b, nil
}

func (b base) members() *pb.ConfState { return &pb.ConfState{Voters: b.voters, Learners: b.learners} }

func (b base) snapshot() *pb.Snapshot {
	return &pb.Snapshot{Data: b.encode(), Metadata: &pb.SnapshotMetadata{Index: &b.index, Term: &b.term, ConfState: b.members()}}
}

// baseOf is for a snapshot that decodeMessage or a base has made, and so cannot fail.
func baseOf(s *pb.Snapshot) base {
	b, _ := decodeBase(s.GetData())
	return b
}

// votes is Raft's hard state.
type votes struct{ term, vote, commit uint64 }

// tail is the part of a group's log that is in memory: what is not applied yet, and
// what a follower still needs. It is Raft's Storage; the journal is read only at a start.
type tail struct {
	votes   votes
	applied base

	droppedIndex, droppedTerm uint64 // of the entry before the first
	entries                   []*pb.Entry
	nodeBytes                 *atomic.Int64
}

func (l *tail) last() uint64 { return l.droppedIndex + uint64(len(l.entries)) }

func (l *tail) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(l.votes.term), Vote: new(l.votes.vote), Commit: new(l.votes.commit)}, l.applied.members(), nil
}

func (l *tail) FirstIndex() (uint64, error) { return l.droppedIndex + 1, nil }
func (l *tail) LastIndex() (uint64, error)  { return l.last(), nil }

func (l *tail) Snapshot() (*pb.Snapshot, error) { return l.applied.snapshot(), nil }

func (l *tail) Term(index uint64) (uint64, error) {
	switch {
	case index < l.droppedIndex:
		return 0, raft.ErrCompacted
	case index > l.last():
		return 0, raft.ErrUnavailable
	case index == l.droppedIndex:
		return l.droppedTerm, nil
	}
	return l.entries[index-l.droppedIndex-1].GetTerm(), nil
}

func (l *tail) Entries(from, before, maxBytes uint64) ([]*pb.Entry, error) {
	if from <= l.droppedIndex {
		return nil, raft.ErrCompacted
	} else if before > l.last()+1 {
		return nil, raft.ErrUnavailable
	}
	entries := l.entries[from-l.droppedIndex-1 : before-l.droppedIndex-1]
	var size uint64
	for i, e := range entries {
		if size += uint64(len(e.Data)); size > maxBytes && i > 0 {
			return slices.Clone(entries[:i]), nil
		}
	}
	return slices.Clone(entries), nil
}

// after returns the entries past an index that has not been dropped.
func (l *tail) after(index uint64) []*pb.Entry { return l.entries[index-l.droppedIndex:] }

// append replaces whatever the log holds from the first entry's index on.
func (l *tail) append(entries []*pb.Entry) {
	if len(entries) > 0 {
		l.cutAfter(entries[0].GetIndex() - 1)
		l.entries = append(l.entries, entries...)
		l.nodeBytes.Add(dataBytes(entries))
	}
}

func (l *tail) cutAfter(index uint64) {
	l.forget(l.after(index))
	l.entries = l.entries[:index-l.droppedIndex]
}

func (l *tail) dropThrough(index uint64) {
	if index <= l.droppedIndex {
		return
	}
	count := index - l.droppedIndex
	l.droppedIndex, l.droppedTerm = index, l.entries[count-1].GetTerm()
	l.forget(l.entries[:count])
	if int(count) == len(l.entries) {
		l.entries = l.entries[:0]
	} else {
		l.entries = l.entries[count:]
	}
}

// restartAt empties the log, which then goes on after index.
func (l *tail) restartAt(index, term uint64) {
	l.forget(l.entries)
	l.droppedIndex, l.droppedTerm, l.entries = index, term, nil
}

func (l *tail) forget(entries []*pb.Entry) {
	l.nodeBytes.Add(-dataBytes(entries))
	clear(entries)
}

func dataBytes(entries []*pb.Entry) (total int64) {
	for _, e := range entries {
		total += int64(len(e.Data))
	}
	return total
}

// endOffset is where the partition's log will end once every entry is applied.
func (l *tail) endOffset() int64 {
	for _, e := range slices.Backward(l.entries) {
		if b := batchOf(e); b != nil {
			return b.NextOffset()
		}
	}
	return l.applied.end
}
