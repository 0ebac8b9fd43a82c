package topicsapi

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

var metadataAPI = api.Serve(0, 13, (*handlers).metadata,
	api.Guarded("Describe on each topic; to create a missing one, also Create on it or on the cluster", guardMetadata))

// metadata serves Metadata.
//
//	v0   an empty topic list means every topic; from v1 only a null one does. Offline replicas are left out, with an error
//	v4   the client says whether missing topics are created; before, they always are
//	v6   a leader that lacks the client's listener has an error of its own
//	v12  topics can be named by id, and then any names are ignored
//
// Kafka first answers UNKNOWN_TOPIC_OR_PARTITION for a topic that it is creating.
// Weir waits and answers with the topic, which spares the client a back-off.
func (h *handlers) metadata(t *sched.Task, c api.Call, req *kmsg.MetadataRequest) kmsg.Response {
	resp := kmsg.NewPtrMetadataResponse()
	names, ids, valid := requestedTopics(req)
	if !valid {
		return refuseMetadata(req, resp)
	}
	if req.Version < 4 || req.AllowAutoTopicCreation {
		h.autoCreate(t, names)
	}

	image := h.Catalog.Image()
	resp.ClusterID, resp.ControllerID = new(image.ClusterID()), h.Addresses.Controller(c, image)
	for _, node := range h.Addresses.All(c, image, false) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: node.ID, Host: node.Host, Port: node.Port, Rack: node.Rack})
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for topic := range image.Topics() {
			resp.Topics = append(resp.Topics, h.topicMetadata(c, req.Version, image, topic))
		}
	}
	for _, id := range ids {
		if topic := image.TopicByID(id); topic != nil {
			resp.Topics = append(resp.Topics, h.topicMetadata(c, req.Version, image, topic))
		} else {
			resp.Topics = append(resp.Topics, topicMetadataError(nil, id, kerr.UnknownTopicID.Code))
		}
	}
	for _, name := range names {
		if topic := image.Topic(name); topic != nil {
			resp.Topics = append(resp.Topics, h.topicMetadata(c, req.Version, image, topic))
		} else {
			resp.Topics = append(resp.Topics, topicMetadataError(&name, [16]byte{}, errcode.Of(api.MissingTopic(name))))
		}
	}

	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = api.ClusterOperations
	}
	for i := range resp.Topics {
		if req.IncludeTopicAuthorizedOperations && resp.Topics[i].Topic != nil {
			resp.Topics[i].AuthorizedOperations = api.TopicOperations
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
		ids, _ = api.Distinct(ids, api.Itself)
		return nil, ids, true
	}
	names, _ = api.Distinct(names, api.Itself)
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
func (h *handlers) autoCreate(t *sched.Task, names []string) {
	image := h.Catalog.Image()
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return image.Topic(name) != nil || meta.CheckTopicName(name) != nil
	})
	if len(missing) == 0 || !config.AutoCreateTopics.Get(image.Values()) {
		return
	}
	// The client asks again for any beyond the limit.
	missing = missing[:min(len(missing), max(maxPartitionsPerRequest/config.NumPartitions.Get(image.Values()), 1))]
	var topics []cluster.NewTopic
	var internalErr error
	for _, name := range missing {
		if meta.IsInternal(name) {
			internalErr = cmp.Or(h.Topics.Ensure(t, name), internalErr)
		} else {
			topics = append(topics, cluster.NewTopic{Name: name})
		}
	}
	if err := cmp.Or(h.Controller.EnsureTopics(t, topics), internalErr); err != nil && t.Err() == nil {
		h.Logger.Warn("cannot create a topic that a client asked for", "error", err)
	}
}

func (h *handlers) topicMetadata(c api.Call, version int16, image *meta.Image, topic *meta.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic = &topic.Name
	described.TopicID = topic.ID
	described.IsInternal = meta.IsInternal(topic.Name)
	described.Partitions = make([]kmsg.MetadataResponseTopicPartition, topic.Partitions)
	for index := range topic.Partitions {
		p := h.describePartition(c, image, topic, index).inMetadataVersion(version)
		described.Partitions[index] = kmsg.MetadataResponseTopicPartition{
			Partition: index, ErrorCode: p.errorCode, Leader: p.leader, LeaderEpoch: p.epoch, Replicas: p.replicas, ISR: p.inSync, OfflineReplicas: p.offline,
		}
	}
	return described
}

// inMetadataVersion returns the state as a client of that version understands it.
func (p partitionState) inMetadataVersion(version int16) partitionState {
	if version < 6 && p.errorCode == kerr.ListenerNotFound.Code {
		p.errorCode = kerr.LeaderNotAvailable.Code
	}
	if version == 0 && len(p.offline) > 0 {
		isOffline := func(node int32) bool { return slices.Contains(p.offline, node) }
		p.replicas = without(p.replicas, isOffline)
		p.inSync = without(p.inSync, isOffline)
		p.errorCode = cmp.Or(p.errorCode, kerr.ReplicaNotAvailable.Code)
	}
	return p
}

func topicMetadataError(name *string, id [16]byte, code int16) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic = name
	described.TopicID = id
	described.ErrorCode = code
	described.IsInternal = name != nil && meta.IsInternal(*name)
	return described
}

// guardMetadata answers alike for a topic that may not be described and for a name that no topic has.
func guardMetadata(a *api.Access, req *kmsg.MetadataRequest) api.Ruling {
	names, ids, valid := requestedTopics(req)
	if !valid {
		return api.Ruling{} // the handler only repeats the request
	}
	listing := req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	creates := (req.Version < 4 || req.AllowAutoTopicCreation) && config.AutoCreateTopics.Get(a.Image.Values())
	denied := api.Withhold(&names, func(name string) error {
		err := a.Need(acl.Describe, acl.Topic(name))
		if err == nil && creates && a.Image.Topic(name) == nil {
			return needOnTopicOrCluster(a, acl.Create, name)
		}
		return err
	}, func(name string, err error) kmsg.MetadataResponseTopic {
		answer := topicMetadataError(&name, [16]byte{}, errcode.Of(err))
		answer.IsInternal = answer.IsInternal && a.May(acl.Describe, acl.Topic(name))
		return answer
	})
	if denied != nil {
		req.Topics = api.Mapped(names, func(name string) kmsg.MetadataRequestTopic { return kmsg.MetadataRequestTopic{Topic: &name} })
	}
	return api.Amend(func(resp *kmsg.MetadataResponse) {
		switch {
		case listing:
			resp.Topics = slices.DeleteFunc(resp.Topics, func(topic kmsg.MetadataResponseTopic) bool { return !a.May(acl.Describe, acl.Topic(*topic.Topic)) })
		case len(ids) == 0 && len(names) == 0:
			resp.Topics = nil // v0 takes the emptied list for all topics
		}
		for i, topic := range resp.Topics {
			switch {
			case topic.Topic == nil:
			case len(ids) > 0 && a.Need(acl.Describe, acl.Topic(*topic.Topic)) != nil:
				resp.Topics[i] = topicMetadataError(nil, topic.TopicID, kerr.TopicAuthorizationFailed.Code)
			default:
				a.Narrow(&resp.Topics[i].AuthorizedOperations, acl.Topic(*topic.Topic))
			}
		}
		resp.Topics = append(resp.Topics, denied...)
		a.NarrowOnCluster(&resp.AuthorizedOperations)
	})
}

func needOnTopicOrCluster(a *api.Access, operation acl.Operation, name string) error {
	if a.May(operation, acl.Cluster) {
		return nil
	}
	return a.Need(operation, acl.Topic(name))
}
