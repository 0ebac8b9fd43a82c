package event

import "time"

// SharePartition is one partition as one share group reads it.
type SharePartition struct {
	Group string `json:"Group"`
	Partition
}

// ShareRange is consecutive offsets that have been delivered equally often. It may
// include transaction markers and offsets that compaction emptied.
type ShareRange struct {
	FirstOffset, LastOffset int64
	DeliveryCount           int16
}

// ShareStarted is a group's first position in a partition, once it is stored.
type ShareStarted struct {
	SharePartition
	Offset int64 `json:"Offset"`
	// Policy is the value of share.auto.offset.reset that chose it.
	Policy string `json:"Policy"`
	// MayBeLower is set by a proxy that may have missed the first acquisition.
	MayBeLower bool `json:"-"`
}

// ShareAcquired is records locked for a member and put in its ShareFetch response.
type ShareAcquired struct {
	Client
	SharePartition
	MemberID    string
	Ranges      []ShareRange
	LockedUntil time.Time
}

// ShareCause says why records changed state.
type ShareCause string

// What members do.
const (
	ShareAccepted ShareCause = "accepted"
	ShareReleased ShareCause = "released"
	ShareRejected ShareCause = "rejected"
	ShareRenewed  ShareCause = "renewed"
	// ShareGap is a member's word that the offsets hold no record.
	ShareGap ShareCause = "gap"
)

// What happens without an acknowledgement.
const (
	ShareLockExpired   ShareCause = "lock-expired"
	ShareSessionClosed ShareCause = "session-closed"
	// ShareLimitLowered archives records that are already at a new delivery limit.
	ShareLimitLowered ShareCause = "limit-lowered"
	// ShareAborted archives an aborted transaction under read_committed.
	ShareAborted   ShareCause = "aborted"
	ShareCompacted ShareCause = "compacted"
	// ShareTrimmed archives unfinished records that retention or DeleteRecords removed.
	ShareTrimmed ShareCause = "trimmed"
	// ShareLetterDone archives records that were waiting for their dead letters.
	ShareLetterDone ShareCause = "letter-done"
)

// ShareCauses lists every ShareCause.
var ShareCauses = []ShareCause{
	ShareAccepted, ShareReleased, ShareRejected, ShareRenewed, ShareGap,
	ShareLockExpired, ShareSessionClosed, ShareLimitLowered, ShareAborted, ShareCompacted, ShareTrimmed, ShareLetterDone,
}

// ShareChanged is any change of state but an acquisition. It is told as it happens,
// in order with ShareAcquired, and a crash may undo it if it was not yet answered.
type ShareChanged struct {
	SharePartition
	ShareRange
	// MemberID is the member that held the records, if any did.
	MemberID string
	Cause    ShareCause
	// State is the new one: available, acquired, acknowledged, archiving or archived.
	State string
	// Inferred is set by a proxy that cannot be sure of the cause.
	Inferred bool
	// NextMemberID is set by a proxy that has already told of the records' next delivery. It went to that member.
	NextMemberID string
}

// ShareArchived is records that the group gave up on, once that is stored. The cause
// is ShareRejected, ShareTrimmed, or whatever ended the last allowed delivery.
type ShareArchived struct {
	SharePartition
	ShareRange
	MemberID string
	Cause    ShareCause
	// Inferred is set by a proxy that has only seen the group's start offset pass them.
	Inferred bool
}

// DeadLettered is records whose dead letters are committed. A crash may repeat it.
type DeadLettered struct {
	SharePartition
	ShareRange
	Target Partition
}

// ShareReset is a start offset set by an administrator. Previous is -1 if there was none.
type ShareReset struct {
	SharePartition
	Offset   int64 `json:"Offset"`
	Previous int64 `json:"Previous"`
}

// ShareRemoved is the end of all that a group knew of a partition. The topic's name
// is empty if the topic was deleted.
type ShareRemoved struct {
	SharePartition
	Reason RemovalReason `json:"Reason"`
}

func (ShareStarted) Kind() string  { return "share-started" }
func (ShareAcquired) Kind() string { return "share-acquired" }
func (ShareChanged) Kind() string  { return "share-changed" }
func (ShareArchived) Kind() string { return "share-archived" }
func (DeadLettered) Kind() string  { return "dead-lettered" }
func (ShareReset) Kind() string    { return "share-reset" }
func (ShareRemoved) Kind() string  { return "share-removed" }
