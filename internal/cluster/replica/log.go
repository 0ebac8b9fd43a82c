package replica

import (
	"slices"
	"sync/atomic"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// hardState is what Raft must not forget in a crash.
type hardState struct{ term, vote, commit uint64 }

// memoryLog is Raft's Storage. It holds the end of a group's log: the entries that are not applied
// yet, and those that a live follower still needs. The journal has them too, but is read only at a
// start. A follower that needs older entries gets a snapshot, so an idle group holds none.
//
// entries[i] has the index compactedIndex+1+i. "Compacted" is Raft's word for entries that have been
// let go, and has nothing to do with the compaction of topics.
type memoryLog struct {
	hardState hardState
	applied   snapshot

	compactedIndex, compactedTerm uint64 // of the entry before the first
	entries                       []*pb.Entry
	nodeBytes                     *atomic.Int64 // counts the entries' data, with that of the node's other groups
}

func (l *memoryLog) lastIndex() uint64 { return l.compactedIndex + uint64(len(l.entries)) }

func (l *memoryLog) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(l.hardState.term), Vote: new(l.hardState.vote), Commit: new(l.hardState.commit)}, l.applied.confState(), nil
}

func (l *memoryLog) FirstIndex() (uint64, error) { return l.compactedIndex + 1, nil }
func (l *memoryLog) LastIndex() (uint64, error)  { return l.lastIndex(), nil }

func (l *memoryLog) Snapshot() (*pb.Snapshot, error) { return l.applied.toRaft(), nil }

func (l *memoryLog) Term(index uint64) (uint64, error) {
	switch {
	case index < l.compactedIndex:
		return 0, raft.ErrCompacted
	case index > l.lastIndex():
		return 0, raft.ErrUnavailable
	case index == l.compactedIndex:
		return l.compactedTerm, nil
	}
	return l.entries[index-l.compactedIndex-1].GetTerm(), nil
}

func (l *memoryLog) Entries(from, before, maxBytes uint64) ([]*pb.Entry, error) {
	if from <= l.compactedIndex {
		return nil, raft.ErrCompacted
	}
	if before > l.lastIndex()+1 {
		return nil, raft.ErrUnavailable
	}
	entries := l.entries[from-l.compactedIndex-1 : before-l.compactedIndex-1]
	var size uint64
	for i, e := range entries {
		size += uint64(len(e.Data))
		if size > maxBytes && i > 0 {
			return slices.Clone(entries[:i]), nil
		}
	}
	return slices.Clone(entries), nil
}

// after returns the entries past an index that has not been compacted.
func (l *memoryLog) after(index uint64) []*pb.Entry { return l.entries[index-l.compactedIndex:] }

// between returns the entries past one index, through another.
func (l *memoryLog) between(after, through uint64) []*pb.Entry { return l.after(after)[:through-after] }

func (l *memoryLog) replaceData(e *pb.Entry, data []byte) {
	l.nodeBytes.Add(int64(len(data) - len(e.Data)))
	e.Data = data
}

// append replaces whatever the log holds from the first entry's index on.
func (l *memoryLog) append(entries []*pb.Entry) {
	if len(entries) > 0 {
		l.truncateAfter(entries[0].GetIndex() - 1)
		l.entries = append(l.entries, entries...)
		l.nodeBytes.Add(dataBytes(entries))
	}
}

func (l *memoryLog) truncateAfter(index uint64) {
	l.forget(l.after(index))
	l.entries = l.entries[:index-l.compactedIndex]
}

func (l *memoryLog) compactThrough(index uint64) {
	if index <= l.compactedIndex {
		return
	}
	count := index - l.compactedIndex
	l.compactedIndex = index
	l.compactedTerm = l.entries[count-1].GetTerm()
	l.forget(l.entries[:count])
	if int(count) == len(l.entries) {
		l.entries = l.entries[:0]
	} else {
		l.entries = l.entries[count:]
	}
}

// resetTo empties the log, which then goes on after index.
func (l *memoryLog) resetTo(index, term uint64) {
	l.forget(l.entries)
	l.compactedIndex = index
	l.compactedTerm = term
	l.entries = nil
}

func (l *memoryLog) forget(entries []*pb.Entry) {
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
func (l *memoryLog) endOffset() int64 {
	for _, e := range slices.Backward(l.entries) {
		b := batchOf(e)
		if b != nil {
			return b.NextOffset()
		}
	}
	return l.applied.end
}
