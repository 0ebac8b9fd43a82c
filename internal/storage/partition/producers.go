package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
)

const (
	// windowBatches is how many of a producer's latest batches are known as retries.
	windowBatches = 5
	// MaxProducers bounds the producer ids that one partition remembers.
	MaxProducers = 1 << 20
)

// producer and writtenBatch are stored field by field in a checkpoint.
type producer struct {
	ID               int64
	Epoch            int16
	CoordinatorEpoch int32
	LastTimestamp    int64
	LastOffset       int64 // of its last batch or marker
	LastMarkerOffset int64
	Batches          uint8 // how much of Window is in use; the newest is first
	Window           [windowBatches]writtenBatch
}

type writtenBatch struct {
	FirstSequence, LastSequence int32
	FirstOffset, LastOffset     int64
	Timestamp                   int64
}

func (p *producer) window() []writtenBatch { return p.Window[:min(p.Batches, windowBatches)] }

func (p *producer) lastSequence() int32 {
	if p.Batches == 0 {
		return -1
	}
	return p.Window[0].LastSequence
}

func (p *producer) fences(staleEpoch int16) error {
	return errcode.New(kerr.InvalidProducerEpoch, "producer %d wrote with epoch %d, and has been replaced by epoch %d", p.ID, staleEpoch, p.Epoch)
}

type producerTable struct {
	byID map[int64]*producer
	// attempts is not stored: see Partition.Guard.
	attempts map[int64]attempt
}

func (pt *producerTable) put(p *producer) {
	if pt.byID == nil {
		pt.byID = map[int64]*producer{}
	}
	pt.byID[p.ID] = p
}

func (pt *producerTable) findDuplicate(b batch.Batch) (writtenBatch, bool) {
	if p := pt.byID[b.ProducerID()]; p != nil && p.Epoch == b.ProducerEpoch() {
		for _, w := range p.window() {
			if w.FirstSequence == b.BaseSequence() && w.LastSequence == b.LastSequence() {
				return w, true
			}
		}
	}
	return writtenBatch{}, false
}

func (pt *producerTable) admit(b batch.Batch, guard Guard, inTransaction bool) error {
	id, p := b.ProducerID(), pt.byID[b.ProducerID()]
	switch {
	case p == nil && len(pt.byID) >= MaxProducers && !b.Control():
		return errcode.New(kerr.PolicyViolation, "the partition already knows %d producer ids; reuse producers, or lower producer.id.expiration.ms", MaxProducers)
	case p != nil && b.ProducerEpoch() < p.Epoch:
		return p.fences(b.ProducerEpoch())
	case b.Control() && guard.bumpsEpochs && inTransaction && b.ProducerEpoch() == p.Epoch:
		return errcode.New(kerr.InvalidProducerEpoch, "the marker for producer %d ends a transaction before epoch %d, and the open one has that epoch", id, p.Epoch)
	case b.Control():
		if m, err := b.Marker(); err != nil || p != nil && m.CoordinatorEpoch < p.CoordinatorEpoch {
			return errcode.New(kerr.TransactionCoordinatorFenced, "the marker for producer %d is from coordinator epoch %d, which has been replaced", id, m.CoordinatorEpoch)
		}
		return nil
	case b.Transactional() && (!inTransaction || b.ProducerEpoch() != p.Epoch) && !guard.holds(p):
		return errcode.New(kerr.InvalidTxnState, "producer %d has no open transaction that includes this partition", id)
	}
	if b.BaseSequence() >= 0 {
		if err := pt.checkSequence(b, p, guard); err != nil {
			return err
		}
	}
	if inTransaction && !b.Transactional() {
		return errcode.New(kerr.InvalidTxnState, "producer %d wrote outside the transaction that it has open here", id)
	}
	return nil
}

func (pt *producerTable) checkSequence(b batch.Batch, p *producer, guard Guard) error {
	var due int32
	first, attempted := pt.attempts[b.ProducerID()]
	switch {
	case p != nil && p.Epoch == b.ProducerEpoch():
		due = batch.AddSequence(p.lastSequence(), 1)
	case p != nil || guard.bumpsEpochs:
		due = 0
	case attempted && first.epoch == b.ProducerEpoch():
		due = min(first.lowestSequence, b.BaseSequence())
	default:
		return nil // its state has expired, or it is new
	}
	if b.BaseSequence() != due {
		return errcode.New(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d at epoch %d, where %d is due", b.ProducerID(), b.BaseSequence(), b.ProducerEpoch(), due)
	}
	return nil
}

func (pt *producerTable) follow(b batch.Batch) {
	p := pt.byID[b.ProducerID()]
	if p == nil {
		p = &producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch(), CoordinatorEpoch: -1, LastMarkerOffset: -1}
		pt.put(p)
		delete(pt.attempts, p.ID)
	}
	if b.ProducerEpoch() != p.Epoch {
		p.Epoch, p.Batches = b.ProducerEpoch(), 0
	}
	p.LastTimestamp, p.LastOffset = b.MaxTimestamp(), b.LastOffset()
	if b.Control() {
		p.LastMarkerOffset = b.BaseOffset()
		if m, err := b.Marker(); err == nil {
			p.CoordinatorEpoch = m.CoordinatorEpoch
		}
	} else if b.BaseSequence() >= 0 {
		copy(p.Window[1:], p.Window[:])
		p.Window[0] = writtenBatch{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()}
		p.Batches = min(p.Batches+1, windowBatches)
	}
}

// ProducerInfo is what a partition knows of one producer.
type ProducerInfo struct {
	ID               int64
	Epoch            int16
	CoordinatorEpoch int32
	LastSequence     int32
	LastTimestamp    int64
	// TransactionStart is the first offset of its open transaction, or -1.
	TransactionStart int64
	// LastMarkerOffset is -1 if it has had no marker.
	LastMarkerOffset int64
}

// Producers lists the producers that have not expired, by id.
func (p *Partition) Producers() []ProducerInfo {
	p.mu.Lock()
	defer p.mu.Unlock()
	var list []ProducerInfo
	for _, id := range slices.Sorted(maps.Keys(p.state.producers.byID)) {
		known := p.state.producers.byID[id]
		info := ProducerInfo{id, known.Epoch, known.CoordinatorEpoch, known.lastSequence(), known.LastTimestamp, -1, known.LastMarkerOffset}
		if txn := p.state.transactions.find(id); txn != nil {
			info.TransactionStart = txn.FirstOffset
		}
		list = append(list, info)
	}
	return list
}

// ExpireProducers forgets those whose last write is at or before cutoff, unless
// they have a transaction open.
func (p *Partition) ExpireProducers(cutoff time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state.expireProducers(cutoff)
	if p.leading != nil {
		p.leading.ahead.expireProducers(cutoff)
	}
	p.chargeProducers()
}

func (s *logState) expireProducers(cutoff time.Time) {
	maps.DeleteFunc(s.producers.byID, func(id int64, known *producer) bool {
		return known.LastTimestamp <= cutoff.UnixMilli() && s.transactions.find(id) == nil
	})
	maps.DeleteFunc(s.producers.attempts, func(_ int64, a attempt) bool { return !a.at.After(cutoff) })
}

func (p *Partition) isProducersLast(b batch.Batch) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.state.producers.byID[b.ProducerID()]
	return known != nil && (known.LastOffset == b.LastOffset() || known.Batches > 0 && known.Window[0].LastOffset == b.LastOffset())
}
