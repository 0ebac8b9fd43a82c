package replica

import (
	"github.com/twmb/franz-go/pkg/kbin"
	pb "go.etcd.io/raft/v3/raftpb"
)

// snapshot is a group's state once the entries up to an index are applied. The records themselves
// are in the partition's segments, so it is a few dozen bytes, and taking one costs nothing.
type snapshot struct {
	index, term      uint64
	start, end       int64 // offsets of the partition's log
	placement        int32 // the version of the placement that the group moves toward
	voters, learners []uint64
}

func (s snapshot) encode() []byte {
	out := appendNumbers(nil, s.index, s.term, uint64(s.start), uint64(s.end))
	out = kbin.AppendInt32(out, s.placement)
	for _, ids := range [][]uint64{s.voters, s.learners} {
		out = kbin.AppendArrayLen(out, len(ids))
		out = appendNumbers(out, ids...)
	}
	return out
}

func decodeSnapshot(data []byte) (snapshot, error) {
	in := &kbin.Reader{Src: data}
	s := snapshot{
		index:     readNumber(in),
		term:      readNumber(in),
		start:     in.Int64(),
		end:       in.Int64(),
		placement: in.Int32(),
		voters:    readNumbers(in),
		learners:  readNumbers(in),
	}
	if !in.Ok() {
		return s, errMalformed
	}
	return s, nil
}

func (s snapshot) confState() *pb.ConfState {
	return &pb.ConfState{Voters: s.voters, Learners: s.learners}
}

func (s snapshot) toRaft() *pb.Snapshot {
	return &pb.Snapshot{Data: s.encode(), Metadata: &pb.SnapshotMetadata{Index: &s.index, Term: &s.term, ConfState: s.confState()}}
}

// snapshotOf undoes toRaft. Every snapshot that Raft has comes from there, so it cannot fail.
func snapshotOf(raftSnapshot *pb.Snapshot) snapshot {
	s, _ := decodeSnapshot(raftSnapshot.GetData())
	return s
}
