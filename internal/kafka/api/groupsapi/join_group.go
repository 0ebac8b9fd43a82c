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

// v1 adds the rebalance timeout, v4 MEMBER_ID_REQUIRED, v5 static members, v7 a null
// protocol in errors, v8 the reason, and v9 SkipAssignment.
var joinGroupAPI = api.Serve(0, 9, (*handlers).joinGroup,
	api.Guarded("Read on the group", guardJoinGroup))

func (h *handlers) joinGroup(t *sched.Task, c api.Call, req *kmsg.JoinGroupRequest) kmsg.Response {
	ticket, err := coordinators.ParkInGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) *coord.Ticket[*kmsg.JoinGroupResponse] {
		return m.Join(op, c.Client, req)
	})
	var resp *kmsg.JoinGroupResponse
	if err == nil {
		_ = h.Groups.ApplyInitialOffsets(t, req.Group) // SyncGroup tries again, and does mind
		resp, err = ticket.Wait(t, sched.Forever)
	}
	if err != nil {
		return group.RefuseJoin(req.MemberID, err)
	}
	return resp
}

func guardJoinGroup(a *api.Access, req *kmsg.JoinGroupRequest) api.Ruling {
	if err := a.Need(acl.Read, acl.Group(req.Group)); err != nil {
		return api.Refuse(group.RefuseJoin("", err))
	}
	return api.Ruling{}
}
