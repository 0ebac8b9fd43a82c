package coordinators

import (
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Writer appends batches that no client sent, such as dead letters or a test's seed.
type Writer struct {
	catalog   *cluster.Catalog
	inflating *batch.Pool
	observer  event.Observer
	patience  time.Duration // with a partition that has no room
	append    cluster.LeadersCall[ownBatch, cluster.None]
}

// ownBatch is announced if observers are to hear of it as of a client's.
type ownBatch struct {
	Batch     batch.Batch `json:"Batch"`
	Announced bool        `json:"Announced"`
}

func newWriter(env Env) *Writer {
	w := &Writer{catalog: env.Node.Catalog, inflating: env.Inflating, observer: env.Observer, patience: env.Node.Router.FailureTimeout()}
	w.append = cluster.DeclareForLeaders(env.Node.Calls, "partition.append", cluster.AtMostOnce, w.serveAppend)
	return w
}

// Write has a partition's leader append a batch, and waits for its commit.
func (w *Writer) Write(t *sched.Task, to event.Partition, records batch.Batch) error {
	_, err := w.append.AskOne(t, ownBatch{Batch: records, Announced: true}, cluster.PartitionID{TopicID: w.catalog.TopicID(to.Topic), Index: to.Index})
	return err
}

func (w *Writer) serveAppend(t *sched.Task, own ownBatch, p *partition.Partition) (cluster.Awaited[cluster.None], error) {
	if err := p.AwaitRoom(t, w.patience); err != nil {
		return nil, err
	}
	var receipt partition.Receipt
	err := w.inflating.Do(t, func(maxInflatedBytes int) (err error) {
		receipt, err = p.ProduceWithin(t.Now(), own.Batch, partition.Guard{}, maxInflatedBytes)
		return err
	})
	return func(t *sched.Task) (cluster.None, error) {
		err := p.AwaitCommit(t, receipt, t.Now().Add(coord.CommitTimeout))
		if err == nil && own.Announced {
			w.observer.Emit(t.Now(), event.Written{Partition: p.Name(), ProducerID: own.Batch.ProducerID(), FirstOffset: receipt.FirstOffset, LastOffset: receipt.LastOffset})
		}
		return cluster.None{}, err
	}, err
}
