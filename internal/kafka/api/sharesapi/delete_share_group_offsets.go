package sharesapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var deleteShareGroupOffsetsAPI = api.Serve(0, 0, (*handlers).deleteShareGroupOffsets,
	api.Guarded("Delete on the group, and Read on each topic", guardDeleteShareGroupOffsets))

func (h *handlers) deleteShareGroupOffsets(t *sched.Task, _ api.Call, req *kmsg.DeleteShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteShareGroupOffsetsResponse()
	remaining := map[[16]byte]bool{}
	for _, topic := range req.Topics {
		id := h.Catalog.TopicID(topic.Topic)
		resp.Topics, remaining[id] = append(resp.Topics, kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: topic.Topic, TopicID: id}), true
	}
	removed, err := h.Shares.DeleteOffsets(t, req.GroupID, func(id [16]byte) bool { return remaining[id] })
	for _, entry := range removed {
		delete(remaining, entry.TopicID)
	}
	if err != nil {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	for i, row := range resp.Topics {
		if remaining[row.TopicID] {
			err := errcode.New(kerr.UnknownTopicOrPartition, "the group has no offsets in topic %s", row.Topic)
			resp.Topics[i] = kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: row.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		}
	}
	return resp
}

func guardDeleteShareGroupOffsets(a *api.Access, req *kmsg.DeleteShareGroupOffsetsRequest) api.Ruling {
	if err := a.Need(acl.Delete, acl.Group(req.GroupID)); err != nil {
		return api.Refuse(&kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.DeleteShareGroupOffsetsRequestTopic) error {
		return a.Need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.DeleteShareGroupOffsetsRequestTopic, err error) kmsg.DeleteShareGroupOffsetsResponseTopic {
		return kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: topic.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return api.Amend(func(resp *kmsg.DeleteShareGroupOffsetsResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}
