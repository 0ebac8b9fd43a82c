package replica

import (
	"encoding/binary"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/storage/partition"
)

// service is a time in which the partition takes requests. It is the partition's
// Replicator. A term of Raft has several only if a handover has failed.
type service struct {
	group     *Group
	partition *partition.Partition
	// number tells this service's questions from those of an earlier one in the same term.
	number          uint64
	asked, answered int64
	// uncommittedBytes is its share of the node's.
	uncommittedBytes int64
}

// proposal is an entry's data, or else a question.
type proposal struct {
	from     *service
	data     *bufpool.Buffer
	question int64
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

func (s *service) Replicate(b batch.Batch) {
	s.group.node.uncommittedBytes.Add(int64(1 + len(b)))
	s.sendEntry(batchEntry, b)
}

func (s *service) ReplicateTrim(start int64) {
	s.sendEntry(trimEntry, appendNumbers(nil, uint64(start)))
}

func (s *service) Confirm(question int64) { s.send(proposal{question: question}) }

// propose gives Raft all that was admitted as one message. Offsets were stamped on the
// assumption that each is appended in turn, so a refusal ends the service.
func (g *Group) propose(proposals []proposal) {
	if len(proposals) == 0 {
		return
	}
	var current *service
	// A message may have deposed this leader since Raft was last asked.
	if g.lead != nil && g.raft.BasicStatus().GetTerm() == g.lead.term {
		current = g.lead.service
	}
	var entries []*pb.Entry
	var question int64
	for _, p := range proposals {
		var size int64
		if p.data != nil && p.data.Bytes[0] == batchEntry {
			size = int64(len(p.data.Bytes))
		}
		switch {
		case p.from != current:
			g.node.uncommittedBytes.Add(-size)
		case p.data == nil:
			question = p.question
		default:
			entries = append(entries, &pb.Entry{Data: p.data.Bytes})
			current.uncommittedBytes += size
		}
	}
	if len(entries) > 0 && g.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(uint64(g.id)), Entries: entries}) != nil {
		g.endService()
	} else if question > 0 {
		current.asked = question
		g.raft.ReadIndex(appendNumbers(nil, g.lead.term, current.number, uint64(question)))
	}
	for _, p := range proposals {
		if p.data != nil {
			p.data.Release() // Raft has made its own copy
		}
	}
}

// confirmed passes on that a majority has answered a question.
func (g *Group) confirmed(context []byte) {
	number := func(i int) uint64 { return binary.BigEndian.Uint64(context[8*i:]) }
	if l := g.lead; l != nil && l.service != nil && number(0) == l.term && number(1) == l.service.number {
		l.service.answered = int64(number(2))
		l.service.partition.Confirmed(l.service.answered)
	}
}

func (l *leadership) noteApplied(size int) {
	if l != nil && l.service != nil {
		l.service.uncommittedBytes -= int64(size)
		l.service.group.node.uncommittedBytes.Add(-int64(size))
	}
}

// beginService must wait until all of the log is applied, the term's first entry included.
func (g *Group) beginService() {
	g.lead.services++
	s := &service{group: g, number: g.lead.services}
	s.partition = g.partition.Lead(epochOf(g.lead.term), s)
	g.lead.service = s
	g.leading.Store(s.partition)
	g.onTerm(true)
}

func (g *Group) endService() {
	s := g.lead.service
	if s == nil {
		return
	}
	g.lead.service = nil
	g.leading.Store(nil)
	s.partition.Resign()
	g.node.uncommittedBytes.Add(-s.uncommittedBytes)
	g.onTerm(false)
}
