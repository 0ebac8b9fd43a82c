package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v3 adds static members.
var _ = serve(0, 4, (*Broker).heartbeat)

func (b *Broker) heartbeat(t *sched.Task, _ *call, req *kmsg.HeartbeatRequest) kmsg.Response {
	_, err := inGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) (struct{}, error) { return struct{}{}, m.Heartbeat(op, req) })
	resp := &kmsg.HeartbeatResponse{ErrorCode: errcode.Of(err)}
	if resp.ErrorCode == kerr.CoordinatorLoadInProgress.Code {
		// Sessions start again once the group is loaded, so the member need do nothing.
		resp.ErrorCode = 0
	}
	return resp
}
