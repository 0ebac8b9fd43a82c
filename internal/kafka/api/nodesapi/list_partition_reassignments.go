package nodesapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// A null list of topics means all. Partitions that are not moving, or do not exist, are left out.
var listPartitionReassignmentsAPI = api.Serve(0, 0, (*handlers).listPartitionReassignments,
	api.OnCluster("Describe on the cluster", acl.Describe, refuseListReassignments))

func (h *handlers) listPartitionReassignments(t *sched.Task, _ api.Call, req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	// A node that lags would call a move finished that has just begun.
	if err := h.Controller.CatchUp(t, t.Now().Add(coord.CommitTimeout)); err != nil {
		return refuseListReassignments(req, errcode.Of(err), errcode.Message(err))
	}
	image, asked := h.Catalog.Image(), req.Topics
	if asked == nil && image.MovingPartitions() > 0 {
		for topic := range image.Topics() {
			asked = append(asked, kmsg.ListPartitionReassignmentsRequestTopic{Topic: topic.Name, Partitions: indexesOf(topic)})
		}
	}
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	for _, each := range asked {
		rows := kmsg.ListPartitionReassignmentsResponseTopic{Topic: each.Topic}
		for _, index := range each.Partitions {
			if topic, err := topicWith(image, each.Topic, index); err == nil && h.Router.PlacementOf(topic, index).IsMoving() {
				p := h.Router.PlacementOf(topic, index)
				rows.Partitions = append(rows.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: index, Replicas: meta.NodesOf(p.Holders()), RemovingReplicas: meta.NodesOf(p.Leaving),
					AddingReplicas: slices.DeleteFunc(meta.NodesOf(p.Replicas), func(node int32) bool { return slices.Contains(p.Before, node) }),
				})
			}
		}
		if len(rows.Partitions) > 0 {
			resp.Topics = append(resp.Topics, rows)
		}
	}
	return resp
}

func indexesOf(topic *meta.Topic) []int32 {
	indexes := make([]int32, topic.Partitions)
	for index := range topic.Partitions {
		indexes[index] = index
	}
	return indexes
}

func refuseListReassignments(req *kmsg.ListPartitionReassignmentsRequest, code int16, message *string) kmsg.Response {
	resp := &kmsg.ListPartitionReassignmentsResponse{ErrorCode: code, ErrorMessage: message}
	for _, topic := range req.Topics {
		rows := kmsg.ListPartitionReassignmentsResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			rows.Partitions = append(rows.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index})
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}
