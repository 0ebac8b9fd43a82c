// Package history remembers what happened to ranges of offsets: who wrote them, whom they were
// served to, which commit passed them, and what removed them. It is folded from events, and answers
// `weir trace`. It reads no partition, so whatever can report the events can keep a history.
//
// The files follow an event: observe turns it into a range, pending holds that for about a second,
// history stores it as format says, query finds it again, and report joins the nodes' answers.
// search looks for a key among batches.
package history

import "time"

// Kind is what happened to a range of offsets. Its text is stored, so it may never change.
type Kind string

// What happens to the records themselves.
const (
	Written Kind = "written"
	// Retried is a write that came again, and was not stored again.
	Retried              Kind = "retried"
	TransactionCommitted Kind = "transaction-committed"
	TransactionAborted   Kind = "transaction-aborted"
	// Removed has one of the causes below.
	Removed Kind = "removed"
)

// What a consumer group, or a reader without a group, does with them.
const (
	Served Kind = "served"
	// Committed covers the offsets from the previous commit up to the new one, which is LastOffset + 1.
	Committed Kind = "committed"
	// CommitPending and CommitAborted are the same for a commit in a transaction.
	CommitPending Kind = "commit-pending"
	CommitAborted Kind = "commit-aborted"
	// MovedBack covers the offsets from the group's new position, which is FirstOffset, up to its previous one.
	MovedBack     Kind = "moved-back"
	CommitRemoved Kind = "commit-removed"
	// StartedAfter covers the offsets below a position that the broker or an administrator gave the group.
	StartedAfter Kind = "started-after"
)

// What a share group does with them.
const (
	Acquired     Kind = "acquired"
	StateChanged Kind = "state-changed"
	DeadLettered Kind = "dead-lettered"
)

// Kinds lists every kind, in the order in which they happen to one record within a millisecond.
var Kinds = []Kind{
	Written, Retried, TransactionCommitted, TransactionAborted,
	StartedAfter, Served, CommitPending, CommitAborted, Committed, MovedBack, CommitRemoved,
	Acquired, StateChanged, DeadLettered, Removed,
}

// The causes of a removal.
const (
	ByRetention     = "retention"
	ByDeleteRecords = "delete-records"
	// ByCompaction covers all that a pass looked at. Only the log can tell whether a record survived it.
	ByCompaction = "compaction"
)

// NoProducer is the ProducerID of an action that no idempotent producer took.
const NoProducer = -1

// Action is what was done and by whom, without the offsets and the time. A field that does not
// apply to its kind is empty.
type Action struct {
	Kind            Kind   `json:"Kind"`
	ClientID        string `json:"ClientID"`
	Host            string `json:"Host"`
	MemberID        string `json:"MemberID"`
	ProducerID      int64  `json:"ProducerID"`
	TransactionalID string `json:"TransactionalID"`
	// Cause is one of the causes of a removal, or an event.Decider, event.ShareCause or event.RemovalReason.
	Cause string `json:"Cause"`
	// State and Attempt are a share record's new state and its delivery count.
	State   string `json:"State"`
	Attempt int16  `json:"Attempt"`
	// LetterTopic and LetterPartition are where a dead letter went.
	LetterTopic     string `json:"LetterTopic"`
	LetterPartition int32  `json:"LetterPartition"`
	// Inferred is set if another client with the same id and address may have been the reader.
	Inferred bool `json:"Inferred"`
}

// Step is an action on a range of offsets. It reached each of them between At and Until.
type Step struct {
	Action
	FirstOffset int64     `json:"FirstOffset"`
	LastOffset  int64     `json:"LastOffset"`
	At          time.Time `json:"At"`
	Until       time.Time `json:"Until"`
	// OmittedBefore counts the steps of the same group that were left out just before this one.
	OmittedBefore int `json:"OmittedBefore"`
}

// Gap is a time for which the history may lack steps.
type Gap struct {
	From  time.Time `json:"From"`
	Until time.Time `json:"Until"`
	Cause GapCause  `json:"Cause"`
}

// GapCause says why steps may be missing. Its text is stored.
type GapCause string

// The causes of a gap.
const (
	// Interrupted is a node that crashed, or ran with its audit off.
	Interrupted GapCause = "interrupted"
	// Overloaded is events that came faster than they could be stored.
	Overloaded GapCause = "overloaded"
	Unwritable GapCause = "unwritable"
	Unreadable GapCause = "unreadable"
)

// widen makes the gap reach from from to until too. The zero gap reaches nowhere.
func (g *Gap) widen(from, until time.Time) {
	if g.From.IsZero() || from.Before(g.From) {
		g.From = from
	}
	if until.After(g.Until) {
		g.Until = until
	}
}

func timeOf(millis int64) time.Time { return time.UnixMilli(millis).UTC() }
