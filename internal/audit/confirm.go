package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// logAt returns nil if the topic has been deleted, or this node does not hold the partition.
func (a *Audit) logAt(key logKey) Log {
	if a.env.Logs.TopicID(key.Topic) != key.topicID {
		return nil
	}
	return a.env.Logs.Log(key.Partition)
}

func (a *Audit) logOf(f *Finding) Log { return a.logAt(logKey{partitionOf(f), f.TopicID}) }

// checkAgainstLog visits the parts of a suspicion that concern real records.
func (a *Audit) checkAgainstLog(t *sched.Task, s suspicion, visit func(suspicion, ...Span)) {
	if s.Kind == unseen && s.Cause != Interrupted && (s.Cause != Bypassed || s.Topic == "") {
		visit(s, s.offsets)
		return
	}
	log := a.logOf(&s.Finding)
	if log == nil {
		visit(s.inferredIf(true), s.offsets)
		return
	}
	bounds := log.Bounds()
	isDense := log.IsDense()
	removed := s.inferredIf(!isDense)
	if s.Kind == Skipped {
		removed.Cause = Retention
	}
	visit(removed, s.offsets.Within(Span{0, bounds.Start}))

	held := s.offsets.Within(Span{bounds.Start, bounds.End})
	if isDense {
		visit(s, held)
		return
	}
	found := log.Survey(t, held)
	visit(s, found.Live...)
	visit(s.inferredIf(true), found.Unsure...)
}

// catchUpWithNodes gets all that other nodes have seen so far, or learns that it cannot.
func (a *Audit) catchUpWithNodes(t *sched.Task) {
	if a.env.Cluster == nil {
		return
	}
	behind := a.env.Cluster.CatchUp(t)
	a.lockModel()
	defer a.mu.Unlock()
	for _, node := range behind {
		a.model.loseTouchWith(node)
	}
}

// discountIfCutOff weakens the suspicions that may rest on missed events.
//
// A node learns only afterwards that it was cut off or frozen. So before it believes what it has
// worked out about a group, it has every coordinator's events catch up, and has a majority confirm
// that it still leads the partition. If either shows a gap, a skip becomes a blind spot and a
// redelivery is only inferred.
func (a *Audit) discountIfCutOff(t *sched.Task, suspicions []suspicion) {
	if a.env.Cluster == nil || !slices.ContainsFunc(suspicions, func(s suspicion) bool { return s.progress != nil }) {
		return
	}
	a.catchUpWithNodes(t)
	isCutOff := make([]bool, len(suspicions))
	a.lockModel()
	for i, s := range suspicions {
		isCutOff[i] = s.progress != nil && s.progress.gaps != s.gaps
	}
	a.mu.Unlock()

	isLed := map[event.Partition]bool{}
	for i, s := range suspicions {
		if s.progress == nil {
			continue
		}
		name := event.Partition{Topic: s.Topic, Index: s.Partition}
		if _, asked := isLed[name]; !asked {
			log := a.logOf(&s.Finding)
			isLed[name] = log != nil && log.IsStillLed(t)
		}
		switch {
		case !isCutOff[i] && isLed[name]:
		case s.Kind == Skipped:
			suspicions[i] = s.asBlindSpot(Interrupted)
		default:
			suspicions[i] = s.inferredIf(true)
		}
	}
}

// lateAnswerTime is how long after a fetch a proxy may see the answer to a commit that was sent before it.
const lateAnswerTime = 2 * time.Second

// confirmRewinds gives the fetches from below the commit their final cause. In a cluster, the audit
// must have caught up with the other nodes. A proxy has nobody to ask, so it waits.
func (a *Audit) confirmRewinds(t *sched.Task, suspicions []suspicion) {
	var lastAt time.Time
	for _, s := range suspicions {
		if s.rewind != nil {
			lastAt = later(lastAt, s.At)
		}
	}
	if lastAt.IsZero() {
		return
	}
	wait := lastAt.Add(lateAnswerTime).Sub(t.Now())
	if a.env.IsInProxy && wait > 0 {
		_ = t.Sleep(wait) // a proxy that is stopping sees no more answers
	}
	a.lockModel()
	defer a.mu.Unlock()
	for i, s := range suspicions {
		if s.rewind != nil && s.Kind == Redelivered {
			s.rewind.isConfirmed = true
			suspicions[i].Cause = s.rewind.cause
			suspicions[i].Expected = s.rewind.expected()
		}
	}
}
