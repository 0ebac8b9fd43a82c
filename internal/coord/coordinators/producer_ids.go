package coordinators

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
)

// producerIDs is the unused part of the last block that was reserved in the metadata.
// A restart abandons it, so no id is ever given twice.
type producerIDs struct {
	turn      *sched.Semaphore
	next, end int64
}

// NewProducerID returns an id that no node has given before.
func (x *Transactions) NewProducerID(t *sched.Task) (int64, error) {
	ids := &x.ids
	if err := ids.turn.Acquire(t, 1); err != nil {
		return -1, err
	}
	defer ids.turn.Release(1)
	if ids.next == ids.end {
		var first int64
		err := x.controller.ChangeMetadata(t, func(draft *meta.Draft) error {
			first = draft.ReserveProducerIDs()
			return nil
		})
		if err != nil {
			return -1, errcode.New(kerr.CoordinatorNotAvailable, "no producer ids can be reserved: %s", err.Error())
		}
		ids.next, ids.end = first, first+meta.ProducerIDBlock
	}
	ids.next++
	return ids.next - 1, nil
}
