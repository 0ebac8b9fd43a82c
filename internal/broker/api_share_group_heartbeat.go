package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/errcode"
	"github.com/weirmq/weir/internal/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/share/state"
)

var _ = serve(1, 1, (*Broker).shareGroupHeartbeat)

func (b *Broker) shareGroupHeartbeat(t *sched.Task, c *call, req *kmsg.ShareGroupHeartbeatRequest) kmsg.Response {
	var resp *kmsg.ShareGroupHeartbeatResponse
	beat := func() (err error) {
		resp, err = inGroup(b, t, req.GroupID, func(m *group.Machine, op *coord.Op) (*kmsg.ShareGroupHeartbeatResponse, error) {
			return m.ShareHeartbeat(op, c.client, req)
		})
		return err
	}
	var err error
	if joining := req.MemberEpoch == 0; joining {
		err = b.behindShareGate(t, req.GroupID, beat)
	} else {
		err = beat()
	}
	if err == nil && resp.Assignment != nil {
		err = b.initializeShares(t, req.GroupID, resp.Assignment)
	}
	if err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}

// initializeShares gives assigned partitions their state before the member hears of
// them. If it fails, the member's retry is sent the assignment again.
func (b *Broker) initializeShares(t *sched.Task, id string, assignment *kmsg.ShareGroupHeartbeatResponseAssignment) error {
	var keys []state.Key
	for _, topic := range assignment.TopicPartitions {
		for _, index := range topic.Partitions {
			keys = append(keys, state.Key{Group: id, TopicID: topic.TopicID, Partition: index})
		}
	}
	if err := b.ensureCoordinator(t, meta.ShareStateTopic); err != nil {
		return err
	}
	return b.shares.Initialize(t, id, keys)
}
