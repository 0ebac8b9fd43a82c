package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// topicReference is how a request points at a topic: properly by name or by id, but not both.
type topicReference struct {
	name  string
	named bool
	id    [16]byte
}

var _ = serve(1, 6, (*Broker).deleteTopics)

// deleteTopics serves DeleteTopics.
//
//	v3  TOPIC_DELETION_DISABLED exists; before, the code is INVALID_REQUEST
//	v6  a topic can be named by its id
func (b *Broker) deleteTopics(t *sched.Task, _ *call, req *kmsg.DeleteTopicsRequest) kmsg.Response {
	var references []topicReference
	for _, name := range req.TopicNames {
		references = append(references, topicReference{name: name, named: true})
	}
	for _, topic := range req.Topics {
		reference := topicReference{id: topic.TopicID}
		if topic.Topic != nil {
			reference.name, reference.named = *topic.Topic, true
		}
		references = append(references, reference)
	}
	references, repeated := distinct(references, itself)
	// A topic that is listed by name and by id is refused once, under its name.
	image := b.Image()
	references = slices.DeleteFunc(references, func(reference topicReference) bool {
		topic := image.TopicByID(reference.id)
		if reference.named || topic == nil {
			return false
		}
		_, listed := repeated[topicReference{name: topic.Name, named: true}]
		return listed
	})

	found := make([]*meta.Topic, len(references))
	refusals := b.changeEach(t, len(references), false, func(draft *meta.Draft, i int) (err error) {
		if !config.DeleteTopicEnable.Get(draft.Values()) {
			return errDeletionDisabled(req.Version)
		}
		if repeated[references[i]] {
			return errRepeatedTopic
		}
		if found[i], err = references[i].resolve(draft.Image); err != nil {
			return err
		}
		if _, byID := repeated[topicReference{id: found[i].ID}]; byID && references[i].named {
			return errRepeatedTopic
		}
		if err := refuseInternal(draft.Image, found[i].Name, "deleted"); err != nil {
			return err
		}
		return draft.DeleteTopic(found[i].Name)
	})

	resp := kmsg.NewPtrDeleteTopicsResponse()
	for i, err := range refusals {
		result := kmsg.DeleteTopicsResponseTopic{TopicID: references[i].id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if found[i] != nil {
			result.Topic, result.TopicID = &found[i].Name, found[i].ID
		} else if references[i].named {
			result.Topic = &references[i].name
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func (r topicReference) resolve(image *meta.Image) (*meta.Topic, error) {
	if hasID := r.id != [16]byte{}; hasID == r.named {
		return nil, errcode.New(kerr.InvalidRequest, "give either the topic's name or its id")
	}
	if !r.named {
		if topic := image.TopicByID(r.id); topic != nil {
			return topic, nil
		}
		return nil, errcode.New(kerr.UnknownTopicID, "no topic has the id %s", meta.FormatID(r.id))
	}
	if topic := image.Topic(r.name); topic != nil {
		return topic, nil
	}
	return nil, errcode.New(kerr.UnknownTopicOrPartition, "topic %.300q does not exist", r.name)
}

func errDeletionDisabled(version int16) error {
	code := kerr.TopicDeletionDisabled
	if version < 3 {
		code = kerr.InvalidRequest
	}
	return errcode.New(code, "topics cannot be deleted while %s is false", config.DeleteTopicEnable.Name())
}
