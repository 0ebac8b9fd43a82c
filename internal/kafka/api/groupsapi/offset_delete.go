package groupsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var offsetDeleteAPI = api.Serve(0, 0, (*handlers).offsetDelete,
	api.Guarded("Delete on the group, and Read on each topic", guardOffsetDelete))

func (h *handlers) offsetDelete(t *sched.Task, _ api.Call, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	topics, err := coordinators.InGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) ([]kmsg.OffsetDeleteResponseTopic, error) {
		return m.DeleteOffsets(op, req)
	})
	return &kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err), Topics: topics}
}

func guardOffsetDelete(a *api.Access, req *kmsg.OffsetDeleteRequest) api.Ruling {
	if err := a.Need(acl.Delete, acl.Group(req.Group)); err != nil {
		return api.Refuse(&kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err)})
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.OffsetDeleteRequestTopic) error {
		return a.Need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.OffsetDeleteRequestTopic, err error) kmsg.OffsetDeleteResponseTopic {
		answer := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err)})
		}
		return answer
	})
	return api.Amend(func(resp *kmsg.OffsetDeleteResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}
