package history

import (
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// Observe is an event.Observer. It encodes nothing, and holds its locks briefly.
func (h *History) Observe(at time.Time, observed event.Event) {
	switch e := observed.(type) {
	case event.Written:
		action := Action{Kind: Written, ClientID: e.ID, Host: e.Host, ProducerID: e.ProducerID}
		if e.Duplicate {
			action.Kind = Retried
		}
		h.note(e.Partition, "", action, runAt(at, e.FirstOffset, e.LastOffset))
	case event.Delivered:
		h.observeDelivery(e)
	case event.Committed:
		h.ObserveCommit(at, e)
	case event.CommitDecided:
		h.observeDecidedCommit(at, e)
	case event.OffsetRemoved:
		action := Action{Kind: CommitRemoved, ProducerID: NoProducer, Cause: string(e.Reason)}
		if e.Reason != event.RemovedWithTopic {
			h.note(e.Partition, e.Group, action, runAt(at, 0, e.Offset-1))
		}
	case event.TransactionDecided:
		h.observeDecision(at, e)
	case event.Trimmed:
		action := Action{Kind: Removed, ProducerID: NoProducer, Cause: ByDeleteRecords}
		if e.ByRetention {
			action.Cause = ByRetention
		}
		h.note(e.Partition, "", action, runAt(at, e.OldStart, e.NewStart-1))
	case event.Compacted:
		if e.RecordsRemoved > 0 {
			h.note(e.Partition, "", Action{Kind: Removed, ProducerID: NoProducer, Cause: ByCompaction}, runAt(at, 0, e.UpTo-1))
		}
	case event.TopicDeleted:
		h.deletions.add(e.Topic, at)
	default:
		h.observeShare(at, e)
	}
}

func (h *History) observeShare(at time.Time, e event.Event) {
	note := func(of event.SharePartition, offsets event.ShareRange, action Action) {
		action.ProducerID = NoProducer
		action.Attempt = offsets.DeliveryCount
		h.note(of.Partition, of.Group, action, runAt(at, offsets.FirstOffset, offsets.LastOffset))
	}
	switch e := e.(type) {
	case event.ShareAcquired:
		for _, offsets := range e.Ranges {
			note(e.SharePartition, offsets, Action{Kind: Acquired, ClientID: e.ID, Host: e.Host, MemberID: e.MemberID})
		}
	case event.ShareChanged:
		note(e.SharePartition, e.ShareRange, Action{Kind: StateChanged, MemberID: e.MemberID, Cause: string(e.Cause), State: e.State})
	case event.DeadLettered:
		note(e.SharePartition, e.ShareRange, Action{Kind: DeadLettered, LetterTopic: e.Target.Topic, LetterPartition: e.Target.Index})
	case event.ShareStarted:
		note(e.SharePartition, event.ShareRange{LastOffset: e.Offset - 1}, Action{Kind: StartedAfter})
	case event.ShareReset:
		h.noteMove(at, e.Partition, e.Group, Action{Kind: StartedAfter, ProducerID: NoProducer}, e.Previous, e.Offset)
	}
}

// observeDelivery drops a delivery from a deleted topic, which may be reported after another has taken the name.
func (h *History) observeDelivery(e event.Delivered) {
	if e.FirstAt.Before(h.deletions.last(e.Topic)) {
		return
	}
	action := Action{Kind: Served, ClientID: e.ID, Host: e.Host, MemberID: e.MemberID, ProducerID: NoProducer, Inferred: e.Inferred}
	h.note(e.Partition, e.Group, action, run{e.FirstOffset, e.LastOffset, e.FirstAt.UnixMilli(), e.LastAt.UnixMilli()})
}

// ObserveCommit is Observe for a commit. It may be told late, so one in a topic that has since been deleted is dropped.
func (h *History) ObserveCommit(at time.Time, e event.Committed) {
	if at.Before(h.deletions.last(e.Topic)) {
		return
	}
	action := Action{Kind: Committed, ClientID: e.ID, Host: e.Host, MemberID: e.MemberID, ProducerID: e.ProducerID}
	if e.ProducerID != NoProducer {
		action.Kind = CommitPending
		h.note(e.Partition, e.Group, action, runAt(at, max(e.Previous, 0), e.Offset-1))
		return
	}
	if e.Host == "" { // no client sent it: it comes of weir.initial.offset
		action.Kind = StartedAfter
	}
	h.noteMove(at, e.Partition, e.Group, action, e.Previous, e.Offset)
}

func (h *History) observeDecidedCommit(at time.Time, e event.CommitDecided) {
	switch {
	case e.Aborted:
		h.note(e.Partition, e.Group, Action{Kind: CommitAborted, ProducerID: e.ProducerID}, runAt(at, max(e.Previous, 0), e.Offset-1))
	case !e.Superseded:
		h.noteMove(at, e.Partition, e.Group, Action{Kind: Committed, ProducerID: e.ProducerID}, e.Previous, e.Offset)
	}
}

// observeDecision keeps the producer's epoch in place of offsets, which a coordinator does not know.
func (h *History) observeDecision(at time.Time, e event.TransactionDecided) {
	action := Action{Kind: TransactionAborted, ProducerID: e.ProducerID, TransactionalID: e.TransactionalID, Cause: string(e.By)}
	if e.Commit {
		action.Kind = TransactionCommitted
	}
	for _, partition := range e.Partitions {
		h.note(partition, "", action, runAt(at, int64(e.Epoch), int64(e.Epoch)))
	}
}

// noteMove notes the offsets that a group's position crossed. A previous position of -1 is none.
func (h *History) noteMove(at time.Time, partition event.Partition, group string, forward Action, previous, position int64) {
	if position >= previous {
		h.note(partition, group, forward, runAt(at, max(previous, 0), position-1))
		return
	}
	backward := forward
	backward.Kind = MovedBack
	h.note(partition, group, backward, runAt(at, max(position, 0), previous-1))
}

func (h *History) note(partition event.Partition, group string, action Action, offsets run) {
	if offsets.last < offsets.first {
		return
	}
	if topicID, exists := h.env.TopicID(partition.Topic); exists {
		h.pending.add(&seriesKey{topicID: topicID, partition: partition.Index, group: group, Action: action}, offsets)
	}
}

// deletionsKept is how many of the latest deletions of topics are remembered, at least.
const deletionsKept = 4096

// deletions remembers when topics were last deleted.
type deletions struct {
	mu            sched.Mutex
	recent, older map[string]time.Time
}

func (d *deletions) add(topic string, at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.recent == nil || len(d.recent) == deletionsKept {
		d.older = d.recent
		d.recent = map[string]time.Time{}
	}
	d.recent[topic] = at
}

// last is the zero time for a topic that was not deleted.
func (d *deletions) last(topic string) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if at, ok := d.recent[topic]; ok {
		return at
	}
	return d.older[topic]
}
