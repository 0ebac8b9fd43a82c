package cluster

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
)

// CoordinatorCall is work for the node whose shard of an internal topic owns a key. It must bear repeating.
type CoordinatorCall[Request, Result any] interface {
	// Ask never says NOT_COORDINATOR, which a client would take to be about the node that it chose.
	Ask(t *sched.Task, key string, request Request) (Result, error)
}

type coordinatorCall[Request, Result any] struct {
	catalog  *Catalog
	topic    string
	toLeader LeadersCall[Request, Result]
}

// DeclareForCoordinator is Declare for a CoordinatorCall.
func DeclareForCoordinator[Request, Result any](
	calls *Calls, name, topic string, serve func(*sched.Task, Request) (Result, error),
) CoordinatorCall[Request, Result] {
	start := func(_ *sched.Task, request Request, _ *partition.Partition) (Awaited[Result], error) {
		return func(t *sched.Task) (Result, error) { return serve(t, request) }, nil
	}
	return coordinatorCall[Request, Result]{calls.catalog, topic, DeclareForLeaders(calls, name, Repeatable, start)}
}

func (c coordinatorCall[Request, Result]) Ask(t *sched.Task, key string, request Request) (result Result, err error) {
	topic := c.catalog.Image().Topic(c.topic)
	if topic == nil {
		return result, kerr.CoordinatorNotAvailable
	}
	result, err = c.toLeader.AskOne(t, request, PartitionID{topic.ID, coord.PartitionFor(key, int(topic.Partitions))})
	if IsFailover(err) {
		err = errcode.New(kerr.CoordinatorNotAvailable, "the coordinator in %s did not answer: %s", c.topic, err.Error())
	}
	return result, err
}
