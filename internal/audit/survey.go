package audit

import (
	"slices"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/seglog"
)

// maxSurveyBytes bounds what is read to check one suspicion.
const maxSurveyBytes = 64 << 20

// survey is what a span of a log holds.
type survey struct {
	live, aborted []span
	// unsure could not be looked at, or lies in a transaction that is still open.
	unsure []span
}

func extend(spans []span, s span) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].To == s.From {
		spans[last].To = s.To
		return spans
	} else if s.empty() {
		return spans
	}
	return append(spans, s)
}

// surveyLog looks at a span that the log still holds.
func surveyLog(t *sched.Task, p *partition.Partition, offsets span) (found survey) {
	if offsets.empty() {
		return found
	}
	stable := p.Bounds().Stable
	transactions, err := p.AbortedIn(offsets.From, offsets.To)
	if err != nil {
		return survey{unsure: []span{offsets}}
	}
	aborted, budget := seglog.NewAbortedSet(transactions), int64(maxSurveyBytes)
	rest := offsets
	err = p.Scan(t, offsets.From, func(b batch.Batch) error {
		if b.BaseOffset() >= offsets.To {
			rest = span{}
		}
		if budget -= b.Size(); budget < 0 || rest.empty() {
			return seglog.ErrStop
		}
		class := &found.live
		switch {
		case b.Control():
			class = new([]span)
		case b.Transactional() && aborted.Find(b.ProducerID(), b.BaseOffset()) != nil:
			class = &found.aborted
		case b.Transactional() && b.BaseOffset() >= stable:
			class = &found.unsure
		}
		rest.From = b.NextOffset()
		if whole := (span{b.BaseOffset(), b.NextOffset()}); int64(b.Count()) == whole.To-whole.From {
			*class = extend(*class, whole.within(offsets))
			return nil
		}
		return b.Each(func(r *batch.Record) bool {
			*class = extend(*class, span{r.Offset, r.Offset + 1}.within(offsets))
			return true
		})
	})
	if err != nil || budget < 0 {
		found.unsure = extend(found.unsure, rest)
	}
	return found
}

// confirm records the part of a suspicion that concerns real records.
func (a *Audit) confirm(t *sched.Task, s suspicion) {
	p := a.partition(event.Partition{Topic: s.Topic, Index: s.Partition})
	if p == nil {
		a.record(s.inferredIf(true), s.offsets) // the topic has just been deleted
		return
	}
	bounds, dense := p.Bounds(), p.IsDense()
	gone, held := s.offsets.within(span{0, bounds.Start}), s.offsets.within(span{bounds.Start, bounds.End})
	removed := s.inferredIf(!dense)
	if s.Kind == Skipped {
		removed.Cause = Retention
	}
	a.record(removed, gone)
	if dense {
		a.record(s, held)
		return
	}
	found := surveyLog(t, p, held)
	a.record(s, found.live...)
	a.record(s.inferredIf(true), found.unsure...)
}

// uncommittedRead is records served under read_uncommitted whose fate has not been checked.
type uncommittedRead struct {
	suspicion
	stream *stream
}

func (m *model) takeUncommittedReads() []uncommittedRead {
	var reads []uncommittedRead
	advanced := m.advanced
	m.advanced = nil
	for _, s := range advanced {
		if s.advanced = false; slices.ContainsFunc(s.tenures, func(t *tenure) bool { return t.searching }) {
			m.markAdvanced(s) // until it is known whose it is
			continue
		}
		if s.uncommitted.empty() {
			continue
		}
		group, reader := "", memberOf(Reader, event.GroupMember{Client: s.client}, s.servedAt)
		if s.owner != nil {
			group, reader = s.group, *s.owner
		}
		read := uncommittedRead{newSuspicion(AbortedRead, ReadUncommitted, group, s.log.name, s.uncommitted, s.servedAt, reader), s}
		if s.abortedRead == nil {
			s.abortedRead = read.episode
		}
		read.episode, s.uncommitted.From = s.abortedRead, s.uncommitted.To
		reads = append(reads, read)
	}
	return reads
}

// checkUncommittedReads keeps those that reach into an open transaction for a later flush.
func (a *Audit) checkUncommittedReads(t *sched.Task, reads []uncommittedRead) {
	waiting := map[*stream]int{}
	for i, read := range a.openReads {
		waiting[read.stream] = i
	}
	all := a.openReads
	for _, read := range reads {
		if i, ok := waiting[read.stream]; ok {
			all[i].offsets.To = read.offsets.To
		} else {
			all = append(all, read)
		}
	}
	a.openReads = nil
	for _, read := range all {
		p := a.partition(event.Partition{Topic: read.Topic, Index: read.Partition})
		if p == nil {
			continue
		}
		bounds := p.Bounds()
		decided := read.offsets.within(span{bounds.Start, bounds.Stable})
		if !decided.empty() && !p.IsDense() {
			if transactions, _ := p.AbortedIn(decided.From, decided.To); len(transactions) > 0 {
				a.record(read.suspicion, surveyLog(t, p, decided).aborted...)
			}
		}
		if read.offsets.From = max(read.offsets.From, bounds.Stable); !read.offsets.empty() && len(a.openReads) < maxSuspicions {
			a.openReads = append(a.openReads, read)
		}
	}
}
