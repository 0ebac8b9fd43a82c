package groupsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v3 adds static members.
var heartbeatAPI = api.Serve(0, 4, (*handlers).heartbeat,
	api.Guarded("Read on the group", guardHeartbeat))

func (h *handlers) heartbeat(t *sched.Task, _ api.Call, req *kmsg.HeartbeatRequest) kmsg.Response {
	_, err := coordinators.InGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) (struct{}, error) { return struct{}{}, m.Heartbeat(op, req) })
	resp := &kmsg.HeartbeatResponse{ErrorCode: errcode.Of(err)}
	if resp.ErrorCode == kerr.CoordinatorLoadInProgress.Code {
		// Sessions start again once the group is loaded, so the member need do nothing.
		resp.ErrorCode = 0
	}
	return resp
}

func guardHeartbeat(a *api.Access, req *kmsg.HeartbeatRequest) api.Ruling {
	if err := a.Need(acl.Read, acl.Group(req.Group)); err != nil {
		return api.Refuse(&kmsg.HeartbeatResponse{ErrorCode: errcode.Of(err)})
	}
	return api.Ruling{}
}
