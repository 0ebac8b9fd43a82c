package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v1 adds the rebalance timeout, v4 MEMBER_ID_REQUIRED, v5 static members, v7 a null
// protocol in errors, v8 the reason, and v9 SkipAssignment.
var _ = serve(0, 9, (*Broker).joinGroup)

func (b *Broker) joinGroup(t *sched.Task, c *call, req *kmsg.JoinGroupRequest) kmsg.Response {
	ticket, err := parkInGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) *coord.Ticket[*kmsg.JoinGroupResponse] {
		return m.Join(op, c.client, req)
	})
	var resp *kmsg.JoinGroupResponse
	if err == nil {
		_ = b.measureForGroup(t, req.Group) // SyncGroup tries again, and does mind
		resp, err = ticket.Wait(t, sched.Forever)
	}
	if err != nil {
		return group.RefuseJoin(req.MemberID, err)
	}
	return resp
}
