package groupsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v3 adds static members, and v5 names the protocol.
var syncGroupAPI = api.Serve(0, 5, (*handlers).syncGroup,
	api.Guarded("Read on the group", guardSyncGroup))

func (h *handlers) syncGroup(t *sched.Task, c api.Call, req *kmsg.SyncGroupRequest) kmsg.Response {
	ticket, err := coordinators.ParkInGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) *coord.Ticket[*kmsg.SyncGroupResponse] {
		return m.Sync(op, c.Client, req)
	})
	var resp *kmsg.SyncGroupResponse
	if err == nil {
		resp, err = ticket.Wait(t, sched.Forever)
	}
	if err == nil && resp.ErrorCode == 0 {
		err = h.Groups.ApplyInitialOffsets(t, req.Group)
	}
	if err != nil {
		return group.RefuseSync(err)
	}
	return resp
}

func guardSyncGroup(a *api.Access, req *kmsg.SyncGroupRequest) api.Ruling {
	if err := a.Need(acl.Read, acl.Group(req.Group)); err != nil {
		return api.Refuse(group.RefuseSync(err))
	}
	return api.Ruling{}
}
