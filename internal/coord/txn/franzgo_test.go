package txn_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/weirtest"
)

// site is a broker on a real socket, and franz-go clients of one generation.
type site struct {
	*testing.T
	ctx      context.Context
	broker   *weirtest.Broker
	protocol txn.Protocol
}

func withFranzGo(t *testing.T, test func(site)) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		test(site{t, ctx, weirtest.New(t, weirtest.WithTopic(topic, 1), weirtest.WithTopic("inputs", 1)), protocol})
	})
}

func (s site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) options(options ...kgo.Opt) []kgo.Opt {
	if s.protocol == txn.V1 {
		options = append(options, kgo.MaxVersions(kversion.V3_8_0()))
	}
	return append(options, kgo.SeedBrokers(s.broker.Addr()), kgo.DefaultProduceTopic(topic))
}

func (s site) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(s.options(options...)...)
	s.check(err)
	s.Cleanup(client.Close)
	return client
}

func (s site) produce(client *kgo.Client, value string) {
	s.Helper()
	s.check(client.ProduceSync(s.ctx, kgo.StringRecord(value)).FirstErr())
}

func (s site) begin(client *kgo.Client, value string) {
	s.Helper()
	s.check(client.BeginTransaction())
	s.produce(client, value)
}

// wantRecords reads as many records from the topic's start as want has words.
func (s site) wantRecords(level kgo.IsolationLevel, want string) {
	s.Helper()
	reader := s.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level))
	var got []string
	for len(got) < len(strings.Fields(want)) {
		fetches := reader.PollFetches(s.ctx)
		s.check(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if strings.Join(got, " ") != want {
		s.Errorf("read %q, want %q", got, want)
	}
}

func (s site) wantStableOffset(want int64) {
	s.Helper()
	listed, err := kadm.NewClient(s.connect()).ListCommittedOffsets(s.ctx, topic)
	s.check(err)
	if got := listed[topic][0].Offset; got != want {
		s.Errorf("the last stable offset is %d, want %d", got, want)
	}
}

func TestTxnReadUncommitted(t *testing.T) {
	withFranzGo(t, func(s site) {
		writer := s.connect(kgo.TransactionalID("p"))
		s.begin(writer, "aborted")
		s.check(writer.EndTransaction(s.ctx, kgo.TryAbort))
		s.begin(writer, "committed")
		s.check(writer.EndTransaction(s.ctx, kgo.TryCommit))
		s.wantRecords(kgo.ReadUncommitted(), "aborted committed")
		s.wantRecords(kgo.ReadCommitted(), "committed")
	})
}

func TestTxnZombieFencing(t *testing.T) {
	withFranzGo(t, func(s site) {
		zombie, successor := s.connect(kgo.TransactionalID("p")), s.connect(kgo.TransactionalID("p"))
		s.begin(zombie, "zombie")
		s.begin(successor, "successor")
		if err := zombie.EndTransaction(s.ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
			s.Errorf("the zombie's commit gave %v", err)
		}
		s.check(successor.EndTransaction(s.ctx, kgo.TryCommit))
		s.wantRecords(kgo.ReadCommitted(), "successor")
	})
}

// requestLog notes the requests that write.
type requestLog struct {
	mu   sync.Mutex
	keys []kmsg.Key
}

func (l *requestLog) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key := kmsg.Key(key); key == kmsg.Produce || key == kmsg.AddPartitionsToTxn || key == kmsg.EndTxn {
		l.keys = append(l.keys, key)
	}
}

func (l *requestLog) want(s site, want ...kmsg.Key) {
	s.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.keys, want) {
		s.Errorf("the requests were %v, want %v", l.keys, want)
	}
}

func TestTxnCommitWait(t *testing.T) {
	withFranzGo(t, func(s site) {
		var plainRequests, transactionalRequests requestLog
		plain, writer := s.connect(kgo.WithHooks(&plainRequests)), s.connect(kgo.TransactionalID("p"), kgo.WithHooks(&transactionalRequests))
		s.begin(writer, "held")
		s.produce(plain, "behind")
		s.wantRecords(kgo.ReadUncommitted(), "held behind")
		s.wantStableOffset(0)
		s.check(writer.EndTransaction(s.ctx, kgo.TryCommit))
		s.wantRecords(kgo.ReadCommitted(), "held behind")

		plainRequests.want(s, kmsg.Produce)
		if s.protocol == txn.V1 {
			transactionalRequests.want(s, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn)
		} else {
			transactionalRequests.want(s, kmsg.Produce, kmsg.EndTxn)
		}
	})
}

func TestTxnTimeout(t *testing.T) {
	withFranzGo(t, func(s site) {
		const patience = 5 * time.Minute
		s.begin(s.connect(kgo.TransactionalID("p"), kgo.TransactionTimeout(patience)), "abandoned")
		s.produce(s.connect(), "behind")
		s.wantStableOffset(0)
		s.broker.Advance(patience)
		s.wantRecords(kgo.ReadCommitted(), "behind")
	})
}

func TestTxnAbortWithoutRewind(t *testing.T) {
	withFranzGo(t, func(s site) {
		inputs := strings.Fields("a b c")
		feeder := s.connect()
		for _, value := range inputs {
			s.check(feeder.ProduceSync(s.ctx, &kgo.Record{Topic: "inputs", Value: []byte(value)}).FirstErr())
		}
		// A session would rewind after an abort, so this loop sends the offsets by itself.
		reader, writer := s.connect(kgo.ConsumeTopics("inputs")), s.connect(kgo.TransactionalID("p"))
		for range inputs {
			fetches := reader.PollRecords(s.ctx, 1)
			s.check(fetches.Err())
			input := fetches.Records()[0]
			s.begin(writer, string(input.Value))
			s.sendOffset(writer, input)
			s.check(writer.EndTransaction(s.ctx, string(input.Value) != "b"))
		}
		s.wantRecords(kgo.ReadCommitted(), "a c")
		offsets, err := kadm.NewClient(feeder).FetchOffsets(kadm.RequireStable(s.ctx), group)
		for ; err != nil || offsets.Error() != nil; offsets, err = kadm.NewClient(feeder).FetchOffsets(kadm.RequireStable(s.ctx), group) {
			s.check(s.ctx.Err())
		}
		if got := offsets["inputs"][0].At; got != 3 {
			s.Errorf("the group is at %d, want 3: past the lost input", got)
		}
	})
}

func (s site) sendOffset(writer *kgo.Client, input *kgo.Record) {
	id, epoch, err := writer.ProducerID(s.ctx)
	s.check(err)
	if s.protocol == txn.V1 {
		added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: "p", ProducerID: id, ProducerEpoch: epoch, Group: group}).RequestWith(s.ctx, writer)
		s.check(err)
		s.check(kerr.ErrorForCode(added.ErrorCode))
	}
	request := (&producer{id: "p", Producer: txn.Producer{ID: id, Epoch: epoch}}).commitRequest(input.Offset + 1)
	request.Topics[0].Topic = input.Topic
	sent, err := request.RequestWith(s.ctx, writer)
	s.check(err)
	s.check(kerr.ErrorForCode(sent.Topics[0].Partitions[0].ErrorCode))
}
