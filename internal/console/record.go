package console

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/base/batch"
)

// Record is a record, or a transaction's marker.
type Record struct {
	Partition       int32    `json:"partition"`
	Offset          int64    `json:"offset"`
	TimestampMillis *int64   `json:"timestamp_ms"`
	Key             *Bytes   `json:"key"`
	Value           *Bytes   `json:"value"`
	Headers         []Header `json:"headers"`
	HeaderCount     int      `json:"header_count"`
	// Marker is "commit" or "abort" on a marker, which has no key or value.
	Marker      string  `json:"marker,omitempty"`
	Transaction Outcome `json:"transaction,omitempty"`
	Batch       Batch   `json:"batch"`
}

// Outcome is what became of the transaction that wrote a record.
type Outcome string

// The outcomes.
const (
	Open      Outcome = "open"
	Committed Outcome = "committed"
	Aborted   Outcome = "aborted"
	// Ended is a transaction above the last stable offset whose marker lies too far on to look for.
	Ended Outcome = "ended"
)

// Batch is what a record shares with those that were written with it.
type Batch struct {
	FirstOffset   int64  `json:"first_offset"`
	LastOffset    int64  `json:"last_offset"`
	Compression   string `json:"compression"`
	LogAppendTime bool   `json:"log_append_time"`
	LeaderEpoch   int32  `json:"leader_epoch"`
	ProducerID    *int64 `json:"producer_id"`
	ProducerEpoch *int32 `json:"producer_epoch"`
}

// Header is one header of a record.
type Header struct {
	Key   Bytes  `json:"key"`
	Value *Bytes `json:"value"`
}

// Bytes is Text if it is UTF-8, and otherwise Base64. Either may be only the first of Size bytes.
type Bytes struct {
	Text      *string `json:"text,omitempty"`
	Base64    []byte  `json:"base64,omitempty"`
	Size      int     `json:"size"`
	Truncated bool    `json:"truncated"`
}

// detail is how much of a record is shown.
type detail struct{ fieldBytes, headers, headerBytes int }

var (
	inBrief = detail{fieldBytes: 1 << 10, headers: 16, headerBytes: 256}
	inFull  = detail{fieldBytes: 4 << 20, headers: 256, headerBytes: 16 << 10}
)

// excerpt copies at most limit bytes, and cuts no character in two.
func excerpt(data []byte, limit int) *Bytes {
	if data == nil {
		return nil
	}
	shown := &Bytes{Size: len(data), Truncated: len(data) > limit}
	end := min(len(data), limit)
	if !utf8.Valid(data) {
		shown.Base64 = bytes.Clone(data[:end])
		return shown
	}
	for end < len(data) && !utf8.RuneStart(data[end]) {
		end--
	}
	shown.Text = new(string(data[:end]))
	return shown
}

func (d detail) show(partition int32, b batch.Batch, r *batch.Record, outcome Outcome) Record {
	shown := Record{
		Partition: partition, Offset: r.Offset, TimestampMillis: nullIfNegative(r.Timestamp), Headers: []Header{}, Transaction: outcome,
		Batch: Batch{
			FirstOffset: b.BaseOffset(), LastOffset: b.LastOffset(), Compression: b.Codec().String(), LogAppendTime: b.LogAppendTime(),
			LeaderEpoch: b.LeaderEpoch(), ProducerID: nullIfNegative(b.ProducerID()), ProducerEpoch: nullIfNegative(int32(b.ProducerEpoch())),
		},
	}
	if marker, ok := markerOf(b); ok {
		shown.Marker = "abort"
		if marker.Commit {
			shown.Marker = "commit"
		}
		return shown
	}
	headers := r.Headers.List()
	shown.Key = excerpt(r.Key, d.fieldBytes)
	shown.Value = excerpt(r.Value, d.fieldBytes)
	shown.HeaderCount = len(headers)
	for _, header := range headers[:min(len(headers), d.headers)] {
		shown.Headers = append(shown.Headers, Header{Key: *excerpt([]byte(header.Key), d.headerBytes), Value: excerpt(header.Value, d.headerBytes)})
	}
	return shown
}

func markerOf(b batch.Batch) (batch.Marker, bool) {
	if !b.Control() {
		return batch.Marker{}, false
	}
	marker, err := b.Marker()
	return marker, err == nil
}

// filter is lower-case text to look for in the whole of a record's key, value and headers.
type filter []byte

func (f filter) passes(b batch.Batch, r *batch.Record) bool {
	if len(f) == 0 {
		return true
	}
	if b.Control() {
		return false
	}
	inHeader := func(h batch.Header) bool { return f.within([]byte(h.Key)) || f.within(h.Value) }
	return f.within(r.Value) || f.within(r.Key) || slices.ContainsFunc(r.Headers.List(), inHeader)
}

func (f filter) within(data []byte) bool {
	return len(data) > 0 && bytes.Contains(bytes.ToLower(data), f)
}
