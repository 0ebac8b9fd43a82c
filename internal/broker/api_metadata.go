package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

var _ = serve(0, 13, (*Broker).metadata)

// metadata serves Metadata.
//
//	v0   an empty topic list means every topic; from v1 only a null one does
//	v4   the client says whether missing topics are created; before, they always are
//	v12  topics can be named by id, and then any names are ignored
//
// Kafka first answers UNKNOWN_TOPIC_OR_PARTITION for a topic that it is creating.
// Weir waits and answers with the topic, which spares the client a back-off.
func (b *Broker) metadata(t *sched.Task, c *call, req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	names, ids, valid := requestedTopics(req)
	if !valid {
		return refuseMetadata(req, resp)
	}
	if req.Version < 4 || req.AllowAutoTopicCreation {
		b.autoCreate(t, names)
	}

	image := b.Image()
	resp.ClusterID, resp.ControllerID = new(image.ClusterID()), b.controllerForClients(image)
	for _, node := range b.addresses(c, image, false) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: node.id, Host: node.host, Port: node.port, Rack: node.rack})
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for topic := range image.Topics() {
			resp.Topics = append(resp.Topics, b.topicMetadata(image, topic))
		}
	}
	for _, id := range ids {
		if topic := image.TopicByID(id); topic != nil {
			resp.Topics = append(resp.Topics, b.topicMetadata(image, topic))
		} else {
			resp.Topics = append(resp.Topics, topicMetadataError(nil, id, kerr.UnknownTopicID.Code))
		}
	}
	for _, name := range names {
		if topic := image.Topic(name); topic != nil {
			resp.Topics = append(resp.Topics, b.topicMetadata(image, topic))
		} else {
			resp.Topics = append(resp.Topics, topicMetadataError(&name, [16]byte{}, errcode.Of(missingTopic(name))))
		}
	}

	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = clusterOperations
	}
	for i := range resp.Topics {
		if req.IncludeTopicAuthorizedOperations && resp.Topics[i].Topic != nil {
			resp.Topics[i].AuthorizedOperations = topicOperations
		}
	}
	return resp
}

// requestedTopics returns the names or else the ids that a request lists, each once.
func requestedTopics(req *kmsg.MetadataRequest) (names []string, ids [][16]byte, valid bool) {
	for _, topic := range req.Topics {
		switch hasID := topic.TopicID != [16]byte{}; {
		case hasID && req.Version >= 12:
			ids = append(ids, topic.TopicID)
		case hasID || topic.Topic == nil:
			return nil, nil, false
		default:
			names = append(names, *topic.Topic)
		}
	}
	if len(ids) > 0 {
		ids, _ = distinct(ids, itself)
		return nil, ids, true
	}
	names, _ = distinct(names, itself)
	return names, nil, true
}

func refuseMetadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) kmsg.Response {
	resp.ErrorCode = kerr.InvalidRequest.Code
	for _, topic := range req.Topics {
		if topic.Topic == nil {
			topic.Topic = new("")
		}
		resp.Topics = append(resp.Topics, topicMetadataError(topic.Topic, topic.TopicID, resp.ErrorCode))
	}
	return resp
}

// autoCreate creates those of the named topics that are missing, if the settings allow it.
func (b *Broker) autoCreate(t *sched.Task, names []string) {
	image := b.Image()
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return image.Topic(name) != nil || meta.CheckTopicName(name) != nil
	})
	if len(missing) == 0 || !config.AutoCreateTopics.Get(image.Values()) {
		return
	}
	// The client asks again for any beyond the limit.
	missing = missing[:min(len(missing), max(maxPartitionsPerRequest/config.NumPartitions.Get(image.Values()), 1))]
	var topics []NewTopic
	var internalErr error
	for _, name := range missing {
		if meta.IsInternal(name) {
			internalErr = cmp.Or(b.ensureCoordinator(t, name), internalErr)
		} else {
			topics = append(topics, NewTopic{Name: name})
		}
	}
	if err := cmp.Or(b.EnsureTopics(t, topics), internalErr); err != nil && t.Err() == nil {
		b.logger.Warn("cannot create a topic that a client asked for", "error", err)
	}
}

func (b *Broker) topicMetadata(image *meta.Image, topic *meta.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.IsInternal = &topic.Name, topic.ID, meta.IsInternal(topic.Name)
	described.Partitions = make([]kmsg.MetadataResponseTopicPartition, topic.Partitions)
	for index := range topic.Partitions {
		p := b.describePartition(image, topic, index)
		described.Partitions[index] = kmsg.MetadataResponseTopicPartition{
			Partition: index, ErrorCode: p.errorCode, Leader: p.leader, LeaderEpoch: p.epoch, Replicas: p.replicas, ISR: p.inSync, OfflineReplicas: p.offline,
		}
	}
	return described
}

func topicMetadataError(name *string, id [16]byte, code int16) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.ErrorCode = name, id, code
	described.IsInternal = name != nil && meta.IsInternal(*name)
	return described
}
