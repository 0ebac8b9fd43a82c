package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
)

const (
	firstRetryDelay = 10 * time.Millisecond
	maxRetryDelay   = 5 * time.Second
)

// Marker is a marker with the generation of the decision behind it. One of V2 has a
// higher epoch than the transaction that it ends, so it cannot end a later one.
type Marker struct {
	batch.Marker
	Protocol Protocol `json:"Protocol"`
}

// MarkerWriter reaches the leaders of partitions.
type MarkerWriter interface {
	// WriteMarkers appends the marker to every target before it waits for any, and
	// returns each one's result once it is committed or has failed.
	WriteMarkers(t *sched.Task, marker Marker, targets []Target) []error
}

// startMarkers has a task carry out x's decision, once that is committed.
func (m *machine) startMarkers(op *coord.Op, x *Transaction) {
	c := m.coordinator
	marker := Marker{Protocol: x.protocol, Marker: batch.Marker{
		ProducerID: x.Producer.ID, ProducerEpoch: x.Producer.Epoch, Commit: x.commits(), CoordinatorEpoch: op.LeaderEpoch(),
	}}
	op.Go("markers", func(t *sched.Task) {
		sched.ReserveStack()
		if c.deliver(t, x.ID, marker, x.Targets) != nil {
			return
		}
		// If this fails the shard has unloaded, and its next load starts over.
		if shard, err := c.runtime.ShardFor(x.ID); err == nil {
			_, _ = shard.Start(t.Now(), func(current *machine, op *coord.Op) {
				if current == m {
					m.complete(op, *x)
				}
			})
		}
	})
}

// deliver writes a marker until every target has it or has no use for it. It fails
// only if t is canceled: a decision cannot be given up.
func (c *Coordinator) deliver(t *sched.Task, id string, marker Marker, targets []Target) error {
	for delay := firstRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		var owed []Target
		var cause error
		for i, err := range c.env.Markers.WriteMarkers(t, marker, targets) {
			// A partition that has seen a later epoch has already had this marker.
			if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) && c.exists(targets[i]) {
				owed, cause = append(owed, targets[i]), err
			}
		}
		targets = owed
		if len(targets) == 0 {
			return t.Err()
		}
		if err := t.Sleep(delay); err != nil {
			return err
		}
		if delay < maxRetryDelay && 2*delay >= maxRetryDelay {
			last := targets[len(targets)-1]
			c.env.Logger.Warn("a transaction cannot complete until its markers are written; still trying",
				"transactional_id", id, "partitions_left", len(targets), "topic", last.Topic, "partition", last.Index, "error", cause)
		}
	}
}

func (c *Coordinator) exists(target Target) bool {
	topic := c.env.Image().TopicByID(target.TopicID)
	return topic != nil && target.Index < topic.Partitions
}

// complete records that x's markers are written, and runs the requests that waited for it.
func (m *machine) complete(op *coord.Op, x Transaction) {
	op.Emit(event.TransactionCompleted{Transactor: x.transactor(), Commit: x.commits()})
	if x.commits() {
		x.State = CompleteCommit
	} else {
		x.State = CompleteAbort
	}
	x.Targets = nil
	if x.nextProducerID != batch.NoProducerID {
		x.rotate(x.nextProducerID)
	}
	m.advance(op, x)
	for _, w := range m.takeWaiters(x.ID) {
		m.admit(op, x.ID, w)
	}
}
