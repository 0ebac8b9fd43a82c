package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/acl"
)

// guardMetadata answers alike for a topic that may not be described and for a name that no topic has.
func guardMetadata(a *access, req *kmsg.MetadataRequest) ruling {
	names, ids, valid := requestedTopics(req)
	if !valid {
		return ruling{} // the handler only repeats the request
	}
	listing := req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	creates := (req.Version < 4 || req.AllowAutoTopicCreation) && config.AutoCreateTopics.Get(a.image.Values())
	denied := withhold(&names, func(name string) error {
		err := a.need(acl.Describe, acl.Topic(name))
		if err == nil && creates && a.image.Topic(name) == nil {
			return a.needOnTopicOrCluster(acl.Create, name)
		}
		return err
	}, func(name string, err error) kmsg.MetadataResponseTopic {
		answer := topicMetadataError(&name, [16]byte{}, errcode.Of(err))
		answer.IsInternal = answer.IsInternal && a.may(acl.Describe, acl.Topic(name))
		return answer
	})
	if denied != nil {
		req.Topics = mapped(names, func(name string) kmsg.MetadataRequestTopic { return kmsg.MetadataRequestTopic{Topic: &name} })
	}
	return amend(func(resp *kmsg.MetadataResponse) {
		switch {
		case listing:
			resp.Topics = slices.DeleteFunc(resp.Topics, func(topic kmsg.MetadataResponseTopic) bool { return !a.may(acl.Describe, acl.Topic(*topic.Topic)) })
		case len(ids) == 0 && len(names) == 0:
			resp.Topics = nil // v0 takes the emptied list for all topics
		}
		for i, topic := range resp.Topics {
			switch {
			case topic.Topic == nil:
			case len(ids) > 0 && a.need(acl.Describe, acl.Topic(*topic.Topic)) != nil:
				resp.Topics[i] = topicMetadataError(nil, topic.TopicID, kerr.TopicAuthorizationFailed.Code)
			default:
				a.narrow(&resp.Topics[i].AuthorizedOperations, acl.Topic(*topic.Topic))
			}
		}
		resp.Topics = append(resp.Topics, denied...)
		a.narrowOnCluster(&resp.AuthorizedOperations)
	})
}

func (a *access) needOnTopicOrCluster(operation acl.Operation, name string) error {
	if a.may(operation, acl.Cluster) {
		return nil
	}
	return a.need(operation, acl.Topic(name))
}

// guardDescribeTopicPartitions has the handler skip topics, so that no cursor names a hidden one.
func guardDescribeTopicPartitions(a *access, req *kmsg.DescribeTopicPartitionsRequest) ruling {
	a.call.topics = a.describableTopics()
	return amend(func(resp *kmsg.DescribeTopicPartitionsResponse) {
		for i, topic := range resp.Topics {
			if topic.ErrorCode == kerr.InvalidRequest.Code {
				return // every topic that was named has this answer
			}
			a.narrow(&resp.Topics[i].AuthorizedOperations, acl.Topic(*topic.Topic))
		}
		listed, _ := distinct(req.Topics, func(topic kmsg.DescribeTopicPartitionsRequestTopic) string { return topic.Topic })
		for _, topic := range listed {
			if req.Cursor != nil && topic.Topic < req.Cursor.Topic {
				continue
			}
			if err := a.need(acl.Describe, acl.Topic(topic.Topic)); err != nil {
				answer := kmsg.NewDescribeTopicPartitionsResponseTopic()
				answer.Topic, answer.ErrorCode = &topic.Topic, errcode.Of(err)
				resp.Topics = append(resp.Topics, answer)
			}
		}
	})
}

func guardCreateTopics(a *access, req *kmsg.CreateTopicsRequest) ruling {
	bare := func(name string) kmsg.CreateTopicsResponseTopic {
		return kmsg.CreateTopicsResponseTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1, Configs: []kmsg.CreateTopicsResponseTopicConfig{}}
	}
	denied := withhold(&req.Topics, func(topic kmsg.CreateTopicsRequestTopic) error {
		return a.needOnTopicOrCluster(acl.Create, topic.Topic)
	}, func(topic kmsg.CreateTopicsRequestTopic, err error) kmsg.CreateTopicsResponseTopic {
		answer := bare(topic.Topic)
		answer.ErrorCode, answer.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return answer
	})
	return amend(func(resp *kmsg.CreateTopicsResponse) {
		for i, topic := range resp.Topics {
			if topic.ErrorCode == 0 && !a.may(acl.DescribeConfigs, acl.Topic(topic.Topic)) {
				resp.Topics[i] = bare(topic.Topic)
				resp.Topics[i].TopicID, resp.Topics[i].ConfigErrorCode = topic.TopicID, kerr.TopicAuthorizationFailed.Code
			}
		}
		resp.Topics = append(resp.Topics, denied...)
	})
}

func guardCreatePartitions(a *access, req *kmsg.CreatePartitionsRequest) ruling {
	denied := withhold(&req.Topics, func(topic kmsg.CreatePartitionsRequestTopic) error {
		return a.need(acl.Alter, acl.Topic(topic.Topic))
	}, func(topic kmsg.CreatePartitionsRequestTopic, err error) kmsg.CreatePartitionsResponseTopic {
		return kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return amend(func(resp *kmsg.CreatePartitionsResponse) { resp.Topics = append(resp.Topics, denied...) })
}

// guardDeleteTopics tells only a caller that may describe a topic that it is missing, or what its name is.
func guardDeleteTopics(a *access, req *kmsg.DeleteTopicsRequest) ruling {
	if a.may(acl.Delete, acl.Cluster) {
		return ruling{}
	}
	judge := func(topic kmsg.DeleteTopicsRequestTopic) error {
		if topic.Topic == nil {
			found, err := topicReference{id: topic.TopicID}.resolve(a.image)
			if err != nil {
				return err
			}
			return a.need(acl.Delete, acl.Topic(found.Name))
		}
		if err := a.need(acl.Describe, acl.Topic(*topic.Topic)); err != nil {
			return err
		}
		if _, err := (topicReference{*topic.Topic, true, topic.TopicID}).resolve(a.image); err != nil {
			return err
		}
		return a.need(acl.Delete, acl.Topic(*topic.Topic))
	}
	answer := func(topic kmsg.DeleteTopicsRequestTopic, err error) kmsg.DeleteTopicsResponseTopic {
		if found := a.image.TopicByID(topic.TopicID); topic.Topic == nil && found != nil && a.may(acl.Describe, acl.Topic(found.Name)) {
			topic.Topic = &found.Name
		}
		return kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	denied := slices.Concat(withhold(&req.Topics, judge, answer), withhold(&req.TopicNames,
		func(name string) error { return judge(kmsg.DeleteTopicsRequestTopic{Topic: &name}) },
		func(name string, err error) kmsg.DeleteTopicsResponseTopic {
			return answer(kmsg.DeleteTopicsRequestTopic{Topic: &name}, err)
		}))
	return amend(func(resp *kmsg.DeleteTopicsResponse) { resp.Topics = append(resp.Topics, denied...) })
}
