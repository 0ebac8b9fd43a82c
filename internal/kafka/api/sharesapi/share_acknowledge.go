package sharesapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
)

// v2 adds renewal.
var shareAcknowledgeAPI = api.Serve(1, 2, (*handlers).shareAcknowledge,
	api.Guarded("Read on the group, and on each topic", guardShareAcknowledge))

func (h *handlers) shareAcknowledge(t *sched.Task, c api.Call, req *kmsg.ShareAcknowledgeRequest) kmsg.Response {
	resp, err := h.Shares.Service.Acknowledge(t, req, c.Topics.RefusalByID)
	if err != nil {
		return &kmsg.ShareAcknowledgeResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	var leaders shareRedirects
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			row := &topic.Partitions[i]
			row.CurrentLeader.LeaderID, row.CurrentLeader.LeaderEpoch = leaders.hint(h, c, topic.TopicID, row.Partition, row.ErrorCode)
		}
	}
	for _, node := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: node.Rack})
	}
	return resp
}

func guardShareAcknowledge(a *api.Access, req *kmsg.ShareAcknowledgeRequest) api.Ruling {
	if err := needToShare(a, req.GroupID); err != nil {
		return api.Refuse(&kmsg.ShareAcknowledgeResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return api.Ruling{}
}
