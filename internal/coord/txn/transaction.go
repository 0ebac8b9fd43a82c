// Package txn is the transaction coordinator: the state of each transactional id,
// kept in __transaction_state, and the tasks that write markers.
//
// An id goes round one cycle, and each step is one record that holds its whole state:
//
//	Empty or Complete → Ongoing → PrepareCommit or PrepareAbort → Complete
//
// The Prepare record is the decision. Once it is committed the producer is answered,
// and a task writes a marker to every partition, for as long as that takes and again
// after a restart or a failover, and then the Complete record.
package txn

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
)

// State is where a transactional id is in its cycle. Its numbers and names are Kafka's.
type State = kmsg.TransactionState

// The states that are ever stored.
const (
	Empty          = kmsg.TransactionStateEmpty
	Ongoing        = kmsg.TransactionStateOngoing
	PrepareCommit  = kmsg.TransactionStatePrepareCommit
	PrepareAbort   = kmsg.TransactionStatePrepareAbort
	CompleteCommit = kmsg.TransactionStateCompleteCommit
	CompleteAbort  = kmsg.TransactionStateCompleteAbort
)

// Protocol is a generation of the transaction protocol, by its transaction.version.
// A request's version says which it belongs to.
type Protocol int16

const (
	// V1 producers enrol partitions themselves, and keep their epoch between transactions.
	V1 Protocol = 0
	// V2 (KIP-890) enrols a partition on its first write, and bumps the epoch at every end.
	V2 Protocol = 2
)

// ProtocolOf is the generation of a request whose API joined V2 at firstV2Version.
func ProtocolOf(version, firstV2Version int16) Protocol {
	if version >= firstV2Version {
		return V2
	}
	return V1
}

const (
	noEpoch = -1
	// finalEpoch is the last that a producer is given.
	finalEpoch = math.MaxInt16 - 1
	// retiredEpoch is kept back so that the holder of finalEpoch can still be fenced.
	retiredEpoch = math.MaxInt16
)

// Producer is a producer id at one epoch.
type Producer struct {
	ID    int64 `json:"ID"`
	Epoch int16 `json:"Epoch"`
}

// NoProducer is what the protocol sends for none.
var NoProducer = Producer{ID: batch.NoProducerID, Epoch: noEpoch}

// UnknownOffset is the high watermark of a partition that this node does not lead.
const UnknownOffset = -1

// Target is a partition that is owed a marker. The topic's id keeps the marker out
// of a later topic of the same name.
type Target struct {
	event.Partition
	TopicID [16]byte
	// enrolledAt is the partition's high watermark when it was enrolled, or
	// UnknownOffset. The producer's earlier markers lie below it, and this transaction's
	// records do not, by which recovery tells V1's transactions apart.
	enrolledAt int64
}

// Transaction is the state of one transactional id. The machine replaces it whole
// and never changes Targets in place, so a copy may be kept.
type Transaction struct {
	ID            string
	Producer      Producer
	State         State
	TimeoutMillis int32
	// StartedAtMillis is the time of the latest transaction's first enrolment, or -1.
	StartedAtMillis int64
	// Targets is sorted, and empty unless the state is Ongoing or Prepare.
	Targets []Target

	protocol        Protocol
	updatedAtMillis int64
	// lastEpoch is the epoch from which the same producer was bumped, by which its
	// retry is recognised; noEpoch if another producer has taken the id since.
	lastEpoch int16
	// When the epochs run out, the id that replaces Producer.ID on completion, and
	// afterwards the one that it replaced.
	nextProducerID, previousProducerID int64
	offset                             int64 // of its record
}

// ByTopic yields the targets of each topic.
func (x *Transaction) ByTopic() iter.Seq[[]Target] {
	return func(yield func([]Target) bool) {
		for first, i := 0, 1; i <= len(x.Targets); i++ {
			if i == len(x.Targets) || x.Targets[i].Topic != x.Targets[first].Topic {
				if !yield(x.Targets[first:i]) {
					return
				}
				first = i
			}
		}
	}
}

func (x *Transaction) completing() bool { return x.State == PrepareCommit || x.State == PrepareAbort }
func (x *Transaction) complete() bool   { return x.State == CompleteCommit || x.State == CompleteAbort }
func (x *Transaction) commits() bool    { return x.State == PrepareCommit || x.State == CompleteCommit }

// replaced reports whether p is the exhausted producer id that x has just moved on from.
func (x *Transaction) replaced(p Producer) bool {
	return x.previousProducerID != batch.NoProducerID && p == Producer{x.previousProducerID, finalEpoch}
}

// rotate moves to a fresh producer id.
func (x *Transaction) rotate(producerID int64) {
	x.previousProducerID, x.nextProducerID = x.Producer.ID, batch.NoProducerID
	x.Producer = Producer{ID: producerID}
}

// successor is what the producer goes on as after the decided transaction.
func (x *Transaction) successor() Producer {
	if x.nextProducerID != batch.NoProducerID {
		return Producer{ID: x.nextProducerID}
	}
	return x.Producer
}

func (x *Transaction) transactor() event.Transactor {
	return event.Transactor{TransactionalID: x.ID, ProducerID: x.Producer.ID, Epoch: x.Producer.Epoch}
}

func (x *Transaction) find(p event.Partition) (Target, bool) {
	i, found := slices.BinarySearchFunc(x.Targets, Target{Partition: p}, compareTargets)
	if !found {
		return Target{}, false
	}
	return x.Targets[i], true
}

func compareTargets(a, b Target) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

func partitionsOf(targets []Target) []event.Partition {
	partitions := make([]event.Partition, len(targets))
	for i, target := range targets {
		partitions[i] = target.Partition
	}
	return partitions
}
