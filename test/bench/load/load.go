// Package load is the clients of the benchmark. Every broker gets the same ones, and a load fails unless all that it wrote was acknowledged or read.
package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Broker is what a load is aimed at. Topics get a replica on each node.
type Broker interface {
	Addresses() []string
	TopicSettings() map[string]*string
	CPUTime() time.Duration
}

// Figure is one result of one round.
type Figure struct {
	Name  string
	Value float64
}

// Round runs a load once. It calls settle between its preparations and what it times.
type Round func(settle func() error) ([]Figure, error)

// Load makes the topics and clients that its rounds share. They last until the context ends.
type Load func(context.Context, Broker) (Round, error)

// PollInterval is the pause between two tries of something that is awaited.
const PollInterval = 10 * time.Millisecond

var names atomic.Int64

func newName() string { return fmt.Sprint("bench-", names.Add(1)) }

// Connect returns a client that lasts until the context ends. It pauses between tries as Java's does:
// franz-go's own pauses, of up to five seconds, would hide the broker's part.
func Connect(ctx context.Context, addresses []string, options ...kgo.Opt) (*kgo.Client, error) {
	const retryPause = 100 * time.Millisecond
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addresses...), kgo.MetadataMinAge(retryPause), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
		kgo.AlwaysRetryEOF(), kgo.RequestRetries(1000), kgo.RetryTimeout(2 * time.Minute), kgo.UnknownTopicRetries(1000),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}, options...)...)
	if err == nil {
		context.AfterFunc(ctx, client.Close)
	}
	return client, err
}

// Topic is a topic of the benchmark.
type Topic struct {
	Name string
	// Leaders has the address of each partition's leader.
	Leaders []string
	Client  *kgo.Client
}

// NewTopic returns once every partition is in sync on every node.
func NewTopic(ctx context.Context, broker Broker, partitions int) (*Topic, error) {
	client, err := Connect(ctx, broker.Addresses(), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	topic, admin, nodes := &Topic{Name: newName(), Client: client}, kadm.NewClient(client), len(broker.Addresses())
	for listed := 0; listed < nodes; {
		response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, client)
		if err != nil {
			return nil, err
		} else if listed = len(response.Brokers); listed < nodes {
			time.Sleep(PollInterval)
		}
	}
	admin.SetTimeoutMillis(int32(time.Minute.Milliseconds()))
	if _, err := admin.CreateTopic(ctx, int32(partitions), int16(nodes), broker.TopicSettings(), topic.Name); err != nil {
		return nil, fmt.Errorf("creating a topic: %w", err)
	}
	return topic, topic.AwaitInSync(ctx, nodes)
}

// AwaitInSync waits until each partition has a leader and so many replicas in sync, and sets Leaders.
func (t *Topic) AwaitInSync(ctx context.Context, replicas int) error {
	for ; ctx.Err() == nil; time.Sleep(PollInterval) {
		response, err := t.Metadata(ctx, t.Client)
		if err != nil || len(response.Topics[0].Partitions) == 0 {
			continue
		}
		addresses := map[int32]string{}
		for _, broker := range response.Brokers {
			addresses[broker.NodeID] = fmt.Sprint(broker.Host, ":", broker.Port)
		}
		ready := true
		t.Leaders = make([]string, len(response.Topics[0].Partitions))
		for _, partition := range response.Topics[0].Partitions {
			t.Leaders[partition.Partition] = addresses[partition.Leader]
			ready = ready && addresses[partition.Leader] != "" && len(partition.ISR) == replicas
		}
		if ready {
			return nil
		}
	}
	return fmt.Errorf("waiting for %s to be in sync: %w", t.Name, ctx.Err())
}

// Metadata asks about the topic.
func (t *Topic) Metadata(ctx context.Context, of kmsg.Requestor) (*kmsg.MetadataResponse, error) {
	return (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &t.Name}}}).RequestWith(ctx, of)
}

// CheckRecords fails unless the topic holds exactly so many.
func (t *Topic) CheckRecords(ctx context.Context, acknowledged int) error {
	ends, err := kadm.NewClient(t.Client).ListEndOffsets(ctx, t.Name)
	var held int64
	ends.Each(func(end kadm.ListedOffset) { held += end.Offset })
	if err == nil && held != int64(acknowledged) {
		err = errors.Join(fmt.Errorf("the topic holds %d records, and %d were acknowledged", held, acknowledged), ends.Error())
	}
	return err
}

// Touch writes an empty record to each partition, through the client's retries, so that all are known to take writes.
func (t *Topic) Touch(ctx context.Context) error {
	records := make([]*kgo.Record, len(t.Leaders))
	for index := range records {
		records[index] = &kgo.Record{Topic: t.Name, Partition: int32(index)}
	}
	return t.Client.ProduceSync(ctx, records...).FirstErr()
}

// awaitCopies waits until every node has as much of each partition as any. Weir acknowledges a write that
// a majority has, and Kafka one that all have, so without this Weir's last replica would be off the clock.
func (t *Topic) awaitCopies(ctx context.Context, nodes int) error {
	for ; nodes > 1; time.Sleep(PollInterval) {
		described, err := kadm.NewClient(t.Client).DescribeAllLogDirs(ctx, nil)
		if err != nil {
			return err
		}
		sizes := map[int32][]int64{}
		for _, dirs := range described {
			dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
				if p.Topic == t.Name {
					sizes[p.Partition] = append(sizes[p.Partition], p.Size)
				}
			})
		}
		copied := 0
		for _, copies := range sizes {
			if len(copies) == nodes && copies[0] > 0 && slices.Min(copies) == slices.Max(copies) {
				copied++
			}
		}
		if copied == len(t.Leaders) {
			return nil
		}
	}
	return nil
}

// InNewTopic makes a load whose rounds each have a topic, and a context, of their own.
func InNewTopic(partitions int, run func(context.Context, Broker, *Topic) ([]Figure, error)) Load {
	return func(ctx context.Context, broker Broker) (Round, error) {
		return func(settle func() error) ([]Figure, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			topic, err := NewTopic(ctx, broker, partitions)
			if err == nil {
				err = settle()
			}
			if err != nil {
				return nil, err
			}
			figures, err := run(ctx, broker, topic)
			_, deleteErr := kadm.NewClient(topic.Client).DeleteTopic(ctx, topic.Name)
			return figures, errors.Join(err, deleteErr)
		}, nil
	}
}

// cost is what some work took.
type cost struct{ elapsed, brokerCPU time.Duration }

func measure(broker Broker, work func() error) (cost, error) {
	before, began := broker.CPUTime(), time.Now()
	err := work()
	return cost{time.Since(began), broker.CPUTime() - before}, err
}

// writeAndRead times one write of so many bytes of values, and the mean of as many reads of them as fill half a second.
func writeAndRead(ctx context.Context, broker Broker, topic *Topic, bytes int, write, read func() error) ([]Figure, error) {
	const leastReadTime = time.Second / 2
	writing, err := measure(broker, func() error {
		if err := write(); err != nil {
			return err
		}
		return topic.awaitCopies(ctx, len(broker.Addresses()))
	})
	if err != nil {
		return nil, err
	}
	var reads float64
	reading, err := measure(broker, func() (err error) {
		for began := time.Now(); err == nil && time.Since(began) < leastReadTime; reads++ {
			err = read()
		}
		return err
	})
	gigabytes := float64(bytes) / 1e9
	return []Figure{
		{"written, MB/s", 1000 * gigabytes / writing.elapsed.Seconds()},
		{"read, MB/s", 1000 * gigabytes * reads / reading.elapsed.Seconds()},
		{"broker CPU, s/GB", (writing.brokerCPU.Seconds() + reading.brokerCPU.Seconds()/reads) / gigabytes},
	}, err
}

// values returns different values of one size, like JSON events, which zstd shrinks about four times.
func values(count, size int) [][]byte {
	random := rand.New(rand.NewPCG(1, 1))
	states := []string{"created", "paid", "packed", "shipped", "delivered", "returned"}
	list := make([][]byte, count)
	for i := range list {
		for len(list[i]) < size {
			list[i] = fmt.Appendf(list[i], `{"order":%d,"customer":"%08x","state":%q,"cents":%d,"currency":"EUR"}`,
				random.IntN(1e7), random.Uint32(), states[random.IntN(len(states))], random.IntN(1e5))
		}
		list[i] = list[i][:size]
	}
	return list
}

// readAll polls until count records have come.
func readAll(ctx context.Context, consumer *kgo.Client, count int, each func(*kgo.Record)) error {
	for count > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("with %d records to come: %w", count, err)
		}
		fetches.EachRecord(each)
		count -= fetches.NumRecords()
	}
	return nil
}

// writeAll writes count records, spread over the topic's partitions.
func writeAll(ctx context.Context, producer *kgo.Client, topic *Topic, count int, pool [][]byte) error {
	outcome := kgo.AbortingFirstErrPromise(producer)
	for i := range count {
		producer.Produce(ctx, &kgo.Record{Topic: topic.Name, Partition: int32(i % len(topic.Leaders)), Value: pool[i%len(pool)]}, outcome.Promise())
	}
	return errors.Join(producer.Flush(ctx), outcome.Err())
}

// Millis is d as a figure.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }
