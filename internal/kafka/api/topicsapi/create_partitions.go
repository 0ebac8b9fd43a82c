package topicsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

var createPartitionsAPI = api.Serve(0, 3, (*handlers).createPartitions,
	api.Guarded("Alter on each topic", guardCreatePartitions))

// createPartitions serves CreatePartitions. A request gives each topic's new total.
func (h *handlers) createPartitions(t *sched.Task, _ api.Call, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	wanted, repeated := api.Distinct(req.Topics, func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic })
	addedSoFar := 0
	refusals := h.Controller.ChangeEach(t, len(wanted), req.ValidateOnly, func(draft *meta.Draft, i int) error {
		if repeated[wanted[i].Topic] {
			return errRepeatedTopic
		}
		// A missing topic, or a count that is no increase, is for GrowTopic to refuse.
		if topic := draft.Topic(wanted[i].Topic); topic != nil && wanted[i].Count > topic.Partitions {
			added := int(wanted[i].Count - topic.Partitions)
			if err := h.checkGrowth(draft.Image, wanted[i], added); err != nil {
				return err
			}
			if added > maxPartitionsPerRequest-addedSoFar {
				return errTooManyPartitions(addedSoFar + added)
			}
			addedSoFar += added
		}
		if err := draft.GrowTopic(wanted[i].Topic, wanted[i].Count); err != nil {
			return err
		}
		var assignments [][]int32
		for _, assignment := range wanted[i].Assignment {
			assignments = append(assignments, assignment.Replicas)
		}
		draft.Place(wanted[i].Topic, assignments)
		h.Controller.PlaceAlike(draft, wanted[i].Topic)
		return nil
	})

	resp, deadline := kmsg.NewPtrCreatePartitionsResponse(), h.Router.ElectionDeadline(t)
	for i, err := range refusals {
		if err == nil && !req.ValidateOnly {
			h.Router.AwaitTopicLeaders(t, wanted[i].Topic, deadline)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: wanted[i].Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func (h *handlers) checkGrowth(image *meta.Image, topic kmsg.CreatePartitionsRequestTopic, added int) error {
	if topic.Assignment != nil && len(topic.Assignment) != added {
		return errcode.New(kerr.InvalidReplicaAssignment, "the request adds %d partitions but places %d; place each new one, or none", added, len(topic.Assignment))
	}
	factor := len(h.Router.PlacementOf(image.Topic(topic.Topic), 0).Replicas)
	for _, assignment := range topic.Assignment {
		if err := h.Router.CheckReplicas(image, assignment.Replicas); err != nil {
			return err
		}
		if len(assignment.Replicas) != factor {
			return errcode.New(kerr.InvalidReplicaAssignment, "the topic's partitions have %d replicas, so each new one needs as many", factor)
		}
	}
	return refuseInternal(image, topic.Topic, "given more partitions")
}

func guardCreatePartitions(a *api.Access, req *kmsg.CreatePartitionsRequest) api.Ruling {
	denied := api.Withhold(&req.Topics, func(topic kmsg.CreatePartitionsRequestTopic) error {
		return a.Need(acl.Alter, acl.Topic(topic.Topic))
	}, func(topic kmsg.CreatePartitionsRequestTopic, err error) kmsg.CreatePartitionsResponseTopic {
		return kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return api.Amend(func(resp *kmsg.CreatePartitionsResponse) { resp.Topics = append(resp.Topics, denied...) })
}
