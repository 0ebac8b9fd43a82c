package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
)

var _ = serve(0, 3, (*Broker).createPartitions)

// createPartitions serves CreatePartitions. A request gives each topic's new total.
func (b *Broker) createPartitions(t *sched.Task, _ *call, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	wanted, repeated := distinct(req.Topics, func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic })
	addedSoFar := 0
	refusals := b.changeEach(t, len(wanted), req.ValidateOnly, func(draft *meta.Draft, i int) error {
		if repeated[wanted[i].Topic] {
			return errRepeatedTopic
		}
		// A missing topic, or a count that is no increase, is for GrowTopic to refuse.
		if topic := draft.Topic(wanted[i].Topic); topic != nil && wanted[i].Count > topic.Partitions {
			added := int(wanted[i].Count - topic.Partitions)
			if err := b.checkGrowth(draft.Image, wanted[i], added); err != nil {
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
		b.placeAlike(draft, wanted[i].Topic)
		return nil
	})

	resp, deadline := kmsg.NewPtrCreatePartitionsResponse(), b.electionDeadline(t)
	for i, err := range refusals {
		if err == nil && !req.ValidateOnly {
			b.awaitTopicLeaders(t, wanted[i].Topic, deadline)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: wanted[i].Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func (b *Broker) checkGrowth(image *meta.Image, topic kmsg.CreatePartitionsRequestTopic, added int) error {
	if topic.Assignment != nil && len(topic.Assignment) != added {
		return errcode.New(kerr.InvalidReplicaAssignment, "the request adds %d partitions but places %d; place each new one, or none", added, len(topic.Assignment))
	}
	factor := len(b.placementOf(image.Topic(topic.Topic), 0).Replicas)
	for _, assignment := range topic.Assignment {
		if err := b.checkReplicas(image, assignment.Replicas); err != nil {
			return err
		}
		if len(assignment.Replicas) != factor {
			return errcode.New(kerr.InvalidReplicaAssignment, "the topic's partitions have %d replicas, so each new one needs as many", factor)
		}
	}
	return refuseInternal(image, topic.Topic, "given more partitions")
}
