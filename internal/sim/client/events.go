package client

import "time"

// Requested is any request leaving a client, other than a connection's handshake.
type Requested struct {
	Actor string
	API   string // as kmsg names it, such as "Produce"
}

// Sent is an attempt to write one batch.
type Sent struct {
	Actor string
	Partition
	Messages []Message
	// Attempt counts from 1.
	Attempt int
	// ProducerID, Epoch and Sequence are -1 without idempotence.
	ProducerID int64
	Epoch      int16
	Sequence   int32
}

// Acked is a batch's success. FirstOffset is -1 under acks=0.
type Acked struct {
	Actor string
	Partition
	Messages    []Message
	FirstOffset int64
}

// SendFailed is a failed attempt, or with Final a batch given up.
type SendFailed struct {
	Actor string
	Partition
	Messages []Message
	Err      error
	Final    bool
}

// TransactionStep is one of a transactional producer's calls.
type TransactionStep string

// The steps of a transaction. Sending offsets is a Committed event.
const (
	StepInit   TransactionStep = "init"
	StepBegin  TransactionStep = "begin"
	StepCommit TransactionStep = "commit"
	StepAbort  TransactionStep = "abort"
)

// Transacted is the return of such a call.
type Transacted struct {
	Actor           string
	TransactionalID string
	Step            TransactionStep
	ProducerID      int64
	Epoch           int16
	Err             error
}

// Fetched is records that reached a consumer's buffer; it may never return them.
type Fetched struct {
	Actor, Group string
	Partition
	FirstOffset, LastOffset int64
}

// Polled is the return of a Poll, even an empty one.
type Polled struct {
	Actor, Group string
	Records      []Record
}

// PositionCause says why a consumer's position jumped.
type PositionCause string

// The causes of a Positioned event.
const (
	FromCommit     PositionCause = "committed"
	FromNoCommit   PositionCause = "no-commit"    // auto.offset.reset applied
	FromOutOfRange PositionCause = "out-of-range" // auto.offset.reset applied
	FromTruncation PositionCause = "truncation"   // a new leader lacks what the consumer has fetched
	FromSeek       PositionCause = "seek"
)

// Positioned is a position set otherwise than by returning records.
type Positioned struct {
	Actor, Group string
	Offset
	Cause PositionCause
}

// CommitCause says what made a consumer commit.
type CommitCause string

// The causes of a Committed event.
const (
	ByInterval    CommitCause = "interval"
	ByRebalance   CommitCause = "rebalance"
	ByClose       CommitCause = "close"
	ByApplication CommitCause = "manual"
	ByTransaction CommitCause = "transaction" // pending until the transaction ends
)

// Committed is the outcome of a commit.
type Committed struct {
	Actor, Group string
	Offsets      []Offset
	Cause        CommitCause
	AskedAt      time.Time
	Err          error
}

// Joining is the start of an attempt to join or rejoin a group.
type Joining struct {
	Actor, Group string
	Reason       string
}

// Change is what a rebalance did to some of a member's partitions.
type Change string

// The changes bear the names of the Java listener's methods.
const (
	Assigned Change = "assigned"
	Revoked  Change = "revoked"
	Lost     Change = "lost"
)

// Rebalanced is a change in what a member owns.
type Rebalanced struct {
	Actor, Group string
	MemberID     string
	Change       Change
	Partitions   []Partition
	// Owned is all that it has afterwards.
	Owned []Partition
}

// Left is a member giving up its membership.
type Left struct {
	Actor, Group string
	// TooSlow is true if max.poll.interval.ms passed, and false if it was asked to.
	TooSlow bool
}

// Acquired is records locked for a share consumer, at some time since AskedAt.
type Acquired struct {
	Actor, Group string
	Partition
	FirstOffset, LastOffset int64
	DeliveryCount           int
	AskedAt                 time.Time
	LockDuration            time.Duration
	// Session counts the share sessions that the consumer has opened.
	Session int
}

// Acknowledging is a share consumer's acknowledgements for one partition, as they
// are sent.
type Acknowledging struct {
	Actor, Group string
	Partition
	Acks    []Ack
	Session int
}

// Acknowledged is the outcome of a share consumer's acknowledgements for one
// partition. They took effect, if at all, at some time since AskedAt.
type Acknowledged struct {
	Actor, Group string
	Partition
	Acks    []Ack
	Session int
	AskedAt time.Time
	Err     error
}

func (Requested) Kind() string     { return "request" }
func (Sent) Kind() string          { return "send" }
func (Acked) Kind() string         { return "ack" }
func (SendFailed) Kind() string    { return "send-failed" }
func (Transacted) Kind() string    { return "transaction" }
func (Fetched) Kind() string       { return "fetch" }
func (Polled) Kind() string        { return "poll" }
func (Positioned) Kind() string    { return "position" }
func (Committed) Kind() string     { return "commit" }
func (Joining) Kind() string       { return "join" }
func (Rebalanced) Kind() string    { return "rebalance" }
func (Left) Kind() string          { return "leave" }
func (Acquired) Kind() string      { return "acquire" }
func (Acknowledging) Kind() string { return "acknowledge" }
func (Acknowledged) Kind() string  { return "acknowledged" }
