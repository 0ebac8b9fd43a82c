package topicsapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
)

// maxPartitionsPerRequest is Kafka's bound on what one request may create.
const maxPartitionsPerRequest = 10_000

// refuseInternal protects a coordinator's topic: its partition count decides where each group or transaction is kept.
func refuseInternal(image *meta.Image, name, change string) error {
	if meta.IsInternal(name) && image.Topic(name) != nil {
		return errcode.New(kerr.InvalidRequest, "%s holds a coordinator's state, and cannot be %s", name, change)
	}
	return nil
}

// partitionState is a partition as clients are shown it.
type partitionState struct {
	leader, epoch             int32
	replicas, inSync, offline []int32
	errorCode                 int16
}

func (h *handlers) describePartition(c api.Call, image *meta.Image, topic *meta.Topic, index int32) partitionState {
	leader := h.Router.LeaderOf(image, topic, index)
	shown := partitionState{leader: leader.Node, epoch: leader.Epoch, replicas: h.Router.ReplicasOf(topic, index)}
	// A leader that this node has no address for is of no use to a client.
	switch {
	case !h.Router.IsMember(image, leader.Node):
		shown.leader = -1
		shown.errorCode = kerr.LeaderNotAvailable.Code
	case !h.Addresses.Has(c, image, leader.Node):
		shown.leader = -1
		shown.errorCode = kerr.ListenerNotFound.Code
	}
	shown.inSync = without(shown.replicas, func(node int32) bool { return !slices.Contains(leader.InSync, node) })
	shown.offline = without(shown.replicas, func(node int32) bool { return h.Router.IsAlive(node) && h.Addresses.Has(c, image, node) })
	return shown
}

// without leaves its list as it is, and allocates only if the result is neither all of it nor empty.
func without(nodes []int32, isUnwanted func(int32) bool) (kept []int32) {
	if !slices.ContainsFunc(nodes, isUnwanted) {
		return nodes
	}
	for _, node := range nodes {
		if !isUnwanted(node) {
			kept = append(kept, node)
		}
	}
	return kept
}
