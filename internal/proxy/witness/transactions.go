package witness

import (
	"cmp"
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

	// closedAt is when the last one was seen to end. A request that was sent before then belongs to no later one.
	closedAt time.Time

	// beganAt is zero unless one is open. It is when its first request was sent, as the coordinator's clock starts no earlier.
	beganAt    time.Time
	partitions []event.Partition
	isEnrolled map[event.Partition]bool
	pending    []pendingCommit
	askedEnd
	// hasSuccessor is set once the coordinator has begun to end it for an InitProducerId.
	hasSuccessor bool
}

// askedEnd is the first EndTxn that has not been refused for good.
type askedEnd struct {
	// endAskedAt is zero if there is none.
	endAskedAt       time.Time
	mayHaveCommitted bool
}

func (e askedEnd) isAbortAsked() bool { return !e.endAskedAt.IsZero() && !e.mayHaveCommitted }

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
	*x = transaction{Transactor: x.Transactor, timeout: x.timeout, usedAt: x.usedAt, closedAt: x.closedAt}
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

// open is for a request that the cluster has accepted in a transaction. If that has since been seen
// to end, it returns one that is not kept. It needs the lock.
func (w *Witness) open(who event.Transactor, sentAt time.Time) *transaction {
	x := w.transactor(who.TransactionalID)
	if sentAt.Before(x.closedAt) || x.Transactor != who && sentAt.Before(x.beganAt) {
		x = &transaction{}
	}
	hasEndedUnseen := x.Transactor != who || !x.endAskedAt.IsZero() && !sentAt.Before(x.endAskedAt)
	if hasEndedUnseen && x.isAbortAsked() {
		w.decide(x, false, event.DecidedByProducer)
	}
	if hasEndedUnseen {
		x.close()
	}
	x.Transactor = who
	if !x.isOpen() {
		x.beganAt = sentAt
		x.isEnrolled = map[event.Partition]bool{}
	}
	x.beganAt = earlier(x.beganAt, sentAt)
	return x
}

func (w *Witness) enrol(who event.Transactor, sentAt time.Time, partitions ...event.Partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	x := w.open(who, sentAt)
	for _, p := range partitions {
		if !x.isEnrolled[p] {
			x.isEnrolled[p] = true
			x.partitions = append(x.partitions, p)
		}
	}
}

func (w *Witness) addPartitions(t hold, request *kmsg.AddPartitionsToTxnRequest) Sequel {
	who := event.Transactor{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	sentAt := t.Now()
	return ifAnswered(t, func(_ hold, response *kmsg.AddPartitionsToTxnResponse) {
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				w.noteFencing(who, row.ErrorCode)
				if row.ErrorCode == 0 {
					w.enrol(who, sentAt, event.Partition{Topic: topic.Topic, Index: row.Partition})
				}
			}
		}
	})
}

func (w *Witness) addOffsets(t hold, request *kmsg.AddOffsetsToTxnRequest) Sequel {
	who := event.Transactor{TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, Epoch: request.ProducerEpoch}
	sentAt := t.Now()
	return ifAnswered(t, func(_ hold, response *kmsg.AddOffsetsToTxnResponse) {
		w.noteFencing(who, response.ErrorCode)
		if response.ErrorCode == 0 {
			w.enrol(who, sentAt)
		}
	})
}

func (w *Witness) initProducer(t hold, request *kmsg.InitProducerIDRequest) Sequel {
	if request.TransactionalID == nil {
		return nil
	}
	return ifAnswered(t, func(t hold, response *kmsg.InitProducerIDResponse) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if x := w.transactions[*request.TransactionalID]; x != nil && x.isOpen() && response.ErrorCode == kerr.ConcurrentTransactions.Code {
			x.hasSuccessor = true
		}
		if response.ErrorCode != 0 {
			return
		}
		x := w.transactor(*request.TransactionalID)
		x.hasSuccessor = true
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
	var by event.Decider // it stays empty if the wire does not show why
	switch {
	case x.isAbortAsked():
		by = event.DecidedByProducer
	case x.timeout > 0 && now.Sub(x.beganAt) >= x.timeout:
		by = event.DecidedByTimeout
	case x.hasSuccessor:
		by = event.DecidedBySuccessor
	}
	if x.isOpen() && !x.mayHaveCommitted {
		w.decide(x, false, by)
	}
	x.close()
	x.closedAt = now
}

// decide dates an abort from the request for it, as the producer may rewind without waiting for an answer. It needs the lock.
func (w *Witness) decide(x *transaction, commit bool, by event.Decider) {
	at := w.env.Host.Now()
	if !commit && x.isAbortAsked() {
		at = x.endAskedAt
	}
	w.env.Observer.Emit(at, event.TransactionDecided{Transactor: x.Transactor, Partitions: x.partitions, Commit: commit, By: by})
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
			w.open(who, c.sentAt).hold(pendingCommit{c.group, p, offset})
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
	var formerly askedEnd
	sentAt := t.Now()
	if x := w.transactions[who.TransactionalID]; x != nil && x.Transactor == who && x.isOpen() {
		pending = slices.Clone(x.pending)
		formerly = x.askedEnd
		x.askedEnd = askedEnd{cmp.Or(formerly.endAskedAt, sentAt), formerly.mayHaveCommitted || request.Commit}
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
			x = w.open(who, sentAt)
		}
		switch {
		case x == nil || x.Transactor != who || !x.isOpen() || sentAt.Before(x.beganAt): // a retry, a late answer, or a fenced producer's request
		case response.ErrorCode == 0:
			w.decide(x, request.Commit, event.DecidedByProducer)
			x.closedAt = t.Now()
		case isFencing(response.ErrorCode):
			x.askedEnd = formerly
			w.fence(t.Now(), x)
		default:
			x.askedEnd = formerly
		}
	})
}
