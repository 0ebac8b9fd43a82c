package event

import (
	"strings"
	"time"
)

// GroupMember names a member of a group. Client.Connection is 0 in an event that
// no request of the member's own caused. MemberID is empty for a client that
// commits or fetches offsets from outside the group.
type GroupMember struct {
	Client
	Group      string `json:"Group"`
	MemberID   string `json:"MemberID"`
	InstanceID string `json:"InstanceID"` // empty unless the member is static
}

// GroupProtocol is how a member talks to its coordinator.
type GroupProtocol string

// The protocols bear the names of Kafka's group types.
const (
	ClassicProtocol  GroupProtocol = "classic"
	ConsumerProtocol GroupProtocol = "consumer"
	ShareProtocol    GroupProtocol = "share"
)

// JoinRequested is an accepted request to join or rejoin. It is a group's first
// event, and may come twice before a classic member is admitted.
type JoinRequested struct {
	GroupMember
	Protocol GroupProtocol `json:"Protocol"`
	// Topics is the subscription, as far as the request names it.
	Topics []string `json:"Topics"`
	// Ends is set by a proxy, which knows only later that the request was accepted. It has the end of each partition at the request.
	Ends map[string][]int64 `json:"-"`
}

// MemberJoined is a new member's admission. It owns nothing until Assigned.
type MemberJoined struct {
	GroupMember
	Protocol GroupProtocol
}

// LeaveReason says why a member is no longer in its group.
type LeaveReason string

const (
	// LeftOnRequest is the member's own orderly departure.
	LeftOnRequest LeaveReason = "left"
	// LeftPollTimeout is a departure whose stated reason is that the application did not poll in time.
	LeftPollTimeout LeaveReason = "poll-timeout"
	// LeftForNow is a static member's departure; its partitions are kept for it.
	LeftForNow LeaveReason = "left-for-now"
	// LeftEvicted is a removal by an administrator or a fault.
	LeftEvicted LeaveReason = "evicted"
	// LeftSessionExpired means that its heartbeats stopped: it is presumed dead.
	LeftSessionExpired LeaveReason = "session-expired"
	// LeftRebalanceExpired means that it did not rejoin, sync or give up partitions in time.
	LeftRebalanceExpired LeaveReason = "rebalance-expired"
	// LeftReplaced means that a new process took over its instance id.
	LeftReplaced LeaveReason = "replaced"
	// LeftGroupFull means that the group had no room for it when it rejoined.
	LeftGroupFull LeaveReason = "group-full"
)

// LeaveReasons lists every LeaveReason.
var LeaveReasons = []LeaveReason{LeftOnRequest, LeftForNow, LeftEvicted, LeftSessionExpired, LeftRebalanceExpired, LeftReplaced, LeftGroupFull}

// MemberLeft is the end of a membership, and of all that the member owned.
type MemberLeft struct {
	GroupMember
	Reason LeaveReason `json:"Reason"`
	// PollInterval is the member's rebalance timeout, which clients set to max.poll.interval.ms.
	// It is set only if the member left by itself and did not say why.
	PollInterval time.Duration `json:"PollInterval,omitempty"`
}

// Leaving is a member's departure at its own request. It may have stated no reason.
func Leaving(who GroupMember, statedReason string, pollInterval time.Duration) MemberLeft {
	left := MemberLeft{GroupMember: who, Reason: LeftOnRequest}
	switch {
	case statedReason == "":
		left.PollInterval = pollInterval
	case strings.Contains(statedReason, "poll timeout"): // the Java client's words
		left.Reason = LeftPollTimeout
	}
	return left
}

// RebalanceStarted is the start of a classic group's join phase, or a rise in
// another group's epoch. One rebalance may start again before it completes.
type RebalanceStarted struct {
	Group string
	// Generation is the generation or epoch that the group is moving to.
	Generation int32
	Reason     string
}

// RebalanceCompleted is a group becoming stable, or empty.
type RebalanceCompleted struct {
	Group      string
	Generation int32
	Members    int
}

// Assigned is all that a member has been told that it owns, and replaces its
// earlier Assigned. Classic members of other protocol types than "consumer"
// have none.
type Assigned struct {
	GroupMember
	Generation int32       `json:"Generation"`
	Partitions []Partition `json:"Partitions"`
	// Revoking is what a KIP-848 member must give up, and may still be reading.
	Revoking []Partition `json:"Revoking"`
	// Restored marks an assignment read from the log as the coordinator loaded.
	Restored bool `json:"Restored"`
	// Shared marks a share group, in which a partition has no one owner.
	Shared bool `json:"Shared"`
}

// Committed is an offset stored for a group. One that weir.initial.offset stored comes
// just before Assigned, and names only the group: no member, client or host.
type Committed struct {
	GroupMember
	Partition
	Generation int32 `json:"Generation"`
	// Previous is the offset that was in force, or -1.
	Offset   int64 `json:"Offset"`
	Previous int64 `json:"Previous"`
	// ProducerID is -1 for a plain commit. Otherwise the offset is pending until CommitDecided.
	ProducerID int64 `json:"ProducerID"`
}

// CommitDecided is the end of the transaction that held a pending offset.
type CommitDecided struct {
	Group string `json:"Group"`
	Partition
	// Previous is the offset that was in force, or -1.
	Offset     int64 `json:"Offset"`
	Previous   int64 `json:"Previous"`
	ProducerID int64 `json:"ProducerID"`
	Aborted    bool  `json:"Aborted"`
	// Superseded marks a committed offset that lost to one written after it.
	Superseded bool `json:"Superseded"`
}

// CommitRefused is an offset that the group did not accept from this client.
type CommitRefused struct {
	GroupMember
	Partition
	Offset    int64 `json:"Offset"`
	ErrorCode int16 `json:"ErrorCode"`
}

// OffsetFetched is an answer to OffsetFetch. Offset is -1 if there is no commit,
// which makes a consumer apply auto.offset.reset. Only KIP-848 members give their id.
type OffsetFetched struct {
	GroupMember
	Partition
	Offset int64 `json:"Offset"`
	// All marks a request for all of a group's offsets, which tools send and consumers do not.
	All bool `json:"All"`
}

// RemovalReason says why an offset or a group is gone.
type RemovalReason string

// The reasons for a removal.
const (
	RemovedExpired   RemovalReason = "expired"
	RemovedOnRequest RemovalReason = "deleted"
	RemovedWithGroup RemovalReason = "group-deleted"
	RemovedWithTopic RemovalReason = "topic-deleted"
)

// OffsetRemoved is the end of a committed offset, and of any that was pending for
// the same partition. Offset is -1 if there were only pending ones.
type OffsetRemoved struct {
	Group string `json:"Group"`
	Partition
	Offset int64         `json:"Offset"`
	Reason RemovalReason `json:"Reason"`
}

// GroupRemoved is the end of an empty group. Its offsets were removed just before.
type GroupRemoved struct {
	Group  string
	Reason RemovalReason
}

// GroupConverted is a group's move between the classic and consumer protocols.
// Members, assignments and offsets carry over.
type GroupConverted struct {
	Group string
	To    GroupProtocol
}

func (JoinRequested) Kind() string      { return "join-requested" }
func (MemberJoined) Kind() string       { return "member-joined" }
func (MemberLeft) Kind() string         { return "member-left" }
func (RebalanceStarted) Kind() string   { return "rebalance-started" }
func (RebalanceCompleted) Kind() string { return "rebalance-completed" }
func (Assigned) Kind() string           { return "assigned" }
func (Committed) Kind() string          { return "committed" }
func (CommitDecided) Kind() string      { return "commit-decided" }
func (CommitRefused) Kind() string      { return "commit-refused" }
func (OffsetFetched) Kind() string      { return "offset-fetched" }
func (OffsetRemoved) Kind() string      { return "offset-removed" }
func (GroupRemoved) Kind() string       { return "group-removed" }
func (GroupConverted) Kind() string     { return "group-converted" }
