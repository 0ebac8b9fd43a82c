package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	codecs   = []Codec{None, Gzip, Snappy, LZ4, Zstd}
	anything = Rules{MaxBytes: math.MaxInt32, MinTimestamp: math.MinInt64, MaxTimestamp: math.MaxInt64}
)

func sample() []Record {
	return []Record{
		{Offset: 0, Timestamp: 500, Key: []byte("k"), Value: bytes.Repeat([]byte("v"), 70_000), Headers: NewHeaders(Header{"h", []byte("x")}, Header{"null", nil})},
		{Offset: 1, Timestamp: 900, Key: nil, Value: []byte{}, Headers: NewHeaders()},
		{Offset: 2, Timestamp: 100, Key: []byte{}, Value: nil, Headers: NewHeaders()},
	}
}

func recordsOf(t *testing.T, b Batch) (records []Record) {
	t.Helper()
	err := b.Each(func(r *Record) bool {
		records = append(records, Record{r.Offset, r.Timestamp, bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)})
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// withBody gives b other bytes for its records, and a checksum that fits them.
func withBody(b Batch, codec Codec, body []byte) Batch {
	b = append(slices.Clone(b[:HeaderBytes]), body...)
	b[atAttributes+1] = b[atAttributes+1]&^codecMask | byte(codec)
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	b.seal()
	return b
}

func TestEveryCodecKeepsRecordsAndAClientReadsThem(t *testing.T) {
	for _, codec := range codecs {
		t.Run(codec.String(), func(t *testing.T) {
			b := Build(Anonymous, codec, sample()...)
			sent := slices.Clone(b)
			if err := b.Validate(anything); err != nil || !bytes.Equal(b, sent) {
				t.Fatalf("validation gave %v, or changed the batch", err)
			}
			if diff := cmp.Diff(sample(), recordsOf(t, b)); diff != "" {
				t.Error(diff)
			}
			fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
			if fetched.Err != nil || next != 3 || fetched.Records[2].Timestamp.UnixMilli() != 100 || string(fetched.Records[0].Headers[0].Value) != "x" {
				t.Errorf("franz-go read %+v up to %d", fetched, next)
			}
		})
	}
}

func TestBareSnappyIsAcceptedAndItsExtensionsAreNot(t *testing.T) {
	plain := Build(Anonymous, None, sample()...)
	if err := withBody(plain, Snappy, snappy.Encode(nil, plain[HeaderBytes:])).Validate(anything); err != nil {
		t.Error(err)
	}
	if err := withBody(plain, Snappy, s2.Encode(nil, plain[HeaderBytes:])).Validate(anything); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("an S2 block gave %v", err)
	}
}

func TestValidateRefuses(t *testing.T) {
	good := Build(Anonymous, None, sample()...)
	change := func(at int, value ...byte) Batch {
		b := slices.Clone(good)
		copy(b[at:], value)
		b.seal()
		return b
	}
	flipped := slices.Clone(good)
	flipped[len(flipped)/2] ^= 1
	for name, c := range map[string]struct {
		batch Batch
		rules Rules
		want  error
	}{
		"a flipped bit":               {flipped, anything, kerr.CorruptMessage},
		"a base offset":               {change(atBaseOffset+7, 1), anything, kerr.InvalidRecord},
		"a count unlike the range":    {change(atCount+3, 2), anything, kerr.InvalidRecord},
		"a control batch":             {change(atAttributes+1, flagControl), anything, kerr.InvalidRecord},
		"a transaction of nobody":     {change(atAttributes+1, flagTransactional), anything, kerr.InvalidRecord},
		"the broker's timestamp":      {change(atAttributes+1, flagLogAppendTime), Rules{MaxBytes: good.Size(), LogAppendTime: true}, kerr.InvalidTimestamp},
		"an unknown codec":            {change(atAttributes+1, 7), anything, kerr.InvalidRecord},
		"a cut record":                {withBody(good, None, good[HeaderBytes:len(good)-1]), anything, kerr.InvalidRecord},
		"bytes after the records":     {withBody(good, None, append(slices.Clone(good[HeaderBytes:]), 0)), anything, kerr.InvalidRecord},
		"zstd that is not":            {withBody(good, Zstd, good[HeaderBytes:]), anything, kerr.InvalidRecord},
		"zstd that claims a gigabyte": {withBody(good, Zstd, []byte("\x28\xb5\x2f\xfd\x80\x00\x00\x00\x00\x40\x01\x00\x00")), anything, kerr.InvalidRecord},
		"gzip that is not":            {withBody(good, Gzip, good[HeaderBytes:]), anything, kerr.InvalidRecord},
		"a producer with no number":   {Build(Producer{ID: 7, BaseSequence: -1}, None, sample()...), anything, kerr.InvalidRecord},
		"one byte too many":           {good, Rules{MaxBytes: good.Size() - 1}, kerr.MessageTooLarge},
		"a null key":                  {good, Rules{MaxBytes: good.Size(), RequireKeys: true, MaxTimestamp: 900}, kerr.InvalidRecord},
		"a time ahead":                {good, Rules{MaxBytes: good.Size(), MaxTimestamp: 899}, kerr.InvalidTimestamp},
		"a time behind":               {good, Rules{MaxBytes: good.Size(), MinTimestamp: 101, MaxTimestamp: 900}, kerr.InvalidTimestamp},
	} {
		if err := c.batch.Validate(c.rules); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestABatchMayInflateToItsBoundAndNoFurther(t *testing.T) {
	for _, size := range []int{100, 256<<10 - 11, 256 << 10, 3 << 20} {
		plain := Build(Anonymous, None, Record{Value: bytes.Repeat([]byte("ab"), size)[:size]})
		body := plain[HeaderBytes:]
		// A stream, as Java writes it, does not say how long it is.
		var stream bytes.Buffer
		w, _ := zstd.NewWriter(&stream)
		_, _ = w.Write(body[:10])
		_ = w.Flush()
		_, _ = w.Write(body[10:])
		_ = w.Close()
		batches := []Batch{withBody(plain, Zstd, stream.Bytes())}
		for _, codec := range codecs[1:] {
			batches = append(batches, withBody(plain, codec, codec.compress(nil, body)))
		}
		for _, b := range batches {
			for _, bound := range []int{0, len(body), len(body) - 1, len(body) / 3} {
				rules := anything
				rules.MaxInflatedBytes = bound
				err := b.Validate(rules)
				if fits := bound == 0 || bound == len(body); fits && err != nil || !fits && (!errors.Is(err, ErrInflatesTooFar) || !errors.Is(err, kerr.MessageTooLarge)) {
					t.Errorf("%d bytes of %s, within %d: %v", len(body), b.Codec(), bound, err)
				}
			}
		}
	}
}

func TestACreateTimeTopicClearsTheMarkOfLogAppendTime(t *testing.T) {
	b := Build(Anonymous, None, sample()...)
	b.SetLogAppendTime(5000)
	if err := b.Validate(anything); err != nil || b.LogAppendTime() || b.MaxTimestamp() != 900 || b.CheckCRC() != nil {
		t.Errorf("error %v, marked %t, largest timestamp %d, checksum %v", err, b.LogAppendTime(), b.MaxTimestamp(), b.CheckCRC())
	}
}

func TestAnUnsetLargestTimestampIsCorrected(t *testing.T) {
	b := Build(Anonymous, None, sample()...)
	b.setMaxTimestamp(NoTimestamp)
	if err := b.Validate(anything); err != nil || b.MaxTimestamp() != 900 || b.CheckCRC() != nil {
		t.Errorf("error %v, largest timestamp %d, checksum %v", err, b.MaxTimestamp(), b.CheckCRC())
	}
}

func TestSequencesWrap(t *testing.T) {
	b := Build(Producer{ID: 1, BaseSequence: math.MaxInt32 - 1}, None, sample()...)
	if b.LastSequence() != 0 {
		t.Errorf("the last sequence is %d", b.LastSequence())
	}
}

func TestAMarkerDecodesToItself(t *testing.T) {
	for _, want := range []Marker{{7, 3, true, 9}, {8, 0, false, 0}} {
		if got, err := want.Batch(1).Marker(); got != want || err != nil {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	records := slices.Repeat([]Record{{Value: make([]byte, 100)}}, 1000)
	encoded := Build(Anonymous, None, records...)
	b.SetBytes(encoded.Size())
	for b.Loop() {
		if err := encoded.Validate(anything); err != nil {
			b.Fatal(err)
		}
	}
}
