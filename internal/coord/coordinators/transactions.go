package coordinators

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Transactions is the transaction coordinator, and the giver of producer ids.
type Transactions struct {
	*txn.Coordinator

	catalog    *cluster.Catalog
	controller *cluster.Controller
	groups     *Groups
	ids        producerIDs

	writeMarkers cluster.LeadersCall[txn.Marker, cluster.None]
	enrol        cluster.CoordinatorCall[enrolment, []bool]
	fence, abort cluster.CoordinatorCall[[]byte, cluster.None]
}

func newTransactions(env Env, topics *Topics, groups *Groups) *Transactions {
	catalog, calls := env.Node.Catalog, env.Node.Calls
	x := &Transactions{catalog: catalog, controller: env.Node.Controller, groups: groups, ids: producerIDs{turn: sched.NewSemaphore(1)}}
	x.Coordinator = txn.New(txn.Env{
		Env: env.runtimeEnv(env.Budgets.Transactions), Image: catalog.Image, NewProducerID: x.NewProducerID,
		Markers: markerWriter{x}, HighWatermark: x.highWatermark, NeedsRecovery: env.NeedsRepair,
	})
	byID := func(name string, act func(*sched.Task, string) error) cluster.CoordinatorCall[[]byte, cluster.None] {
		return cluster.DeclareForCoordinator(calls, name, meta.TransactionsTopic, func(t *sched.Task, id []byte) (cluster.None, error) {
			return cluster.None{}, act(t, string(id))
		})
	}
	x.writeMarkers = cluster.DeclareForLeaders(calls, "txn.markers", cluster.Repeatable, x.StartMarker)
	x.enrol = cluster.DeclareForCoordinator(calls, "txn.enrol", meta.TransactionsTopic, x.serveEnrolment)
	x.fence = byID("txn.fence", x.Fence)
	x.abort = byID("txn.abort", x.Abort)
	topics.add(env.Background.Host(), meta.TransactionsTopic, x.Lead)
	return x
}

// ExpireTransaction fires the timeout of the open transaction, if any, of an id that this
// node coordinates. It returns once the markers are written.
func (x *Transactions) ExpireTransaction(t *sched.Task, transactionalID string) error {
	if x.catalog.Image().Topic(meta.TransactionsTopic) == nil {
		return nil
	}
	return x.Expire(t, transactionalID)
}

func (x *Transactions) highWatermark(target txn.Target) int64 {
	p, err := x.catalog.Partition(cluster.WithID(target.TopicID), target.Index)
	if err != nil {
		return txn.UnknownOffset
	}
	return p.Bounds().HighWatermark
}

// sightings yields what every partition knows of each of its producers.
func (x *Transactions) sightings(yield func(txn.Sighting) bool) {
	if x.catalog.Image().Topic(meta.TransactionsTopic) == nil {
		return // there has never been a transaction
	}
	for topic := range x.catalog.Image().Topics() {
		for _, p := range x.catalog.Partitions(topic.Name) {
			for _, producer := range p.Producers() {
				if !yield(txn.Sighting{Target: txn.Target{Partition: p.Name(), TopicID: topic.ID}, ProducerInfo: producer}) {
					return
				}
			}
		}
	}
}

// markerWriter sends markers to their partitions' leaders, with one call to each node.
type markerWriter struct{ transactions *Transactions }

func (w markerWriter) WriteMarkers(t *sched.Task, marker txn.Marker, targets []txn.Target) []error {
	partitions := make([]cluster.PartitionID, len(targets))
	for i, target := range targets {
		partitions[i] = cluster.PartitionID{TopicID: target.TopicID, Index: target.Index}
	}
	_, failures := w.transactions.writeMarkers.Ask(t, marker, partitions)
	return failures
}

// StartMarker appends a marker to a partition that this node leads, and returns the wait for its commit.
func (x *Transactions) StartMarker(t *sched.Task, marker txn.Marker, p *partition.Partition) (cluster.Awaited[cluster.None], error) {
	now := t.Now()
	name := p.Name()
	guard := partition.MarkerGuard(marker.Protocol == txn.V2)
	if !meta.IsInternal(name.Topic) {
		receipt, err := p.Append(now, marker.Batch(now.UnixMilli()), guard)
		return func(t *sched.Task) (cluster.None, error) {
			return cluster.None{}, p.AwaitCommit(t, receipt, now.Add(coord.CommitTimeout))
		}, err
	}
	if name.Topic != meta.OffsetsTopic {
		return nil, errcode.New(kerr.InvalidTopicException, "%s takes no part in transactions", name.Topic)
	}
	shard, err := x.groups.Runtime.Shard(name.Index)
	if err != nil || shard.Log() != p {
		return nil, kerr.NotLeaderForPartition
	}
	pending, err := shard.StartMarker(now, marker.Marker, guard)
	return func(t *sched.Task) (cluster.None, error) { return cluster.None{}, asLeaderError(pending.Wait(t)) }, asLeaderError(err)
}

// asLeaderError is a shard's failure for a caller that has chosen a partition, and no coordinator.
func asLeaderError(err error) error {
	if cluster.IsFailover(err) || errors.Is(err, kerr.CoordinatorNotAvailable) {
		return errcode.New(kerr.NotLeaderForPartition, "%s", err.Error())
	}
	return err
}
