package nodesapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// Kafka drops the record at once, and leaves the node's replicas to the operator. Weir
// moves them to other nodes first, whether or not the node is still running.
var unregisterBrokerAPI = api.Serve(0, 0, (*handlers).unregisterBroker,
	api.OnCluster("Alter on the cluster", acl.Alter, refuseUnregister))

func (h *handlers) unregisterBroker(t *sched.Task, _ api.Call, req *kmsg.UnregisterBrokerRequest) kmsg.Response {
	err := h.Controller.ChangeMetadata(t, func(draft *meta.Draft) error {
		switch node := draft.Node(req.BrokerID); {
		case node != nil && node.State != meta.Active:
			return nil
		case (node != nil || req.BrokerID == h.Router.Self()) && draft.ActiveNodeCount() == 1:
			return errcode.New(kerr.InvalidRequest, "node %d is the only one, and cannot be removed", req.BrokerID)
		case node != nil:
			if err := checkSpareNode(draft.Image, node.ID); err != nil {
				return err
			}
		}
		return draft.SetNodeState(req.BrokerID, meta.Draining)
	})
	return refuseUnregister(req, errcode.Of(err), errcode.Message(err))
}

// checkSpareNode keeps a removal from quietly lowering a topic's replication factor.
func checkSpareNode(image *meta.Image, leaving int32) error {
	remaining := image.ActiveNodeCount() - 1
	for topic := range image.Topics() {
		if !meta.IsInternal(topic.Name) && slices.ContainsFunc(topic.Placements, func(p meta.Placement) bool { return len(p.Replicas) > remaining }) {
			return errcode.New(kerr.InvalidReplicationFactor,
				"topic %s has more replicas than the %d nodes that would be left without node %d; add a node, or reassign it to fewer replicas, first", topic.Name, remaining, leaving)
		}
	}
	return nil
}

func refuseUnregister(_ *kmsg.UnregisterBrokerRequest, code int16, message *string) kmsg.Response {
	return &kmsg.UnregisterBrokerResponse{ErrorCode: code, ErrorMessage: message}
}
