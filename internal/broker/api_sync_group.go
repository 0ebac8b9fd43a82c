package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v3 adds static members, and v5 names the protocol.
var _ = serve(0, 5, (*Broker).syncGroup)

func (b *Broker) syncGroup(t *sched.Task, c *call, req *kmsg.SyncGroupRequest) kmsg.Response {
	ticket, err := parkInGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) *coord.Ticket[*kmsg.SyncGroupResponse] {
		return m.Sync(op, c.client, req)
	})
	var resp *kmsg.SyncGroupResponse
	if err == nil {
		resp, err = ticket.Wait(t, sched.Forever)
	}
	if err == nil && resp.ErrorCode == 0 {
		err = b.measureForGroup(t, req.Group)
	}
	if err != nil {
		return group.RefuseSync(err)
	}
	return resp
}
