package partition

import (
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// transaction is stored field by field in a checkpoint.
type transaction struct {
	ProducerID  int64
	FirstOffset int64
}

type trackedTransaction struct {
	transaction
	markerOffset int64 // -1 while it is open
}

// transactionList holds the transactions that hold back the last stable offset:
// those that are open, and those whose marker is not committed yet.
type transactionList struct {
	byAge      []*trackedTransaction
	byProducer map[int64]*trackedTransaction // the open ones
}

func (l *transactionList) find(producerID int64) *trackedTransaction { return l.byProducer[producerID] }

func (l *transactionList) begin(producerID, offset int64) {
	if l.byProducer == nil {
		l.byProducer = map[int64]*trackedTransaction{}
	}
	txn := &trackedTransaction{transaction{producerID, offset}, -1}
	l.byProducer[producerID] = txn
	l.byAge = append(l.byAge, txn)
}

func (l *transactionList) follow(b batch.Batch) {
	switch txn := l.find(b.ProducerID()); {
	case txn != nil && b.Control():
		txn.markerOffset = b.BaseOffset()
		delete(l.byProducer, b.ProducerID())
	case txn == nil && b.Transactional() && !b.Control():
		l.begin(b.ProducerID(), b.BaseOffset())
	}
}

// abortedBy returns the transaction that a stamped batch is about to abort, if any.
func (l *transactionList) abortedBy(b batch.Batch) *seglog.Aborted {
	if !b.Control() {
		return nil
	}
	txn := l.find(b.ProducerID())
	if m, err := b.Marker(); txn == nil || err != nil || m.Commit {
		return nil
	}
	aborted := &seglog.Aborted{ProducerID: txn.ProducerID, FirstOffset: txn.FirstOffset, MarkerOffset: b.BaseOffset(), StableOffset: b.NextOffset()}
	if i := slices.IndexFunc(l.byAge, func(other *trackedTransaction) bool { return other != txn && other.markerOffset < 0 }); i >= 0 {
		aborted.StableOffset = l.byAge[i].FirstOffset
	}
	return aborted
}

func (l *transactionList) forgetEnded(committed int64) {
	if len(l.byAge) > len(l.byProducer) {
		l.byAge = slices.DeleteFunc(l.byAge, func(txn *trackedTransaction) bool {
			return txn.markerOffset >= 0 && txn.markerOffset < committed
		})
	}
}

func (l *transactionList) stable(committed int64) int64 {
	if len(l.byAge) == 0 {
		return committed
	}
	return min(committed, l.byAge[0].FirstOffset)
}

func (l *transactionList) open() []transaction {
	var open []transaction
	for _, txn := range l.byAge {
		if txn.markerOffset < 0 {
			open = append(open, txn.transaction)
		}
	}
	return open
}
