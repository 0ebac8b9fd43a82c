package nodesapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// Null replicas cancel a move. From v1 a client can forbid a change of the replication factor.
var alterPartitionReassignmentsAPI = api.Serve(0, 1, (*handlers).alterPartitionReassignments,
	api.OnCluster("Alter on the cluster", acl.Alter, refuseReassignments))

func (h *handlers) alterPartitionReassignments(t *sched.Task, _ api.Call, req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	resp := &kmsg.AlterPartitionAssignmentsResponse{AllowReplicationFactorChange: req.AllowReplicationFactorChange}
	err := h.Controller.ChangeMetadata(t, func(draft *meta.Draft) error {
		for _, topic := range req.Topics {
			rows, targets := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}, map[int32][]int32{}
			for _, part := range topic.Partitions {
				nodes, err := h.reassignmentTarget(draft.Image, topic.Topic, part, req.AllowReplicationFactorChange)
				if err == nil {
					targets[part.Partition] = nodes
				}
				rows.Partitions = append(rows.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
					Partition: part.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
				})
			}
			resp.Topics = append(resp.Topics, rows)
			if len(targets) > 0 {
				draft.Reassign(topic.Topic, func(index int32, _ *meta.Placement) []int32 { return targets[index] })
			}
		}
		return nil
	})
	if err != nil {
		return refuseReassignments(req, errcode.Of(err), errcode.Message(err))
	}
	return resp
}

func (h *handlers) reassignmentTarget(image *meta.Image, name string, part kmsg.AlterPartitionAssignmentsRequestTopicPartition, mayChangeFactor bool) ([]int32, error) {
	topic, err := topicWith(image, name, part.Partition)
	if err != nil {
		return nil, err
	}
	placement, nodes := h.Router.PlacementOf(topic, part.Partition), part.Replicas
	if nodes == nil && !placement.IsMoving() {
		return nil, errcode.New(kerr.NoReassignmentInProgress, "the partition is not being moved")
	} else if nodes == nil {
		nodes = placement.Before
	}
	if err := h.Router.CheckReplicas(image, nodes); err != nil {
		return nil, err
	}
	if part.Replicas != nil && !mayChangeFactor && len(nodes) != len(placement.Replicas) {
		return nil, errcode.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d, which the request forbids", len(placement.Replicas), len(nodes))
	}
	return nodes, nil
}

// topicWith returns a topic if it has that partition.
func topicWith(image *meta.Image, name string, index int32) (*meta.Topic, error) {
	topic := image.Topic(name)
	if topic == nil || index < 0 || index >= topic.Partitions {
		return nil, errcode.New(kerr.UnknownTopicOrPartition, "there is no partition %d of a topic %.300q", index, name)
	}
	return topic, nil
}

func refuseReassignments(req *kmsg.AlterPartitionAssignmentsRequest, code int16, message *string) kmsg.Response {
	resp := &kmsg.AlterPartitionAssignmentsResponse{ErrorCode: code, ErrorMessage: message, AllowReplicationFactorChange: true}
	for _, topic := range req.Topics {
		rows := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			rows.Partitions = append(rows.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: part.Partition, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}
