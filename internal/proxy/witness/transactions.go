package witness

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// idleTransactorTime is how long an unused transactional id is kept. Kafka allows no longer transaction by default.
const idleTransactorTime = 15 * time.Minute

// transaction is a transactional id, and what its open transaction holds. The witness's lock guards it.
//
// The wire shows an end only when the producer asks for it, is told that it has been fenced, or has a
// successor. One that times out with nobody there to be told is forgotten, and no decision is emitted.
type transaction struct {
	event.Transactor
	// timeout is 0 if the producer was initialised before the proxy started.
	timeout time.Duration
	usedAt  time.Time

	// beganAt is zero unless one is open.
	beganAt    time.Time
	partitions []event.Partition
	isEnrolled map[event.Partition]bool
	pending    []pendingCommit
	// mayHaveCommitted is set once a commit has been asked for, and not refused for good.
	mayHaveCommitted bool
}

type pendingCommit struct {
	group *group
	event.Partition
	offset int64
}

func (x *transaction) isOpen() bool { return !x.beganAt.IsZero() }

func (x *transaction) isStale(now time.Time) bool {
	return now.Sub(x.usedAt) > idleTransactorTime+x.timeout
}

func (x *transaction) close() {
	*x = transaction{Transactor: x.Transactor, timeout: x.timeout, usedAt: x.usedAt}
}

// transactor needs the lock. Without room, it returns one that is not kept.
func (w *Witness) transactor(id string) *transaction {
	x := w.transactions[id]
	if x == nil {
		x = &transaction{}
		if w.transactionBytes+costOf(id) <= w.env.MemoryBytes {
			w.transactionBytes += costOf(id)
			w.transactions[id] = x
		}
	}
	x.usedAt = w.env.Host.Now()
	return x
}

// open is for a request that the cluster has accepted in a transaction. It needs the lock.
func (w *Witness) open(who event.Transactor) *transaction {
	x := w.transactor(who.TransactionalID)
	if x.Transactor != who || x.mayHaveCommitted { // the last one has ended unseen
		x.close()
	}
	x.Transactor = who
	if !x.isOpen() {
		x.beganAt = x.usedAt
		x.isEnrolled = map[event.Partition]bool{}
	}
	return x
}

func (w *Witness) enrol(who event.Transactor, partitions ...event.Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	x := w.open(who)
	for _, p := range partitions {
		if !x.isEnrolled[p] {
			x.isEnrolled[p] = true
			x.partitions = append(x.partitions, p)
		}
	}
}

func (w *Witness) addPartitions(t hold, request *kmsg.AddPartitionsToTxnRequest) Sequel {
	who := event.Transactor{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	return ifAnswered(t, func(_ hold, response *kmsg.AddPartitionsToTxnResponse) {
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				w.noteFencing(who, row.ErrorCode)
				if row.ErrorCode == 0 {
					w.enrol(who, event.Partition{Topic: topic.Topic, Index: row.Partition})
				}
			}
		}
	})
}

func (w *Witness) addOffsets(t hold, request *kmsg.AddOffsetsToTxnRequest) Sequel {
	who := event.Transactor{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	return ifAnswered(t, func(_ hold, response *kmsg.AddOffsetsToTxnResponse) {
		w.noteFencing(who, response.ErrorCode)
		if response.ErrorCode == 0 {
			w.enrol(who)
		}
	})
}

func (w *Witness) initProducer(t hold, request *kmsg.InitProducerIDRequest) Sequel {
	if request.TransactionalID == nil {
		return nil
	}
	return ifAnswered(t, func(t hold, response *kmsg.InitProducerIDResponse) {
		if response.ErrorCode != 0 {
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		x := w.transactor(*request.TransactionalID)
		w.fence(t.Now(), x)
		x.timeout = wire.Duration(request.TransactionTimeoutMillis)
	})
}

// noteFencing sees whether the error with which a producer's request was answered says that its transaction has been aborted.
// The producer then rewinds, and may ask for a new epoch only afterwards. The abort must be told of first, or it would seem to have had no rewind.
func (w *Witness) noteFencing(who event.Transactor, code int16) {
	if !isFencing(code) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if x := w.transactions[who.TransactionalID]; x != nil && x.Transactor == who && !x.mayHaveCommitted {
		w.fence(w.env.Host.Now(), x)
	}
}

func isFencing(code int16) bool {
	return code == kerr.ProducerFenced.Code || code == kerr.InvalidProducerEpoch.Code
}

// fence is for a producer whose epoch is over. It needs the lock.
func (w *Witness) fence(now time.Time, x *transaction) {
	by := event.DecidedBySuccessor
	if x.timeout > 0 && now.Sub(x.beganAt) >= x.timeout {
		by = event.DecidedByTimeout
	}
	if x.isOpen() && !x.mayHaveCommitted {
		w.decide(x, false, by)
	}
	x.close()
}

// decide needs the lock.
func (w *Witness) decide(x *transaction, commit bool, by event.Decider) {
	w.emit(event.TransactionDecided{Transactor: x.Transactor, Partitions: x.partitions, Commit: commit, By: by})
	for _, p := range x.pending {
		previous := p.group.commitIn(p.Partition)
		if commit {
			p.group.moveCommit(p.Partition, p.offset)
		}
		w.emit(event.CommitDecided{Group: p.group.id, Partition: p.Partition, Offset: p.offset, Previous: previous, ProducerID: x.ProducerID, Aborted: !commit})
	}
	x.close()
}

func (w *Witness) commitInTransaction(t hold, client event.Client, request *kmsg.TxnOffsetCommitRequest) Sequel {
	who := event.Transactor{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	c := &commits{who: memberOf(client, request.Group, request.MemberID, request.InstanceID), generation: request.Generation}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			w.addCommit(t, c, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.Offset)
		}
	}
	if !w.beginCommits(t, c, true) {
		return nil
	}

	return then(t, func(_ hold, response *kmsg.TxnOffsetCommitResponse) {
		if response != nil {
			for _, topic := range response.Topics {
				for _, row := range topic.Partitions {
					w.noteFencing(who, row.ErrorCode)
					w.addOutcome(c, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.ErrorCode)
				}
			}
		}
		w.endCommits(c, who.ProducerID, func(p event.Partition, offset int64) (previous int64) {
			w.open(who).hold(pendingCommit{c.group, p, offset})
			return c.group.commitIn(p)
		})
	})
}

func (x *transaction) hold(next pendingCommit) {
	at := slices.IndexFunc(x.pending, func(p pendingCommit) bool { return p.group == next.group && p.Partition == next.Partition })
	if at < 0 {
		x.pending = append(x.pending, next)
	} else {
		x.pending[at] = next
	}
}

func (w *Witness) endTransaction(t hold, request *kmsg.EndTxnRequest) Sequel {
	who := event.Transactor{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	w.mu.Lock()
	defer w.mu.Unlock()
	var pending []pendingCommit
	var wasInDoubt bool
	if x := w.transactions[who.TransactionalID]; x != nil && x.Transactor == who && x.isOpen() {
		pending = slices.Clone(x.pending)
		wasInDoubt = x.mayHaveCommitted
		x.mayHaveCommitted = wasInDoubt || request.Commit
	}
	for _, p := range pending {
		p.group.beginMove([]event.Partition{p.Partition})
	}

	return then(t, func(t hold, response *kmsg.EndTxnResponse) {
		w.mu.Lock()
		defer w.mu.Unlock()
		isInDoubt := response == nil || kerr.IsRetriable(kerr.ErrorForCode(response.ErrorCode))
		for _, p := range pending {
			p.group.endMove([]event.Partition{p.Partition}, isInDoubt)
		}
		if isInDoubt {
			return
		}
		x := w.transactions[who.TransactionalID]
		if x == nil && response.ErrorCode == 0 { // it began before the proxy started
			x = w.open(who)
		}
		switch {
		case x == nil || x.Transactor != who || !x.isOpen(): // a retry, or a fenced producer's request
		case response.ErrorCode == 0:
			w.decide(x, request.Commit, event.DecidedByProducer)
		case isFencing(response.ErrorCode):
			x.mayHaveCommitted = wasInDoubt
			w.fence(t.Now(), x)
		default:
			x.mayHaveCommitted = wasInDoubt
		}
	})
}
