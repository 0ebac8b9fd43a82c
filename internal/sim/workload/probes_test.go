package workload_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const (
	// probeTopic has a partition for each node, which that node leads at first.
	probeTopic = "probes"
	// archiveTopic is written once, and read again and again.
	archiveTopic = "archive"
	// shards is the number of partitions of each internal topic. Each has its probes.
	shards = 2
)

// placed lists the replicas of some partitions, of which the first is led by a given node and the others by those after it.
func (o *ordeal) placed(partitions int, first int32) (placement [][]int32) {
	size := int32(len(o.cluster.Nodes))
	for index := range int32(partitions) {
		leader := first - 1 + index
		placement = append(placement, []int32{leader%size + 1, (leader+1)%size + 1, (leader+2)%size + 1})
	}
	return placement
}

func (o *ordeal) anyNode() int32 { return choose(o.random, o.health.Nodes...) }

// keyIn returns a group's name or a transactional id that belongs to one partition of the internal topics.
func keyIn(shard int32, prefix string) string {
	for number := 0; ; number++ {
		if key := fmt.Sprint(prefix, "-", number); coord.PartitionFor(key, shards) == shard {
			return key
		}
	}
}

func shardOf(topic, key string) client.Partition {
	return client.Partition{Topic: topic, Index: coord.PartitionFor(key, shards)}
}

func (o *ordeal) startProbes() error {
	size := len(o.cluster.Nodes)
	if err := o.admin.CreateTopicOn(o.task, probeTopic, o.placed(size, 1), nil); err != nil {
		return err
	}
	for index := range int32(size) {
		o.probePartition(client.Partition{Topic: probeTopic, Index: index})
	}
	for shard := range int32(shards) {
		o.probeGroup(keyIn(shard, "committers"))
		o.probeTransactions(keyIn(shard, "transactor"), keyIn(int32(o.random.IntN(shards)), "transactors"))
		if err := o.probeShareGroup(keyIn(shard, "sharers")); err != nil {
			return err
		}
	}
	return o.settleIn()
}

// requestTimeout leaves time to give up on a silent node more than once within the bound.
func (o *ordeal) requestTimeout() time.Duration { return o.bound / 5 }

func (o *ordeal) with(properties client.Properties) client.Properties {
	all := client.Properties{"request.timeout.ms": fmt.Sprint(o.requestTimeout().Milliseconds())}
	maps.Copy(all, properties)
	return all
}

// newProducer needs no producer id, and so nothing but its partitions.
func (o *ordeal) newProducer(t *sched.Task) (*client.Producer, error) {
	return client.NewProducer(t.Scope(), o.env, o.with(client.Properties{"enable.idempotence": "false", "linger.ms": "0"}))
}

func (o *ordeal) newReader(t *sched.Task, p client.Partition) (*client.Consumer, error) {
	reader, err := client.NewConsumer(t.Scope(), o.env, o.with(client.Properties{"auto.offset.reset": "earliest"}))
	if err != nil {
		return nil, err
	}
	return reader, reader.Assign(p)
}

func write(t *sched.Task, producer *client.Producer, p client.Partition, value string) (offset int64, err error) {
	delivery, err := producer.Send(t, client.Message{Topic: p.Topic, Partition: &p.Index, Value: []byte(value)})
	if err != nil {
		return -1, err
	}
	return delivery.Wait(t)
}

// read wants some values from an offset on, and reports any other bytes that it is given.
func (o *ordeal) read(t *sched.Task, reader *client.Consumer, from client.Offset, values ...string) error {
	err := reader.Seek(from)
	for len(values) > 0 && err == nil {
		var records []client.Record
		records, err = reader.Poll(t, time.Minute)
		for _, r := range records[:min(len(records), len(values))] {
			if r.Offset != from.Offset || string(r.Value) != values[0] {
				o.report(check.Garbled, "%v is %.40q, and a reader got %.40q at offset %d", check.Place(from), values[0], r.Value, r.Offset)
			}
			from.Offset++
			values = values[1:]
		}
	}
	if refusal := new(*kerr.Error); err != nil && t.Err() == nil && !errors.As(err, refusal) {
		o.report(check.Garbled, "a reader could not decode what it fetched from %v: %v", check.Place(from), err)
	}
	return err
}

// probePartition writes a record, and reads it back.
func (o *ordeal) probePartition(partition client.Partition) {
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		producer, producerErr := o.newProducer(t)
		reader, readerErr := o.newReader(t, partition)
		return func() error {
			value := t.Now().Format(time.RFC3339Nano)
			p.step = "write"
			offset, err := write(t, producer, partition, value)
			if err != nil {
				return err
			}
			p.step = "read"
			return o.read(t, reader, client.Offset{Partition: partition, Offset: offset}, value)
		}, cmp.Or(producerErr, readerErr)
	}
	o.start(&probe{name: fmt.Sprint("the client of ", partition), connect: connect, isOwed: o.needs(partition)})
}

// probeGroup commits an offset, and fetches it.
func (o *ordeal) probeGroup(group string) {
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		admin := client.NewAdmin(t.Scope(), o.env)
		admin.SetRequestTimeout(o.requestTimeout())
		return func() error {
			p.step = "commit"
			if err := admin.Commit(t, group, client.Offset{Partition: client.Partition{Topic: probeTopic}, Offset: 1}); err != nil {
				return err
			}
			p.step = "fetch its offset"
			found, err := admin.Commits(t, group)
			if err == nil && len(found) == 0 {
				o.report(check.CommitLost, "group %s has no offset", group)
			}
			return err
		}, nil
	}
	// A new coordinator catches up with the metadata before it serves.
	o.start(&probe{name: "group " + group, connect: connect, isOwed: o.needs(shardOf(meta.OffsetsTopic, group), metadataLog)})
}

// probeTransactions commits records for two partitions that different nodes lead, and a group's offset. A
// transaction cannot begin until the markers of the last are written, so those must make progress too.
func (o *ordeal) probeTransactions(id, group string) {
	order := o.random.Perm(len(o.cluster.Nodes))
	partitions := []client.Partition{{Topic: probeTopic, Index: int32(order[0])}, {Topic: probeTopic, Index: int32(order[1])}}
	generation := choose(o.random, "1", "2")
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		producer, err := client.NewProducer(t.Scope(), o.env, o.with(client.Properties{"transactional.id": id, "weir.transaction.version": generation}))
		if err != nil {
			return nil, err
		}
		p.step = "init"
		return func() error {
			p.step = "write"
			err := producer.BeginTransaction()
			for _, partition := range partitions {
				if err == nil {
					_, err = write(t, producer, partition, id)
				}
			}
			if err == nil {
				p.step = "send offsets"
				err = producer.SendOffsetsToTransaction(t, client.Outsider(group), client.Offset{Partition: partitions[0], Offset: 1})
			}
			if err == nil {
				p.step = "commit"
				err = producer.CommitTransaction(t)
			}
			return err
		}, producer.InitTransactions(t)
	}
	// A producer id may have to come from the metadata.
	needed := append([]client.Partition{shardOf(meta.TransactionsTopic, id), shardOf(meta.OffsetsTopic, group), metadataLog}, partitions...)
	o.start(&probe{name: fmt.Sprintf("%s of generation %s on %v", id, generation, partitions), connect: connect, isOwed: o.needs(needed...)})
}

// probeShareGroup writes a record to a topic of the group's own, and acquires and accepts what is there.
func (o *ordeal) probeShareGroup(group string) error {
	partition := client.Partition{Topic: "for-" + group}
	if err := o.admin.CreateTopicOn(o.task, partition.Topic, o.placed(1, o.anyNode()), nil); err != nil {
		return err
	}
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		producer, producerErr := o.newProducer(t)
		member, err := client.NewShareConsumer(t.Scope(), o.env, o.with(client.Properties{"group.id": group}))
		if err := cmp.Or(producerErr, err); err != nil {
			return nil, err
		}
		member.Subscribe(partition.Topic)
		return func() (err error) {
			// A record may be locked for a session that has gone, so it writes another whenever none comes.
			for records := []client.Record(nil); len(records) == 0 && err == nil; {
				p.step = "write"
				if _, err := write(t, producer, partition, group); err != nil {
					return err
				}
				p.step = "acquire"
				records, err = member.Poll(t, time.Second)
			}
			if err != nil {
				return err
			}
			p.step = "acknowledge"
			return member.CommitSync(t)
		}, nil
	}
	needed := []client.Partition{partition, shardOf(meta.OffsetsTopic, group), shardOf(meta.ShareStateTopic, group), metadataLog}
	o.start(&probe{name: "share group " + group, connect: connect, isOwed: o.needs(needed...)})
	return nil
}

// probeArchive fills a topic, whose first leader is given, and then reads all of it again and again.
func (o *ordeal) probeArchive(leader int32) error {
	const batches, valueBytes = 12, 1000
	archive := client.Partition{Topic: archiveTopic}
	if err := o.admin.CreateTopicOn(o.task, archive.Topic, o.placed(1, leader), nil); err != nil {
		return err
	}
	var values []string
	for i := range batches {
		values = append(values, strings.Repeat(string(rune('a'+i)), valueBytes))
	}
	if err := o.seed(archive, values...); err != nil {
		return err
	}
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		p.step = "read"
		reader, err := o.newReader(t, archive)
		return func() error {
			if err := t.Sleep(max(o.archiveOpensAt.Sub(t.Now()), 0)); err != nil {
				return err
			}
			return o.read(t, reader, client.Offset{Partition: archive}, values...)
		}, err
	}
	o.start(&probe{name: "the reader of " + archive.Topic, connect: connect, isOwed: o.needs(archive)})
	return o.settleIn()
}

// seed writes each value once, as a batch of its own.
func (o *ordeal) seed(p client.Partition, values ...string) error {
	scope := o.task.Scope().Child()
	defer scope.Cancel()
	producer, err := client.NewProducer(scope, o.node.Env(o.task), o.with(client.Properties{"linger.ms": "0"}))
	for _, value := range values {
		if err == nil {
			_, err = write(o.task, producer, p, value)
		}
	}
	return err
}

// probeNode wants a node to answer. One that does not must close the connection if it can, and no healthy node may list it.
func (o *ordeal) probeNode(suspect *node.Node) {
	brokersOnly := func() kmsg.Request { return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}} }
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		return func() error {
			p.step = "be answered or closed"
			askedAt := t.Now()
			_, err := ask[*kmsg.MetadataResponse](t, suspect, brokersOnly(), rpc.Newest, o.requestTimeout())
			if hung := t.Now().Sub(askedAt) >= o.requestTimeout(); err == nil || hung && !slices.Contains(o.silent, suspect.ID) {
				return err
			}
			p.step = "be answered, or else see the node unlisted"
			for _, id := range o.core(metadataLog) {
				view, err := ask[*kmsg.MetadataResponse](t, o.member(id), brokersOnly(), rpc.Newest, o.requestTimeout())
				if err != nil {
					return err
				} else if slices.ContainsFunc(view.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == suspect.ID }) {
					return fmt.Errorf("node %d lists it", id)
				}
			}
			return nil
		}, nil
	}
	o.start(&probe{name: fmt.Sprint("a client of node ", suspect.ID), connect: connect, isOwed: func() bool { return true }})
}
