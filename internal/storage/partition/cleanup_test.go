package partition_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

func (r *rig) wantStart(want int64) {
	r.Helper()
	r.must(r.ApplyRetention(r.task))
	if r.restart(); r.Bounds().Start != want {
		r.Fatalf("the bounds are %+v, want the start at %d", r.Bounds(), want)
	}
}

func TestRetention(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill(7)
		r.must(r.task.Sleep(time.Hour))
		r.fill(11)
		r.wantStart(0) // no bound
		r.config.Retention.Millis = time.Minute.Milliseconds()
		r.wantStart(5) // the second segment has a new record
		r.config.Retention.Bytes = 1000
		r.wantStart(10) // without the third it would be smaller than the bound
		r.must(r.task.Sleep(time.Hour))
		r.wantStart(18)
		if r.fill(1); r.records()[0].Offset != 18 || len(r.files(".log")) != 1 {
			r.Errorf("left %v in %d segments", r.records(), len(r.files(".log")))
		}
	})
}

func TestRetentionStopsAtAnOpenTransaction(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Retention.Bytes = 0
		r.fill(6)
		_, err := r.tryWrite(batch.Producer{ID: 1, Transactional: true}, record("open=1"))
		r.must(err)
		r.fill(10)
		r.wantStart(5)
		r.endTransaction(1, 0, true)
		r.wantStart(18)
	})
}

// compact seals the log with a filler in a segment of its own, and compacts all before it.
func (r *rig) compact(memoryBytes int64) {
	r.Helper()
	r.write("filler=" + strings.Repeat("x", 880))
	for ran := true; ran; {
		var err error
		ran, err = r.Compact(r.task, memoryBytes)
		r.must(err)
	}
}

func (r *rig) wantText(readCommitted bool, want string) {
	r.Helper()
	records, err := r.consume(readCommitted, 1<<20)
	r.must(err)
	var got []string
	for _, rec := range records {
		if string(rec.Key) != "filler" {
			got = append(got, fmt.Sprintf("%d:%s=%s", rec.Offset, rec.Key, rec.Value))
		}
	}
	if text := strings.Join(got, " "); text != want {
		r.Fatalf("the log holds %q, want %q", text, want)
	}
}

func TestCompactionKeepsEachRecordsOwnHeaders(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact = true
		var records []batch.Record
		for i, key := range []string{"a", "a", "b"} {
			records = append(records, batch.Record{Key: []byte(key), Value: []byte("v"), Headers: batch.NewHeaders(batch.Header{Key: fmt.Sprint("h", i)})})
		}
		_, err := r.tryWrite(batch.Anonymous, records...)
		r.must(err)
		r.compact(1 << 20)
		r.wantText(true, "1:a=v 2:b=v")
		for _, rec := range r.records()[:2] {
			if headers := rec.Headers.List(); len(headers) != 1 || headers[0].Key != fmt.Sprint("h", rec.Offset) {
				r.Errorf("offset %d has the headers %v", rec.Offset, headers)
			}
		}
	})
}

func TestATombstoneStaysForItsRetentionAcrossARestart(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact, r.config.DeleteRetentionMillis = true, time.Hour.Milliseconds()
		r.write("a=1", "b=1", "a", "c=")
		r.compact(1 << 20)
		r.must(r.task.Sleep(59 * time.Minute))
		r.compact(1 << 20)
		r.wantText(true, "1:b=1 2:a= 3:c=")
		r.checkpoint()
		r.restart()
		r.must(r.task.Sleep(time.Minute))
		_, err := r.Compact(r.task, 1<<20)
		r.must(err)
		r.wantText(true, "1:b=1 3:c=")
	})
}

func TestCompactionLags(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact, r.config.MinCompactionLagMillis = true, time.Hour.Milliseconds()
		r.write("a=1", "a=2")
		r.compact(1 << 20)
		r.wantText(true, "0:a=1 1:a=2")

		r.config.MaxCompactionLagMillis, r.config.MinDirtyPermille = time.Hour.Milliseconds(), 1000
		r.write("a=3")
		r.must(r.task.Sleep(61 * time.Minute))
		_, err := r.Compact(r.task, 1<<20)
		r.must(err)
		r.wantText(true, "3:a=3")
	})
}

func TestKeysThatDoNotFitInMemoryTakeSeveralPasses(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact = true
		r.write("a=1", "b=1", "c=1", "d=1", "a=2", "b=2", "c=2", "d=2")
		r.compact(2 * seglog.KeyBytes)
		r.wantText(true, "4:a=2 5:b=2 6:c=2 7:d=2")
	})
}

func TestCompactionAndTransactions(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact = true
		r.write("a=1", "b=1")
		for id, pair := range []string{"a=aborted", "b=open"} {
			_, err := r.tryWrite(batch.Producer{ID: int64(id), Transactional: true}, record(pair))
			r.must(err)
		}
		r.endTransaction(0, 0, false)
		r.compact(1 << 20)
		r.wantText(false, "0:a=1 1:b=1 2:a=aborted 3:b=open")
		r.endTransaction(1, 0, true)
		r.compact(1 << 20)
		r.wantText(false, "0:a=1 3:b=open")
	})
}

func TestBatchesThatCompactionEmptiedDoNotMisleadASearchByTime(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact = true
		now := r.task.Now().UnixMilli()
		for id := range int64(3) { // each fills a segment, and its header stays
			rec := record("a=" + strings.Repeat("x", 880))
			rec.Timestamp = now + 1000
			_, err := r.tryWrite(batch.Producer{ID: id}, rec)
			r.must(err)
		}
		r.write("a=last")
		r.compact(1 << 20)
		r.wantText(true, "3:a=last")
		found, ok, err := r.OffsetForTime(r.task, now, false)
		if r.must(err); !ok || found.Offset != 3 {
			r.Errorf("the search by time gave %+v, %t", found, ok)
		}
		found, ok, err = r.Newest(r.task, false)
		if r.must(err); !ok || found.Offset < 3 {
			r.Errorf("the newest record is %+v, %t", found, ok)
		}
	})
}
