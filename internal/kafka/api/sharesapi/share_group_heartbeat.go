package sharesapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
)

var shareGroupHeartbeatAPI = api.Serve(1, 1, (*handlers).shareGroupHeartbeat,
	api.Guarded("Read on the group, and Describe on every topic that it names", guardShareGroupHeartbeat))

func (h *handlers) shareGroupHeartbeat(t *sched.Task, c api.Call, req *kmsg.ShareGroupHeartbeatRequest) kmsg.Response {
	resp, err := h.Shares.Heartbeat(t, c.Client, req)
	if err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}

func guardShareGroupHeartbeat(a *api.Access, req *kmsg.ShareGroupHeartbeatRequest) api.Ruling {
	if err := a.NeedToSubscribe(req.GroupID, req.SubscribedTopicNames); err != nil {
		return api.Refuse(&kmsg.ShareGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return api.Ruling{}
}
