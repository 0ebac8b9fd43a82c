package topicsapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// topicReference is how a request points at a topic: properly by name or by id, but not both.
type topicReference struct {
	name  string
	named bool
	id    [16]byte
}

var deleteTopicsAPI = api.Serve(1, 6, (*handlers).deleteTopics,
	api.Guarded("Delete on each topic or on the cluster", guardDeleteTopics))

// deleteTopics serves DeleteTopics.
//
//	v3  TOPIC_DELETION_DISABLED exists; before, the code is INVALID_REQUEST
//	v6  a topic can be named by its id
func (h *handlers) deleteTopics(t *sched.Task, _ api.Call, req *kmsg.DeleteTopicsRequest) kmsg.Response {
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
	references, repeated := api.Distinct(references, api.Itself)
	// A topic that is listed by name and by id is refused once, under its name.
	image := h.Catalog.Image()
	references = slices.DeleteFunc(references, func(reference topicReference) bool {
		topic := image.TopicByID(reference.id)
		if reference.named || topic == nil {
			return false
		}
		_, listed := repeated[topicReference{name: topic.Name, named: true}]
		return listed
	})

	found := make([]*meta.Topic, len(references))
	refusals := h.Controller.ChangeEach(t, len(references), false, func(draft *meta.Draft, i int) (err error) {
		if !config.DeleteTopicEnable.Get(draft.Values()) {
			return errDeletionDisabled(req.Version)
		}
		if repeated[references[i]] {
			return errRepeatedTopic
		}
		draft.HoldEverywhere() // even if the topic is gone
		found[i], err = references[i].resolve(draft.Image)
		if err != nil {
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

// guardDeleteTopics tells only a caller that may describe a topic that it is missing, or what its name is.
func guardDeleteTopics(a *api.Access, req *kmsg.DeleteTopicsRequest) api.Ruling {
	if a.May(acl.Delete, acl.Cluster) {
		return api.Ruling{}
	}
	judge := func(topic kmsg.DeleteTopicsRequestTopic) error {
		if topic.Topic == nil {
			found, err := topicReference{id: topic.TopicID}.resolve(a.Image)
			if err != nil {
				return err
			}
			return a.Need(acl.Delete, acl.Topic(found.Name))
		}
		if err := a.Need(acl.Describe, acl.Topic(*topic.Topic)); err != nil {
			return err
		}
		if _, err := (topicReference{*topic.Topic, true, topic.TopicID}).resolve(a.Image); err != nil {
			return err
		}
		return a.Need(acl.Delete, acl.Topic(*topic.Topic))
	}
	answer := func(topic kmsg.DeleteTopicsRequestTopic, err error) kmsg.DeleteTopicsResponseTopic {
		if found := a.Image.TopicByID(topic.TopicID); topic.Topic == nil && found != nil && a.May(acl.Describe, acl.Topic(found.Name)) {
			topic.Topic = &found.Name
		}
		return kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	denied := slices.Concat(api.Withhold(&req.Topics, judge, answer), api.Withhold(&req.TopicNames,
		func(name string) error { return judge(kmsg.DeleteTopicsRequestTopic{Topic: &name}) },
		func(name string, err error) kmsg.DeleteTopicsResponseTopic {
			return answer(kmsg.DeleteTopicsRequestTopic{Topic: &name}, err)
		}))
	return api.Amend(func(resp *kmsg.DeleteTopicsResponse) { resp.Topics = append(resp.Topics, denied...) })
}
