package audit

import (
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// uncommittedRead is records served under read_uncommitted whose fate has not been checked.
type uncommittedRead struct {
	suspicion
	stream *stream
}

func (m *model) noteUncommittedRead(s *stream) {
	if s.uncommitted.Empty() {
		return
	}
	group := ""
	reader := memberOf(Reader, event.GroupMember{Client: s.client}, s.servedAt)
	if len(s.formerOwners) == 1 && s.formerOwners[0].isSure {
		group = s.formerOwners[0].group
		reader = s.formerOwners[0].member
	}
	read := uncommittedRead{m.newSuspicion(AbortedRead, ReadUncommitted, group, s.peers.log.name, s.uncommitted, s.servedAt, reader), s}
	if s.abortedRead == nil {
		s.abortedRead = read.episode
	}
	read.episode = s.abortedRead
	s.uncommitted = Span{}
	m.yield.reads = append(m.yield.reads, read)
}

// checkUncommittedReads keeps those that reach into an open transaction for a later flush.
func (a *Audit) checkUncommittedReads(t *sched.Task, reads []uncommittedRead) {
	all := a.openReads
	a.openReads = nil
	placeOf := map[*stream]int{}
	for i, read := range all {
		placeOf[read.stream] = i
	}
	for _, read := range reads {
		if i, ok := placeOf[read.stream]; ok {
			all[i].offsets.To = read.offsets.To
		} else {
			all = append(all, read)
		}
	}
	for _, read := range all {
		log := a.logOf(&read.Finding)
		if log == nil {
			continue
		}
		bounds := log.Bounds()
		decided := read.offsets.Within(Span{bounds.Start, bounds.Stable})
		if !decided.Empty() && log.MayHoldAborted(decided) {
			a.record(read.suspicion, log.Survey(t, decided).Aborted...)
		}
		read.offsets.From = max(read.offsets.From, bounds.Stable)
		if !read.offsets.Empty() && len(a.openReads) < maxSuspicions {
			a.openReads = append(a.openReads, read)
		}
	}
}
