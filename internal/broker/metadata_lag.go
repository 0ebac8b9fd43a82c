package broker

import (
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Coordinators drop what belongs to a topic that their image lacks: offsets, share state and
// markers that are owed. That is sound because no shard ever has an image older than one
// under which its records were made. It catches up with the controller before it loads, and
// with any node that calls on it (see leadersRequest).

var askMetadataEnd = declareCall("metadata.end", func(b *Broker, t *sched.Task, _ int32, _ none) (int64, error) {
	log, err := b.controlledLog()
	if err != nil {
		return 0, err
	}
	// A follower may have applied what its leader has yet to, so the high watermark will not do.
	end := log.Bounds().End
	if _, err := whileLeading(log, none{})(t); err != nil {
		return 0, err
	}
	return end, log.AwaitCommit(t, partition.Receipt{LastOffset: end - 1, LeaderEpoch: log.LeaderEpoch()}, t.Now().Add(coord.CommitTimeout))
})

// catchUp returns once this node's image has all that any node's had when it was called.
func (b *Broker) catchUp(t *sched.Task, deadline time.Time) error {
	if b.cluster == nil {
		return nil
	}
	var end int64
	err := b.tryController(t, deadline, func(controller int32) bool {
		var err error
		end, err = askMetadataEnd.call(b, t, controller, none{})
		return err == nil
	})
	if err == nil {
		_, err = b.metadataLog.awaitEnacted(t, end, deadline)
	}
	return err
}

// position is an offset at or beyond that of the node's image.
func (m *metadataLog) position() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.replayed
}
