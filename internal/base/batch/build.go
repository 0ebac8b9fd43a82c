package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Producer is the identity under which a batch is written.
type Producer struct {
	ID    int64
	Epoch int16
	// BaseSequence is -1 in a batch that the broker writes for a producer.
	BaseSequence  int32
	Transactional bool
}

// Anonymous writes without idempotence.
var Anonymous = Producer{ID: NoProducerID, Epoch: -1, BaseSequence: -1}

// Build encodes at least one record, numbering them from offset 0 whatever their
// Offset fields hold.
func Build(producer Producer, codec Codec, records ...Record) Batch {
	header := make(Batch, HeaderBytes)
	header.Stamp(0, -1)
	header[atMagic] = magic
	if producer.Transactional {
		header[atAttributes+1] |= flagTransactional
	}
	binary.BigEndian.PutUint32(header[atLastOffsetDelta:], uint32(len(records)-1))
	binary.BigEndian.PutUint64(header[atProducerID:], uint64(producer.ID))
	binary.BigEndian.PutUint16(header[atProducerEpoch:], uint16(producer.Epoch))
	binary.BigEndian.PutUint32(header[atBaseSequence:], uint32(producer.BaseSequence))

	w := NewRewriter(header, codec)
	for i, r := range records {
		r.Offset = int64(i)
		w.Add(&r)
	}
	return w.Finish()
}

// Empty is a batch that takes that many offsets and holds no record, as compaction may leave.
func Empty(offsets int32) Batch {
	header := Build(Anonymous, None, Record{Timestamp: NoTimestamp})
	binary.BigEndian.PutUint32(header[atLastOffsetDelta:], uint32(offsets-1))
	return NewRewriter(header, None).Finish()
}

// Rewriter builds a batch with another's identity (its range of offsets, its
// epoch and its producer) and the records that it is given.
type Rewriter struct {
	header        Batch
	codec         Codec
	baseTimestamp int64
	maxTimestamp  int64
	count         int32
	body, scratch []byte
}

// NewRewriter starts a batch in the image of original.
func NewRewriter(original Batch, codec Codec) *Rewriter {
	return &Rewriter{
		header:        slices.Clone(original[:HeaderBytes]),
		codec:         codec,
		baseTimestamp: original.int64At(atBaseTimestamp),
		maxTimestamp:  NoTimestamp,
	}
}

// SetDeleteHorizon must come before the first Add.
func (w *Rewriter) SetDeleteHorizon(millis int64) {
	w.header[atAttributes+1] |= flagDeleteHorizon
	w.baseTimestamp = millis
}

// Add copies r into the batch, at its own offset.
func (w *Rewriter) Add(r *Record) {
	if w.count == 0 && !w.header.has(flagDeleteHorizon) {
		w.baseTimestamp = r.Timestamp
	}
	w.count++
	w.maxTimestamp = max(w.maxTimestamp, r.Timestamp)

	fields := append(w.scratch[:0], 0)
	fields = binary.AppendVarint(fields, r.Timestamp-w.baseTimestamp)
	fields = binary.AppendVarint(fields, r.Offset-w.header.BaseOffset())
	fields = appendNullable(appendNullable(fields, r.Key), r.Value)
	if len(r.Headers) == 0 {
		fields = append(fields, 0)
	}
	w.scratch = append(fields, r.Headers...)
	w.body = appendNullable(w.body, w.scratch)
}

// Finish returns the batch. One without records keeps the original's time.
func (w *Rewriter) Finish() Batch {
	if w.count == 0 {
		w.codec, w.maxTimestamp = None, w.header.MaxTimestamp()
	}
	b := w.codec.encode(w.header, w.body)
	binary.BigEndian.PutUint64(b[atBaseTimestamp:], uint64(w.baseTimestamp))
	binary.BigEndian.PutUint32(b[atCount:], uint32(w.count))
	b.setMaxTimestamp(w.maxTimestamp)
	return b
}

// ErrTooLarge reports a batch that is past its caller's bound under another codec.
var ErrTooLarge = errors.New("the batch is too large")

// Recompress returns the records of a valid batch under another codec, in at most maxBytes.
func (b Batch) Recompress(codec Codec, maxInflatedBytes int, maxBytes int64) (Batch, error) {
	body, release, err := b.Codec().decompress(b[HeaderBytes:], maxInflatedBytes)
	if err != nil {
		return nil, err
	}
	defer release()
	var out Batch
	size := HeaderBytes + len(body)
	if codec != None || int64(size) <= maxBytes { // a plain copy's size is known without making it
		out = codec.encode(slices.Clone(b[:HeaderBytes]), body)
		size = len(out)
	}
	if int64(size) > maxBytes {
		return nil, fmt.Errorf("%w: as %s it is %d bytes", ErrTooLarge, codec, size)
	}
	out.seal()
	return out, nil
}

// encode appends records to a header, which it brings up to date but for the checksum.
func (c Codec) encode(header Batch, records []byte) Batch {
	b := Batch(c.compress(header, records))
	b[atAttributes+1] = b[atAttributes+1]&^codecMask | byte(c)
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	return b
}
