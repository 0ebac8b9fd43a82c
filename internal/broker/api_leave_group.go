package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v3 takes many members, each with its own result.
var _ = serve(0, 5, (*Broker).leaveGroup)

func (b *Broker) leaveGroup(t *sched.Task, c *call, req *kmsg.LeaveGroupRequest) kmsg.Response {
	members := req.Members
	if req.Version < 3 {
		members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	outcomes, err := inGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) ([]error, error) {
		return m.Leave(op, c.client, req.Group, members)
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
