package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// Kind is what happened to the records of a finding.
type Kind string

// The kinds. docs/audit.md defines each.
const (
	Skipped        Kind = "skipped"
	Redelivered    Kind = "redelivered"
	AtRisk         Kind = "at-risk"
	AbortedRead    Kind = "aborted-read"
	Archived       Kind = "archived"
	DuplicateWrite Kind = "duplicate-write"
)

// unseen is the kind under which blind spots are kept and relayed. No report shows it.
const unseen Kind = "unseen"

// Kinds lists every kind.
var Kinds = []Kind{Skipped, Redelivered, AtRisk, AbortedRead, Archived, DuplicateWrite}

// ParseKind finds a kind by its name, in any letter case.
func ParseKind(name string) (Kind, error) {
	kind := Kind(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(Kinds, kind) {
		return "", fmt.Errorf("%q is no kind of finding; the kinds are %v", name, Kinds)
	}
	return kind, nil
}

// Cause is why it happened.
type Cause string

// The causes. Wordings says which belong to each kind.
const (
	ResetToLatest        Cause = "reset-to-latest"
	FirstJoin            Cause = "first-join"
	PartitionAdded       Cause = "partition-added"
	Retention            Cause = "retention"
	OffsetsExpired       Cause = "offsets-expired"
	OffsetsDeleted       Cause = "offsets-deleted"
	CommitPastServed     Cause = "commit-past-served"
	Seek                 Cause = "seek"
	AbortedWithoutRewind Cause = "aborted-without-rewind"
	Takeover             Cause = "takeover"
	Eviction             Cause = "eviction"
	RefusedCommit        Cause = "refused-commit"
	Handover             Cause = "handover"
	Refetch              Cause = "refetch"
	Rewind               Cause = "rewind"
	AbortedTransaction   Cause = "aborted-transaction"
	LockExpired          Cause = "lock-expired"
	NoCommit             Cause = "no-commit"
	BackwardCommit       Cause = "backward-commit"
	ReadUncommitted      Cause = "read-uncommitted"
	Rejected             Cause = "rejected"
	DeliveryLimit        Cause = "delivery-limit"
	NoIdempotence        Cause = "no-idempotence"
	NewProducerID        Cause = "new-producer-id"
)

// The causes of blind spots.
const (
	AmbiguousReader Cause = "ambiguous-reader"
	Interrupted     Cause = "interrupted"
	WritesUnseen    Cause = "writes-unseen"
	Forgotten       Cause = "forgotten"
	NodeDown        Cause = "node-down"
	SwitchedOff     Cause = "switched-off"
	Dropped         Cause = "dropped"
)

// The causes of blind spots that only a proxy has.
const (
	Bypassed        = Cause(event.Bypassed)
	CannotAsk       = Cause(event.CannotAsk)
	UnknownProtocol = Cause(event.UnknownProtocol)
	TooManyMembers  = Cause(event.TooMany)
)

// These interruptions concern only aborted reads. A report calls them Interrupted.
const (
	deletedUnchecked Cause = "deleted-unchecked"
	unreadable       Cause = "unreadable"
)

// Certainty says whether the broker saw what a finding states, or deduced it.
type Certainty string

// The degrees of certainty.
const (
	Certain  Certainty = "certain"
	Inferred Certainty = "inferred"
)

// Finding is one thing that happened to a run of offsets. It is stored and served as JSON.
type Finding struct {
	// ID rises with each finding of a node, and is unique in a cluster. It is 0 for a present state,
	// which goes when it is mended.
	ID    int64 `json:"id"`
	Kind  Kind  `json:"kind"`
	Cause Cause `json:"cause"`
	// Group is empty for a producer, and for a reader whose group is not known.
	Group       string `json:"group"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	FirstOffset int64  `json:"first_offset"`
	LastOffset  int64  `json:"last_offset"`
	// Records is less than the span of offsets if some of them are not concerned.
	Records   int64     `json:"records"`
	Certainty Certainty `json:"certainty"`
	// Expected marks a redelivery that a correct application causes.
	Expected    bool      `json:"expected"`
	Members     []Member  `json:"members"`
	At          time.Time `json:"at"`
	Explanation string    `json:"explanation"`
	Fix         string    `json:"fix"`
	// Attempts is set for a redelivery if that many owners in a row have started at the same record.
	Attempts int `json:"attempts,omitempty"`
	// TopicDeleted is set in a report if the topic is gone, even if another has taken its name.
	TopicID      string `json:"topic_id,omitempty"`
	TopicDeleted bool   `json:"topic_deleted,omitempty"`
	// Mark is the last one that was set before it was found.
	Mark int64 `json:"mark,omitempty"`
}

// Role is a client's part in a finding.
type Role string

// The roles.
const (
	PreviousOwner Role = "previous-owner"
	Owner         Role = "owner"
	Committer     Role = "committer"
	Reader        Role = "reader"
	Producer      Role = "producer"
)

// Member is a client that had a part in a finding.
type Member struct {
	Role Role `json:"role"`
	// MemberID is empty for a client outside the group.
	MemberID string `json:"member_id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
	// At is when an owner was given the partition, when a previous owner lost it,
	// and otherwise when the client acted.
	At time.Time `json:"at"`
}

func memberOf(role Role, who event.GroupMember, at time.Time) Member {
	return Member{Role: role, MemberID: who.MemberID, ClientID: who.ID, Host: who.Host, At: at.UTC()}
}

// String names the client and its part, for people.
func (m Member) String() string {
	text := fmt.Sprintf("%s: client %q at %s", m.Role, m.ClientID, strings.TrimPrefix(m.Host, "/"))
	if m.MemberID != "" {
		text += ", member " + m.MemberID
	}
	return text
}

func partitionOf(f *Finding) event.Partition {
	return event.Partition{Topic: f.Topic, Index: f.Partition}
}
