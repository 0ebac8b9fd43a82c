package nodesapi

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/security/acl"
)

// A null list of topics means all, and then only those that needed an election are answered.
// v1 adds unclean elections, which Weir never holds: they would lose acknowledged records.
var electLeadersAPI = api.Serve(0, 2, (*handlers).electLeaders,
	api.OnCluster("Alter on the cluster", acl.Alter, refuseElections))

const preferredElection, uncleanElection = 0, 1

func (h *handlers) electLeaders(t *sched.Task, c api.Call, req *kmsg.ElectLeadersRequest) kmsg.Response {
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		return refuseElections(req, kerr.InvalidRequest.Code, new("the election type must be 0 for preferred or 1 for unclean"))
	}
	asked := req.Topics
	if asked == nil {
		for topic := range h.Catalog.Image().Topics() {
			asked = append(asked, kmsg.ElectLeadersRequestTopic{Topic: topic.Name, Partitions: indexesOf(topic)})
		}
	}
	var partitions []event.Partition
	for _, topic := range asked {
		for _, index := range topic.Partitions {
			partitions = append(partitions, event.Partition{Topic: topic.Topic, Index: index})
		}
	}
	results := make([]error, len(partitions))
	deadline := c.Arrived.Add(wire.Duration(req.TimeoutMillis))
	api.Concurrently(t, len(partitions), func(t *sched.Task, i int) {
		results[i] = h.elect(t, partitions[i].Topic, partitions[i].Index, req.ElectionType, deadline)
	})
	resp := kmsg.NewPtrElectLeadersResponse()
	for _, topic := range asked {
		rows := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			err := results[0]
			results = results[1:]
			if req.Topics != nil || !errors.Is(err, kerr.ElectionNotNeeded) {
				rows.Partitions = append(rows.Partitions, kmsg.ElectLeadersResponseTopicPartition{
					Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
				})
			}
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}

func (h *handlers) elect(t *sched.Task, name string, index int32, electionType int8, deadline time.Time) error {
	image := h.Catalog.Image()
	topic, err := topicWith(image, name, index)
	if err != nil {
		return err
	}
	leader, preferred := h.Router.LeaderOf(image, topic, index).Node, h.Router.ReplicasOf(topic, index)[0]
	switch {
	case electionType == uncleanElection && leader < 0:
		return errcode.New(kerr.EligibleLeadersNotAvailable, "only a majority of a partition's replicas can elect its leader; start those that are down")
	case electionType == uncleanElection || leader == preferred:
		return kerr.ElectionNotNeeded
	}
	if err := h.Router.PreferLeader(t, leader, topic, index); errors.Is(err, kerr.ElectionNotNeeded) {
		return err
	} else if err != nil {
		return errcode.New(kerr.PreferredLeaderNotAvailable, "node %d is not in sync with a leader", preferred)
	}
	if !h.Router.AwaitLeader(t, topic, index, deadline, func(leader replica.Leader) bool { return leader.Serving && leader.Node == preferred }) {
		return kerr.RequestTimedOut
	}
	return nil
}

func refuseElections(req *kmsg.ElectLeadersRequest, code int16, message *string) kmsg.Response {
	resp := &kmsg.ElectLeadersResponse{ErrorCode: code}
	for _, topic := range req.Topics {
		rows := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			rows.Partitions = append(rows.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}
