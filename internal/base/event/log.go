package event

// Written is a producer's batch that was acknowledged, or would have been but
// for acks=0 or a closed connection.
type Written struct {
	Client
	Partition
	FirstOffset, LastOffset int64
	ProducerID              int64 // -1 without idempotence
	// Duplicate marks a retry that was recognised and not stored again.
	Duplicate bool
	// Digests stand for the records if the topic is audited for duplicate writes.
	Digests []RecordDigest
}

// WriteInDoubt is a batch with digests that was answered with an error after it was appended.
// It may be committed all the same, and its producer will try again.
type WriteInDoubt struct {
	Partition
	ProducerID int64
	Digests    []RecordDigest
}

// RecordDigest stands for a record. Content is a hash of its key, value and headers.
type RecordDigest struct {
	Content   uint64
	Timestamp int64
}

// Fetching is a position that a Fetch has named, as the request arrives. A position
// past the log's end is left out.
type Fetching struct {
	Client
	Partition
	Offset, LogStart, LogEnd int64
}

// Referred is a Fetch that a leader has answered by naming a follower in the client's rack. It takes the place of Fetching.
// What the client then does at the follower is emitted by the leader too.
type Referred struct {
	Client
	Partition
	Offset int64
}

// Served is a run of records that was put in a Fetch response.
type Served struct {
	Client
	Partition
	// FetchOffset is the first offset that the client asked for. The first batch
	// may begin before it.
	FetchOffset, LastOffset int64
	ReadCommitted           bool
	// MayHoldTransactions is false only if none of the records is part of one.
	MayHoldTransactions bool `json:"-"`
}

// OutOfRange is a Fetch for an offset that the log does not hold.
type OutOfRange struct {
	Client
	Partition
	FetchOffset, LogStart int64
}

// OffsetListed is an answer to ListOffsets, by which consumers reset.
type OffsetListed struct {
	Client
	Partition
	// Timestamp is what was asked: a time, -1 for latest, -2 for earliest.
	Timestamp, Offset int64
}

// Trimmed is a move of a partition's first offset.
type Trimmed struct {
	Partition
	OldStart, NewStart int64
	// ByRetention is false for DeleteRecords.
	ByRetention bool
}

// Compacted is a pass of compaction over the offsets below UpTo.
type Compacted struct {
	Partition
	UpTo           int64
	RecordsRemoved int64
}

// TopicDeleted is the end of a topic, whose name another may take.
type TopicDeleted struct{ Topic string }

// FetchSessionClosed is a client's word that it will fetch no more over a connection.
type FetchSessionClosed struct{ Client }

// Disconnected is the end of a client's connection.
type Disconnected struct{ Client }

func (Written) Kind() string            { return "written" }
func (WriteInDoubt) Kind() string       { return "write-in-doubt" }
func (Fetching) Kind() string           { return "fetching" }
func (Referred) Kind() string           { return "referred" }
func (TopicDeleted) Kind() string       { return "topic-deleted" }
func (Served) Kind() string             { return "served" }
func (OutOfRange) Kind() string         { return "out-of-range" }
func (OffsetListed) Kind() string       { return "offset-listed" }
func (Trimmed) Kind() string            { return "trimmed" }
func (Compacted) Kind() string          { return "compacted" }
func (FetchSessionClosed) Kind() string { return "fetch-session-closed" }
func (Disconnected) Kind() string       { return "disconnected" }
