package sharesapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 adds the record_limit mode and renewal.
var shareFetchAPI = api.Serve(1, 2, (*handlers).shareFetch,
	api.Guarded("Read on the group, and on each topic", guardShareFetch))

func (h *handlers) shareFetch(t *sched.Task, c api.Call, req *kmsg.ShareFetchRequest) kmsg.Response {
	resp, err := h.Shares.Service.Fetch(t, c.Client, c.Arrived, req, c.Topics.RefusalByID)
	if err != nil {
		return &kmsg.ShareFetchResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	var leaders shareRedirects
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			row := &topic.Partitions[i]
			row.CurrentLeader.LeaderID, row.CurrentLeader.LeaderEpoch = leaders.hint(h, c, topic.TopicID, row.Partition, row.ErrorCode, row.AcknowledgeErrorCode)
		}
	}
	for _, node := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: node.Rack})
	}
	return resp
}

func guardShareFetch(a *api.Access, req *kmsg.ShareFetchRequest) api.Ruling {
	if err := needToShare(a, req.GroupID); err != nil {
		return api.Refuse(&kmsg.ShareFetchResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return api.Ruling{}
}

// needToShare lets the handler judge a session's partitions, though the request does not name them.
func needToShare(a *api.Access, groupID *string) error {
	a.Topics = a.ReadableTopics()
	return a.Need(acl.Read, acl.Group(*cmp.Or(groupID, new(""))))
}
