package replica

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/storage/partition"
)

// service is a stretch of a leader's term in which its partition takes requests. It is the
// partition's Replicator. A term has several only if a handover has failed.
//
// The partition gives a batch its offsets before Raft sees it, assuming that every batch is appended
// in turn. So if one cannot be, the service ends, and its other proposals are dropped with it.
type service struct {
	group     *Group
	partition *partition.Partition
	// number tells this service's ReadIndex requests from those of an earlier one in the same term.
	number uint64
	// The partition numbers its ReadIndex requests from 1.
	lastReadAsked, lastReadConfirmed int64
	// uncommittedBytes is its share of the node's.
	uncommittedBytes atomic.Int64
	outlook          partition.Outlook // as the partition was last told
	milestones       []milestone       // that too few replicas have reached, oldest first
}

// proposal is an entry's data, or else a ReadIndex request.
type proposal struct {
	from   *service
	data   *bufpool.Buffer
	readID int64
}

func (s *service) send(p proposal) {
	p.from = s
	s.group.post(func(in *inbox) { in.proposals = append(in.proposals, p) })
}

func (s *service) sendEntry(kind byte, content []byte) {
	data := bufpool.Get(1 + len(content))
	data.Bytes[0] = kind
	copy(data.Bytes[1:], content)
	s.send(proposal{data: data})
}

func (s *service) charge(bytes int64) {
	s.uncommittedBytes.Add(bytes)
	s.group.node.uncommittedBytes.Add(bytes)
}

func (s *service) Replicate(b batch.Batch) {
	s.charge(int64(len(b)))
	s.sendEntry(batchEntry, b)
}

func (s *service) ReplicateTrim(start int64) {
	s.sendEntry(trimEntry, appendNumbers(nil, uint64(start)))
}

func (s *service) Confirm(readID int64) { s.send(proposal{readID: readID}) }

// propose gives Raft all that was admitted as one message, and then one ReadIndex request, whose
// answer stands for the earlier ones too.
func (g *Group) propose(proposals []proposal) {
	if len(proposals) == 0 {
		return
	}
	var current *service
	// A message may have deposed this leader since Raft was last asked.
	if g.leader != nil && g.raft.BasicStatus().GetTerm() == g.leader.term {
		current = g.leader.service
	}
	var entries []*pb.Entry
	var readID int64
	for _, p := range proposals {
		switch {
		case p.from != current:
		case p.data == nil:
			readID = p.readID
		default:
			entries = append(entries, &pb.Entry{Data: p.data.Bytes})
		}
	}
	var refusal error
	if len(entries) > 0 {
		refusal = g.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(uint64(g.id)), Entries: entries})
	}
	if refusal != nil {
		g.endService()
	} else if readID > 0 {
		current.lastReadAsked = readID
		g.raft.ReadIndex(appendNumbers(nil, g.leader.term, current.number, uint64(readID)))
	}
	for _, p := range proposals {
		if p.data != nil {
			p.data.Release() // Raft has made its own copy
		}
	}
}

// handleReadState tells the partition that a majority has answered a ReadIndex request.
func (g *Group) handleReadState(read raft.ReadState) {
	in := &kbin.Reader{Src: read.RequestCtx}
	term := readNumber(in)
	serviceNumber := readNumber(in)
	readID := in.Int64()
	l := g.leader
	if l == nil || l.service == nil || term != l.term || serviceNumber != l.service.number {
		return
	}
	l.service.lastReadConfirmed = readID
	l.service.partition.Confirmed(readID)
}

// releaseUncommitted gives back the room of a batch that has been applied. l is nil on a follower.
func (l *leaderState) releaseUncommitted(size int) {
	if l != nil && l.service != nil {
		l.service.charge(-int64(size))
	}
}

// beginService must wait until all of the log is applied, the term's first entry included.
func (g *Group) beginService() {
	g.leader.services++
	s := &service{group: g, number: g.leader.services}
	s.partition = g.partition.Lead(epochOf(g.leader.term), s)
	g.leader.service = s
	g.updateOutlook(false)
	g.leading.Store(s.partition)
	g.onTerm(true)
}

func (g *Group) endService() {
	s := g.leader.service
	if s == nil {
		return
	}
	g.leader.service = nil
	g.leading.Store(nil)
	s.partition.Resign()
	s.charge(-s.uncommittedBytes.Load())
	g.onTerm(false)
}
