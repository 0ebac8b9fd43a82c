package behaviours

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

const (
	streamLength = 16
	pollSize     = 4
)

var (
	shortInterval = kgo.AutoCommitInterval(100 * time.Millisecond)
	longInterval  = kgo.AutoCommitInterval(time.Hour)
)

// stream is a scenario whose topic has 16 records, with a count of how often the
// application processed each.
type stream struct {
	*scenario
	processed [streamLength]int
}

func newStream(t *testing.T) *stream {
	t.Helper()
	s := &stream{scenario: newScenario(t)}
	// One batch, so that a consumer has a full poll whenever it has any record.
	producer := s.Client(kgo.DefaultProduceTopic(s.topic), kgo.ManualFlushing())
	for range streamLength {
		producer.Produce(t.Context(), kgo.StringRecord("order"), nil)
	}
	fixture.Must(t, producer.Flush(fixture.Context(t)))
	expectEqual(t, "log end", s.Ends(s.topic), fixture.Offsets{0: streamLength})
	return s
}

func (s *stream) process(records []*kgo.Record) {
	for _, record := range records {
		s.processed[record.Offset]++
	}
}

func (s *stream) awaitCommit(offset int64) {
	s.t.Helper()
	s.AwaitCommitted(s.group, fixture.Offsets{0: offset})
}

// expectAfterTakeover has a new member process the rest, and checks the outcome.
func (s *stream) expectAfterTakeover(wantLost, wantDuplicated []int) {
	s.t.Helper()
	successor := s.consumer(earliest)
	for s.processed[streamLength-1] == 0 {
		s.process(successor.poll(pollSize))
	}
	var lost, duplicated []int
	for offset, times := range s.processed {
		if times == 0 {
			lost = append(lost, offset)
		} else if times > 1 {
			duplicated = append(duplicated, offset)
		}
	}
	expectEqual(s.t, "lost", lost, wantLost)
	expectEqual(s.t, "duplicated", duplicated, wantDuplicated)
}

// franz-go commits from a timer of its own. The Java client commits inside
// poll(), and package java holds it to the exact timeline.
func TestAutoCommit(t *testing.T) {
	t.Parallel()
	s := newStream(t)
	c := s.consumer(earliest, mortal, shortInterval)
	s.process(c.poll(pollSize))
	for _, reachedByEarlierPolls := range []int64{4, 8, 12} {
		s.process(c.poll(pollSize))
		s.awaitCommit(reachedByEarlierPolls)
	}
	c.die()
	s.consumer(earliest).expect("12:order", "13:order", "14:order", "15:order")
}

func TestAutoCommitCrash(t *testing.T) {
	t.Parallel()
	s := newStream(t)
	c := s.consumer(earliest, mortal)
	s.process(c.poll(pollSize)[:2])
	c.die()
	s.expectAfterTakeover(nil, []int{0, 1})
}

func TestAutoCommitShortInterval(t *testing.T) {
	t.Parallel()
	processTen := func(s *stream, interval kgo.Opt) *consumer {
		c := s.consumer(earliest, mortal, interval)
		s.process(slices.Concat(c.poll(pollSize), c.poll(pollSize), c.poll(pollSize)[:2]))
		return c
	}
	t.Run("long", func(t *testing.T) {
		t.Parallel()
		s := newStream(t)
		processTen(s, longInterval).die()
		s.expectAfterTakeover(nil, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9})
	})
	t.Run("short", func(t *testing.T) {
		t.Parallel()
		s := newStream(t)
		c := processTen(s, shortInterval)
		s.awaitCommit(8)
		c.die()
		s.expectAfterTakeover(nil, []int{8, 9})
	})
}

func TestAutoCommitAsyncLoss(t *testing.T) {
	t.Parallel()
	s := newStream(t)
	c := s.consumer(earliest, mortal, shortInterval)
	workerQueue := slices.Concat(c.poll(pollSize), c.poll(pollSize))
	s.awaitCommit(4)
	s.process(workerQueue[:2])
	c.die()
	s.expectAfterTakeover([]int{2, 3}, nil)
}

func TestManualCommit(t *testing.T) {
	t.Parallel()
	t.Run("after processing is at least once", func(t *testing.T) {
		t.Parallel()
		s := newStream(t)
		c := s.consumer(earliest, mortal, noAutoCommit)
		s.process(c.poll(pollSize))
		c.commit()
		s.process(c.poll(pollSize)[:2])
		c.die()
		s.expectAfterTakeover(nil, []int{4, 5})
	})
	t.Run("before processing is at most once", func(t *testing.T) {
		t.Parallel()
		s := newStream(t)
		c := s.consumer(earliest, mortal, noAutoCommit)
		for _, finished := range []int{pollSize, 2} {
			records := c.poll(pollSize)
			c.commit()
			s.process(records[:finished])
		}
		c.die()
		s.expectAfterTakeover([]int{6, 7}, nil)
	})
}
