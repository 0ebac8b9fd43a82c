package partition

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
)

// Receipt says where a write went. It is not safe to acknowledge until AwaitCommit.
type Receipt struct {
	FirstOffset, LastOffset int64
	LeaderEpoch             int32
	// AppendTime is what Produce reports as the log append time, or -1.
	AppendTime int64
	// Duplicate marks a retry; the offsets are the original's.
	Duplicate bool
}

// Produce validates a client's batch and appends it. It may change b's header, and
// keeps none of its bytes. A transactional batch needs a guard, unless its
// transaction is already open here.
func (p *Partition) Produce(now time.Time, b batch.Batch, guard Guard) (Receipt, error) {
	return p.ProduceWithin(now, b, guard, batch.MaxDecompressedBytes)
}

// ProduceWithin is Produce with a lower bound on the records once they are inflated.
func (p *Partition) ProduceWithin(now time.Time, b batch.Batch, guard Guard, maxInflatedBytes int) (Receipt, error) {
	config := p.Config()
	rules := config.rules(now)
	rules.MaxInflatedBytes = maxInflatedBytes
	if err := b.Validate(rules); err != nil {
		return Receipt{}, err
	}
	if b.Size() > config.SegmentBytes {
		return Receipt{}, errcode.New(kerr.RecordListTooLarge, "the batch is %d bytes, and the topic's segment.bytes is %d", b.Size(), config.SegmentBytes)
	}
	if config.Rewrites(b) {
		var err error
		b, err = b.Recompress(config.Codec, maxInflatedBytes, config.MaxBatchBytes)
		if errors.Is(err, batch.ErrTooLarge) {
			return Receipt{}, errcode.New(kerr.MessageTooLarge, "%w, and the topic's max.message.bytes is %d", err, config.MaxBatchBytes)
		} else if err != nil {
			return Receipt{}, errcode.New(kerr.InvalidRecord, "%w", err)
		}
	}
	if err := p.checkRoomForProducer(b); err != nil {
		return Receipt{}, err
	}
	if config.LogAppendTime {
		b.SetLogAppendTime(now.UnixMilli())
	}
	return p.Append(now, b, guard)
}

// Append adds a batch that is known to be well formed: one that the broker built,
// or a marker. It still checks the producer's epoch, sequence and transaction.
func (p *Partition) Append(now time.Time, b batch.Batch, guard Guard) (Receipt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.chargeProducers()
	if p.failure != nil {
		return Receipt{}, p.failure
	}
	if p.term != nil && p.term.closed {
		return Receipt{}, kerr.NotLeaderForPartition
	}
	if p.term != nil && p.term.outlook.NoRoom != nil && !b.Control() {
		return Receipt{}, p.term.outlook.NoRoom
	}
	state := p.admitting()
	receipt := Receipt{LeaderEpoch: p.LeaderEpoch(), AppendTime: batch.NoTimestamp}
	if original, ok := state.producers.findDuplicate(b); ok {
		receipt.FirstOffset, receipt.LastOffset = original.FirstOffset, original.LastOffset
		receipt.AppendTime, receipt.Duplicate = original.Timestamp, true
		return receipt, nil
	}
	if err := p.term.awaitEarlier(now, b); err != nil {
		return Receipt{}, err
	}
	if err := state.admit(b, guard); err != nil {
		return Receipt{}, err
	}
	b.Stamp(state.end, p.LeaderEpoch())
	if err := p.committer().propose(now, b); err != nil {
		return Receipt{}, err
	}
	receipt.FirstOffset, receipt.LastOffset = b.BaseOffset(), b.LastOffset()
	if b.LogAppendTime() {
		receipt.AppendTime = b.MaxTimestamp()
	}
	return receipt, nil
}

// AppendMarker ends a producer's transaction in this partition. A marker for a
// producer with none open still takes an offset and fences older epochs.
func (p *Partition) AppendMarker(now time.Time, m batch.Marker) (Receipt, error) {
	return p.Append(now, m.Batch(now.UnixMilli()), Guard{})
}

// apply writes a stamped batch and follows it in the state. It decides nothing.
func (p *Partition) apply(now time.Time, b batch.Batch) error {
	if err := p.log().Append(now, b, p.state.transactions.abortedBy(b), p.Config().layout()); err != nil {
		return p.translate(err)
	}
	p.state.follow(b)
	p.chargeProducers()
	return nil
}
