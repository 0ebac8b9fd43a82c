package partition

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// logState is all that a partition derives from its batches. follow is its only
// writer, for live appends and for recovery alike.
type logState struct {
	end               int64
	everTransactional bool
	epochs            epochHistory
	producers         producerTable
	transactions      transactionList
}

func (s *logState) admit(b batch.Batch, guard Guard) error {
	if !b.HasProducer() {
		return nil
	}
	return s.producers.admit(b, guard, s.transactions.find(b.ProducerID()) != nil)
}

func (s *logState) follow(b batch.Batch) {
	s.end, s.everTransactional = b.NextOffset(), s.everTransactional || b.Transactional()
	s.epochs.follow(b.LeaderEpoch(), b.BaseOffset())
	if b.HasProducer() {
		s.producers.follow(b)
		s.transactions.follow(b)
	}
}

func (s *logState) clone() logState {
	twin := logState{end: s.end, everTransactional: s.everTransactional, epochs: slices.Clone(s.epochs)}
	for _, known := range s.producers.byID { // unordered: it fills a map
		twin.producers.put(new(*known))
	}
	for _, txn := range s.transactions.open() {
		twin.transactions.begin(txn.ProducerID, txn.FirstOffset)
	}
	return twin
}

// snapshotHeader counts the three lists that follow it. All is big-endian.
type snapshotHeader struct {
	Epochs, Producers, Transactions int32
	EverTransactional               bool
}

func (s *logState) encode() []byte {
	open := s.transactions.open()
	header := snapshotHeader{int32(len(s.epochs)), int32(len(s.producers.byID)), int32(len(open)), s.everTransactional}
	// Made at its full size, as growing it would leave several times that as garbage.
	data := make([]byte, 0, binary.Size(header)+binary.Size(s.epochs)+len(s.producers.byID)*binary.Size(producer{})+binary.Size(open))
	add := func(part any) {
		data, _ = binary.Append(data, binary.BigEndian, part) // fixed-size values cannot fail
	}
	add(header)
	add(s.epochs)
	for _, id := range slices.Sorted(maps.Keys(s.producers.byID)) {
		add(s.producers.byID[id])
	}
	add(open)
	return data
}

func (s *logState) decode(data []byte) error {
	in := bytes.NewBuffer(data)
	var header snapshotHeader
	err := binary.Read(in, binary.BigEndian, &header)
	s.everTransactional = header.EverTransactional
	s.epochs = readList[epochStart](in, header.Epochs, &err)
	for _, known := range readList[producer](in, header.Producers, &err) {
		s.producers.put(&known) // a copy, or the last producer to expire would keep the whole list
	}
	for _, txn := range readList[transaction](in, header.Transactions, &err) {
		s.transactions.begin(txn.ProducerID, txn.FirstOffset)
	}
	return err
}

func readList[T any](in *bytes.Buffer, count int32, err *error) []T {
	var element T
	if *err == nil && (count < 0 || int(count) > in.Len()/binary.Size(element)) {
		*err = fmt.Errorf("the producer state claims a list of %d entries", count)
	}
	if *err != nil {
		return nil
	}
	list := make([]T, count)
	*err = binary.Read(in, binary.BigEndian, list)
	return list
}

// recoverable is a partition in its role as the log's seglog.State.
type recoverable Partition

func (r *recoverable) Restore(snapshot []byte) error { return r.state.decode(snapshot) }

func (r *recoverable) Replay(b batch.Batch) *seglog.Aborted {
	aborted := r.state.transactions.abortedBy(b)
	r.state.follow(b)
	r.state.transactions.forgetEnded(b.NextOffset())
	return aborted
}

func (r *recoverable) Snapshot(capture func()) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	capture()
	return r.state.encode()
}

// Epochs needs no copy of the history, which is only ever appended to.
func (r *recoverable) Epochs() seglog.EpochAt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.epochs.at
}

// OpenTransactions reads from a checkpoint's snapshot the first offset of each producer's open transaction.
func OpenTransactions(snapshot []byte) (map[int64]int64, error) {
	var state logState
	err := state.decode(snapshot)
	open := map[int64]int64{}
	for _, txn := range state.transactions.open() {
		open[txn.ProducerID] = txn.FirstOffset
	}
	return open, err
}
