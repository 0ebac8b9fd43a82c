package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
)

var _ = serve(1, 1, (*Broker).shareGroupHeartbeat)

func (b *Broker) shareGroupHeartbeat(t *sched.Task, c *call, req *kmsg.ShareGroupHeartbeatRequest) kmsg.Response {
	var resp *kmsg.ShareGroupHeartbeatResponse
	var authority state.Authority
	beat := func() (err error) {
		resp, err = inGroup(b, t, req.GroupID, func(m *group.Machine, op *coord.Op) (*kmsg.ShareGroupHeartbeatResponse, error) {
			authority = b.authorityOver(req.GroupID, op)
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
		err = b.initializeShares(t, req.GroupID, authority, resp.Assignment)
	}
	if err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}

// initializeShares gives assigned partitions their state before the member hears of
// them. If it fails, the member's retry is sent the assignment again.
func (b *Broker) initializeShares(t *sched.Task, id string, from state.Authority, assignment *kmsg.ShareGroupHeartbeatResponseAssignment) error {
	order := share.Order{From: from}
	for _, topic := range assignment.TopicPartitions {
		for _, index := range topic.Partitions {
			order.Entries = append(order.Entries, state.Entry{Key: state.Key{Group: id, TopicID: topic.TopicID, Partition: index}})
		}
	}
	if err := cmp.Or(checkOrderSize(id, order.Entries), b.ensureCoordinator(t, meta.ShareStateTopic)); err != nil || len(order.Entries) == 0 {
		return err
	}
	_, err := initializeShareState.ask(b, t, id, order)
	return err
}
