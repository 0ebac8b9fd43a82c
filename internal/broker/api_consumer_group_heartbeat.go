package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v1 adds regular expressions, and has the client choose its member id.
var _ = serve(0, 1, (*Broker).consumerGroupHeartbeat)

func (b *Broker) consumerGroupHeartbeat(t *sched.Task, c *call, req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	if !slices.Contains(config.RebalanceProtocols.Get(b.settings()), "consumer") {
		return &kmsg.ConsumerGroupHeartbeatResponse{
			ErrorCode: kerr.UnsupportedVersion.Code, ErrorMessage: new("group.coordinator.rebalance.protocols lacks consumer; use group.protocol=classic"),
		}
	}
	resp, err := inGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
		return m.ConsumerHeartbeat(op, c.client, req, c.topics.passes)
	})
	if err == nil && (resp.Assignment != nil || req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil) {
		err = b.measureForGroup(t, req.Group)
	}
	if err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}
