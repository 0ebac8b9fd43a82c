package groupsapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
)

// v1 adds regular expressions, and has the client choose its member id.
var consumerGroupHeartbeatAPI = api.Serve(0, 1, (*handlers).consumerGroupHeartbeat,
	api.Guarded("Read on the group, and Describe on every topic that it names", guardConsumerGroupHeartbeat))

func (h *handlers) consumerGroupHeartbeat(t *sched.Task, c api.Call, req *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	if !slices.Contains(config.RebalanceProtocols.Get(h.Catalog.Settings()), "consumer") {
		return &kmsg.ConsumerGroupHeartbeatResponse{
			ErrorCode: kerr.UnsupportedVersion.Code, ErrorMessage: new("group.coordinator.rebalance.protocols lacks consumer; use group.protocol=classic"),
		}
	}
	resp, err := coordinators.InGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
		return m.ConsumerHeartbeat(op, c.Client, req, c.Topics.Passes)
	})
	if err == nil && (resp.Assignment != nil || req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil) {
		err = h.Groups.ApplyInitialOffsets(t, req.Group)
	}
	if err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}

func guardConsumerGroupHeartbeat(a *api.Access, req *kmsg.ConsumerGroupHeartbeatRequest) api.Ruling {
	if err := a.NeedToSubscribe(req.Group, req.SubscribedTopicNames); err != nil {
		return api.Refuse(&kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	a.Topics = a.DescribableTopics() // for the group's regular expressions
	return api.Ruling{}
}
