package hostile

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/test/differential/probe"
	"github.com/weirmq/weir/test/fixture"
)

// crowd is how many clients ask at once. `make memory-soak` has more.
var crowd = flag.Int("crowd", 40, "clients that ask at once for a batch to be inflated")

func zstdBatch(inflatedBytes int) batch.Batch {
	return batch.Build(batch.Anonymous, batch.Zstd, batch.Record{Timestamp: time.Now().UnixMilli(), Key: []byte("k"), Value: make([]byte, inflatedBytes)})
}

func produceFrame(topic string, records batch.Batch) []byte {
	request := &kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}}
	return frameOf(8, request)
}

// askAtOnce sends a frame on each of count connections, and has judge look at each answer.
func (s *scene) askAtOnce(count int, frame []byte, judge func(body []byte) error) {
	var clients sync.WaitGroup
	for range count {
		conn := s.dial()
		clients.Go(func() {
			body, err := ask(conn, frame)
			if err == nil {
				err = judge(body)
			}
			if err != nil {
				s.t.Error(err)
			}
		})
	}
	clients.Wait()
	s.closeAfter(0)
}

func produced(want int16) func([]byte) error {
	return func(body []byte) error {
		response := kmsg.ProduceResponse{Version: 8}
		if err := response.ReadFrom(body); err != nil {
			return err
		}
		if got := response.Topics[0].Partitions[0].ErrorCode; got != want {
			return fmt.Errorf("the write gave code %d, want %d", got, want)
		}
		return nil
	}
}

// refusedAsTooLargeOrForNow allows for a crowd so large that the queue for the large turn is full.
func refusedAsTooLargeOrForNow(body []byte) error {
	if produced(kerr.RequestTimedOut.Code)(body) == nil && bytes.Contains(body, []byte("wait for their turn")) {
		return nil
	}
	return produced(kerr.MessageTooLarge.Code)(body)
}

func foundOffsetZero(body []byte) error {
	response := kmsg.ListOffsetsResponse{Version: 1}
	if err := response.ReadFrom(body); err != nil {
		return err
	}
	if part := response.Topics[0].Partitions[0]; part.ErrorCode != 0 || part.Offset != 0 {
		return fmt.Errorf("the search gave %+v", part)
	}
	return nil
}

func TestACrowdThatInflatesLargeBatchesIsAnswered(t *testing.T) {
	s := startCapped(t, "--fsync", "never")
	large := zstdBatch(30e6)
	s.during("searches by time", func() {
		topic := s.broker.CreateTopic(1)
		s.askAtOnce(1, produceFrame(topic, large), produced(0))
		search := &kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: 1}}}}}
		s.askAtOnce(*crowd, frameOf(1, search), foundOffsetZero)
	})
	s.during("writes that are too large once uncompressed", func() {
		topic := s.broker.CreateTopic(1, "compression.type=uncompressed")
		s.askAtOnce(*crowd, produceFrame(topic, large), produced(kerr.MessageTooLarge.Code))
	})
	s.during("writes that are stored uncompressed", func() {
		topic := s.broker.CreateTopic(1, "compression.type=uncompressed", "max.message.bytes=50000000")
		s.askAtOnce(*crowd/4, produceFrame(topic, large), produced(0))
	})
	s.during("writes that take an ordinary turn, under another codec", func() {
		topic := s.broker.CreateTopic(1, "compression.type=lz4")
		s.askAtOnce(*crowd, produceFrame(topic, zstdBatch(8e6)), produced(0))
	})
	s.during("writes that inflate to 300 MB", func() {
		topic := s.broker.CreateTopic(1, "compression.type=uncompressed")
		tenfold := probe.Seal(kmsg.RecordBatch{
			Magic: 2, Attributes: int16(batch.Zstd), LastOffsetDelta: 9, NumRecords: 10, ProducerID: -1, FirstSequence: -1,
			Records: bytes.Repeat(large[batch.HeaderBytes:], 10),
		})
		s.askAtOnce(*crowd, produceFrame(topic, tenfold), refusedAsTooLargeOrForNow)
	})
	s.during("more such writes than their lane of the request pool holds", func() {
		noise := make([]byte, 1e6)
		_, _ = rand.Read(noise) // it cannot fail
		padded := batch.Build(batch.Anonymous, batch.Zstd, batch.Record{Value: noise}, batch.Record{Value: make([]byte, 40e6)})
		s.askAtOnce(100, produceFrame(s.broker.CreateTopic(1), padded), refusedAsTooLargeOrForNow)
	})
	s.server.Stop()
}

// producerIDs is how many are tried, however early the refusals begin.
var producerIDs = flag.Int64("producer-ids", 250_000, "producer ids to write with")

func TestProducerIDsWithoutEndAreRefusedAtALimitThatFits(t *testing.T) {
	const width = 500
	s := startCapped(t, "--fsync", "never", "--set", "log.flush.offset.checkpoint.interval.ms=1000")
	topic := s.broker.CreateTopic(1)
	var accepted, refused int
	s.during("new producer ids", func() {
		conn := s.dial()
		for first := int64(1e6); first < 1e6+*producerIDs; first += width {
			request := &kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
			for id := range int64(width) {
				records := batch.Build(batch.Producer{ID: first + id}, batch.None, batch.Record{Timestamp: time.Now().UnixMilli()})
				request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Records: records})
			}
			body, err := ask(conn, frameOf(8, request))
			fixture.Must(t, err)
			response := kmsg.ProduceResponse{Version: 8}
			fixture.Must(t, response.ReadFrom(body))
			for _, part := range response.Topics[0].Partitions {
				switch {
				case part.ErrorCode == 0:
					accepted++
				case part.ErrorCode == kerr.PolicyViolation.Code && strings.Contains(*part.ErrorMessage, "as many producer ids as its memory allows"):
					refused++
				default:
					t.Fatalf("a write gave %+v", part)
				}
			}
		}
	})
	t.Logf("%d producer ids were accepted, and %d refused", accepted, refused)
	if accepted < 80_000 || refused == 0 {
		t.Error("want at least 80,000 accepted, and some refused")
	}
	s.server.Stop()
	s.server.Restart() // what fitted must also load
	s.await(`weir_state_memory_bytes{pool="producers"}`, func(bytes float64) bool { return bytes >= capBytes/8 })
}

func TestOffsetsWithoutEndAreRefusedAtALimitThatFits(t *testing.T) {
	const partitions = 1000
	s := startCapped(t, "--fsync", "never")
	topic := s.broker.CreateTopic(partitions)
	commit := func(group string) int16 {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: topic}}
		for index := range int32(partitions) {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index})
		}
		body, err := ask(s.conns[0], frameOf(7, request))
		fixture.Must(t, err)
		response := kmsg.OffsetCommitResponse{Version: 7}
		fixture.Must(t, response.ReadFrom(body))
		return response.Topics[0].Partitions[0].ErrorCode
	}
	s.during("new groups that commit", func() {
		s.dial()
		groups, code := 0, int16(0)
		for ; code == 0; groups++ {
			code = commit(fmt.Sprint("group-", groups))
		}
		if again := commit("group-0"); code != kerr.PolicyViolation.Code || groups < 100 || again != 0 {
			t.Errorf("group %d was refused with %v, and the first then gets %v", groups, kerr.ErrorForCode(code), kerr.ErrorForCode(again))
		}
	})
	s.server.Stop()
}
