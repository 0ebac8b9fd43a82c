package behaviours

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
)

const inFlight = 5

var withoutIdempotence = []kgo.Opt{kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(inFlight)}

// producer returns a client whose Produce requests, numbered from 0, pass a judge.
func (s *scenario) producer(judge func(int, *kmsg.ProduceRequest) verdict, options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	var seen atomic.Int32
	through := newProxy(s.t, func(request kmsg.Request) verdict {
		if produce, ok := request.(*kmsg.ProduceRequest); ok {
			return judge(int(seen.Add(1))-1, produce)
		}
		return verdict{}
	})
	return s.Client(append([]kgo.Opt{
		through.dialer(), kgo.DefaultProduceTopic(s.topic), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.AlwaysRetryEOF(),
		kgo.ProduceRequestTimeout(fixture.Patience), // so that the only retries are those that the test causes
	}, options...)...)
}

func (s *scenario) send(producer *kgo.Client, value string) (offset int64) {
	s.t.Helper()
	record, err := producer.ProduceSync(fixture.Context(s.t), kgo.StringRecord(value)).First()
	fixture.Must(s.t, err)
	return record.Offset
}

func TestIdempotentRetry(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		options    []kgo.Opt
		wantOffset int64
		wantLog    []string
	}{
		"with idempotence":    {nil, 0, []string{"payment"}},
		"without idempotence": {withoutIdempotence, 1, []string{"payment", "payment"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScenario(t)
			var attempts atomic.Int32
			producer := s.producer(func(number int, _ *kmsg.ProduceRequest) verdict {
				attempts.Add(1)
				return verdict{dropResponse: number == 0}
			}, test.options...)
			expectEqual(t, "acknowledged offset", s.send(producer, "payment"), test.wantOffset)
			expectEqual(t, "attempts", attempts.Load(), 2)
			expectEqual(t, "log", fixture.Values(s.ReadAll(s.topic)), test.wantLog)
		})
	}
}

func TestIdempotentOrdering(t *testing.T) {
	t.Parallel()
	t.Run("with idempotence", func(t *testing.T) {
		t.Parallel()
		expectEqual(t, "log", failFirstOfFive(t), []string{"0", "1", "2", "3", "4", "5"})
	})
	t.Run("without idempotence", func(t *testing.T) {
		t.Parallel()
		// What follows depends on the client: franz-go sends 2 to 5 again too.
		log := failFirstOfFive(t, withoutIdempotence...)
		expectEqual(t, "start of the log", log[:min(len(log), 6)], []string{"0", "2", "3", "4", "5", "1"})
	})
}

// failFirstOfFive writes 0, and then 1 to 5 in five requests that are all in
// flight when the first of them fails. It returns the log.
func failFirstOfFive(t *testing.T, options ...kgo.Opt) []string {
	t.Helper()
	s := newScenario(t)
	arrived, allInFlight := make(chan struct{}, inFlight), make(chan struct{})
	producer := s.producer(func(number int, request *kmsg.ProduceRequest) verdict {
		if number >= 1 && number <= inFlight {
			arrived <- struct{}{}
		}
		if number == 1 {
			return verdict{answer: refusal(request, kerr.NotEnoughReplicas), holdResponse: allInFlight}
		}
		return verdict{}
	}, options...)

	s.send(producer, "0") // franz-go sends one request at a time until one has succeeded
	ctx := fixture.Context(t)
	results := kgo.AbortingFirstErrPromise(producer)
	for value := 1; value <= inFlight; value++ {
		producer.Produce(ctx, kgo.StringRecord(strconv.Itoa(value)), results.Promise())
		select {
		case <-arrived:
		case <-ctx.Done():
			t.Fatalf("request %d was not sent while the others were in flight", value)
		}
	}
	close(allInFlight)
	fixture.Must(t, results.Err())
	return fixture.Values(s.ReadAll(s.topic))
}

// refusal answers a request that writes to one partition.
func refusal(request *kmsg.ProduceRequest, cause *kerr.Error) kmsg.Response {
	partition := kmsg.NewProduceResponseTopicPartition()
	partition.ErrorCode, partition.BaseOffset = cause.Code, -1
	return &kmsg.ProduceResponse{Version: request.Version, Topics: []kmsg.ProduceResponseTopic{{
		Topic: request.Topics[0].Topic, TopicID: request.Topics[0].TopicID,
		Partitions: []kmsg.ProduceResponseTopicPartition{partition},
	}}}
}

func TestIdempotentRestart(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	for range 2 {
		application := s.Client(kgo.DefaultProduceTopic(s.topic))
		s.send(application, "payment")
		application.Close()
	}
	log := s.ReadAll(s.topic)
	expectEqual(t, "log", fixture.Values(log), []string{"payment", "payment"})
	if ids := []int64{log[0].ProducerID, log[1].ProducerID}; ids[0] == ids[1] || slices.Min(ids) < 0 {
		t.Errorf("the producer ids are %v, want two different ones", ids)
	}
}
