package audit

import (
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// uncommittedRead is records served under read_uncommitted whose fate has not been checked.
// Most clients read in that way and few meet an aborted record, so it is kept cheap until one does.
type uncommittedRead struct {
	// Outside the audit's lock, only the stream's client and its episode may be looked at.
	stream  *stream
	log     logKey
	offsets Span
	at      time.Time
	// owner is nil if the reader's group is not known.
	owner *formerOwner
}

// logKey tells a partition from that of an earlier topic of the same name.
type logKey struct {
	event.Partition
	topicID string
}

func (m *model) noteUncommittedRead(s *stream) {
	if s.uncommitted.Empty() {
		return
	}
	read := uncommittedRead{stream: s, log: logKey{Partition: s.peers.log.name}, offsets: s.uncommitted, at: s.servedAt}
	if last := len(m.yield.reads) - 1; last >= 0 && m.yield.reads[last].log.Topic == read.log.Topic && m.yield.reads[last].log.topicID != goneTopicID {
		read.log.topicID = m.yield.reads[last].log.topicID
	} else {
		read.log.topicID = m.topicID(read.log.Topic)
	}
	if len(s.formerOwners) == 1 && s.formerOwners[0].isSure {
		read.owner = s.formerOwners[0]
	}
	s.uncommitted = Span{}
	m.yield.reads = append(m.yield.reads, read)
}

func (read uncommittedRead) suspicion() suspicion {
	group := ""
	reader := memberOf(Reader, event.GroupMember{Client: read.stream.client}, read.at)
	if read.owner != nil {
		group = read.owner.group
		reader = read.owner.member
	}
	s := suspicionIn(read.log, AbortedRead, ReadUncommitted, group, read.offsets, read.at, reader)
	s.episode = &read.stream.abortedRead
	return s
}

// checkUncommittedReads keeps those that reach into an open transaction for a later flush.
func (a *Audit) checkUncommittedReads(t *sched.Task, reads []uncommittedRead, hasSeenAbort bool) {
	mayHaveTransactions := map[logKey]bool{} // spares asking a log once for each of its readers
	for _, read := range a.joinOpenReads(reads) {
		if may, isKnown := mayHaveTransactions[read.log]; isKnown && !may {
			continue
		}
		log := a.logAt(read.log)
		if log == nil && hasSeenAbort && a.env.Logs.TopicID(read.log.Topic) != read.log.topicID {
			a.record(read.suspicion().asBlindSpot(deletedUnchecked), read.offsets)
			continue
		}
		mayHaveTransactions[read.log] = log != nil && !log.IsDense()
		if mayHaveTransactions[read.log] {
			a.checkUncommittedRead(t, log, read)
		}
	}
}

// joinOpenReads takes the reads that earlier flushes kept, and adds later ones.
func (a *Audit) joinOpenReads(reads []uncommittedRead) []uncommittedRead {
	all := a.openReads
	if len(all) == 0 {
		return reads
	}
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
	return all
}

func (a *Audit) checkUncommittedRead(t *sched.Task, log Log, read uncommittedRead) {
	bounds := log.Bounds()
	decided := read.offsets.Within(Span{bounds.Start, bounds.Stable})
	if !decided.Empty() && log.MayHoldAborted(decided) {
		found := log.Survey(t, decided)
		a.record(read.suspicion(), found.Aborted...)
		a.record(read.suspicion().asBlindSpot(unreadable), found.Unsure...)
	}
	read.offsets.From = max(read.offsets.From, bounds.Stable)
	switch {
	case read.offsets.Empty():
	case len(a.openReads) < maxSuspicions:
		a.openReads = append(a.openReads, read)
	default:
		a.ledger.dropped.note(findingClass{kind: AbortedRead}, a.mark, 0)
	}
}
