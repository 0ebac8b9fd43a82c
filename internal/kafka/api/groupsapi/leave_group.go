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

// v3 takes many members, each with its own result.
var leaveGroupAPI = api.Serve(0, 5, (*handlers).leaveGroup,
	api.Guarded("Read on the group", guardLeaveGroup))

func (h *handlers) leaveGroup(t *sched.Task, c api.Call, req *kmsg.LeaveGroupRequest) kmsg.Response {
	members := req.Members
	if req.Version < 3 {
		members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	outcomes, err := coordinators.InGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) ([]error, error) {
		return m.Leave(op, c.Client, req.Group, members)
	})
	if req.Version < 3 && err == nil {
		err = outcomes[0]
	}
	resp := &kmsg.LeaveGroupResponse{ErrorCode: errcode.Of(err)}
	for i, outcome := range outcomes {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
			MemberID: members[i].MemberID, InstanceID: members[i].InstanceID, ErrorCode: errcode.Of(outcome),
		})
	}
	return resp
}

func guardLeaveGroup(a *api.Access, req *kmsg.LeaveGroupRequest) api.Ruling {
	if err := a.Need(acl.Read, acl.Group(req.Group)); err != nil {
		return api.Refuse(&kmsg.LeaveGroupResponse{ErrorCode: errcode.Of(err)})
	}
	return api.Ruling{}
}
