package broker

import (
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/errcode"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/txn"
)

func (b *Broker) addTransactionCoordinator() {
	b.transactions = txn.New(txn.Env{
		Env: b.coordinatorEnv(), Image: b.Image, NewProducerID: b.newProducerID, Markers: markerWriter{b}, HighWatermark: b.highWatermark,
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

// markerWriter writes markers to this node's partitions.
type markerWriter struct{ broker *Broker }

func (w markerWriter) WriteMarkers(t *sched.Task, marker txn.Marker, targets []txn.Target) []error {
	results := make([]error, len(targets))
	waits := make([]func(*sched.Task) error, len(targets))
	for i, target := range targets {
		waits[i], results[i] = w.start(t, marker, target)
	}
	for i, wait := range waits {
		if results[i] == nil {
			results[i] = wait(t)
		}
	}
	return results
}

func (w markerWriter) start(t *sched.Task, marker txn.Marker, target txn.Target) (wait func(*sched.Task) error, err error) {
	p, err := w.broker.partition(topicWithID(target.TopicID), target.Index)
	if err != nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	now := t.Now()
	control, guard := marker.Batch(now.UnixMilli()), partition.MarkerGuard(marker.Protocol == txn.V2)
	if !meta.IsInternal(target.Topic) {
		receipt, err := p.Append(now, control, guard)
		return func(t *sched.Task) error { return p.AwaitCommit(t, receipt, now.Add(coord.CommitTimeout)) }, err
	}
	if target.Topic != meta.OffsetsTopic {
		return nil, errcode.New(kerr.InvalidTopicException, "%s takes no part in transactions", target.Topic)
	}
	shard, err := w.broker.groups.Shard(target.Index)
	if err != nil {
		return nil, kerr.NotLeaderForPartition
	}
	if err := p.AdmitsBatch(control, guard); err != nil {
		return nil, err
	}
	pending, err := shard.StartMarker(now, marker.Marker)
	return pending.Wait, err
}
