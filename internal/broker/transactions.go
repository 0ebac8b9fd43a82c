package broker

import (
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

func (b *Broker) addTransactionCoordinator() {
	b.transactions = txn.New(txn.Env{
		Env: b.coordinatorEnv(b.budgets.transactions), Image: b.Image, NewProducerID: b.newProducerID, Markers: markerWriter{b}, HighWatermark: b.highWatermark,
		Replicated: b.options.Cluster != nil,
	})
	b.addCoordinator(&coordinator{
		topic: meta.TransactionsTopic, layout: transactionsTopicLayout, lead: b.transactions.Lead,
		recovered: func(t *sched.Task) error { return b.transactions.Recover(t, b.sightings) },
	})
}

func transactionsTopicLayout(settings config.Values) (int32, config.Overrides) {
	return int32(config.TransactionsTopicPartitions.Get(settings)), config.Overrides{}.
		With(config.Topic, config.CleanupPolicy.Name(), "compact").
		With(config.Topic, config.CompressionType.Name(), "uncompressed").
		With(config.Topic, config.SegmentBytes.Name(), strconv.Itoa(config.TransactionsTopicSegmentBytes.Get(settings)))
}

func (b *Broker) highWatermark(target txn.Target) int64 {
	p, err := b.partition(topicWithID(target.TopicID), target.Index)
	if err != nil {
		return txn.UnknownOffset
	}
	return p.Bounds().HighWatermark
}

// sightings yields what every partition knows of each of its producers.
func (b *Broker) sightings(yield func(txn.Sighting) bool) {
	if b.Image().Topic(meta.TransactionsTopic) == nil {
		return // there has never been a transaction
	}
	for topic := range b.Image().Topics() {
		for _, p := range b.Partitions(topic.Name) {
			for _, producer := range p.Producers() {
				if !yield(txn.Sighting{Target: txn.Target{Partition: p.Name(), TopicID: topic.ID}, ProducerInfo: producer}) {
					return
				}
			}
		}
	}
}

// fencedCode is errcode.Of for an API whose clients know PRODUCER_FENCED only from some version.
func fencedCode(err error, version, knownFrom int16) int16 {
	if version < knownFrom && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}

var writeMarkers = declareLeadersCall("txn.markers", repeatable, (*Broker).startMarker)

// markerWriter sends markers to their partitions' leaders, with one call to each node.
type markerWriter struct{ broker *Broker }

func (w markerWriter) WriteMarkers(t *sched.Task, marker txn.Marker, targets []txn.Target) []error {
	partitions := make([]partitionID, len(targets))
	for i, target := range targets {
		partitions[i] = partitionID{target.TopicID, target.Index}
	}
	_, failures := writeMarkers.ask(w.broker, t, marker, partitions)
	return failures
}

func (b *Broker) startMarker(t *sched.Task, marker txn.Marker, p *partition.Partition) (awaited[none], error) {
	now, name, guard := t.Now(), p.Name(), partition.MarkerGuard(marker.Protocol == txn.V2)
	if !meta.IsInternal(name.Topic) {
		receipt, err := p.Append(now, marker.Batch(now.UnixMilli()), guard)
		return func(t *sched.Task) (none, error) {
			return none{}, p.AwaitCommit(t, receipt, now.Add(coord.CommitTimeout))
		}, err
	}
	if name.Topic != meta.OffsetsTopic {
		return nil, errcode.New(kerr.InvalidTopicException, "%s takes no part in transactions", name.Topic)
	}
	shard, err := b.groups.Shard(name.Index)
	if err != nil || shard.Log() != p {
		return nil, kerr.NotLeaderForPartition
	}
	pending, err := shard.StartMarker(now, marker.Marker, guard)
	return func(t *sched.Task) (none, error) { return none{}, asLeaderError(pending.Wait(t)) }, asLeaderError(err)
}

// asLeaderError is a shard's failure for a caller that has chosen a partition, and no coordinator.
func asLeaderError(err error) error {
	if isFailover(err) || errors.Is(err, kerr.CoordinatorNotAvailable) {
		return errcode.New(kerr.NotLeaderForPartition, "%s", err.Error())
	}
	return err
}
