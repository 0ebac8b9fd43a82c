package topicsapi

import (
	"cmp"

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

// useDefault stands in a request for num.partitions or default.replication.factor.
const useDefault = -1

var createTopicsAPI = api.Serve(2, 7, (*handlers).createTopics,
	api.Guarded("Create on each topic or on the cluster; DescribeConfigs on a topic to be told its settings", guardCreateTopics))

// createTopics serves CreateTopics. A topic can be written as soon as it is answered.
//
//	v5  the answer describes the new topic and its settings
//	v7  the answer has the topic's id
func (h *handlers) createTopics(t *sched.Task, _ api.Call, req *kmsg.CreateTopicsRequest) kmsg.Response {
	wanted, repeated := api.Distinct(req.Topics, func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic })
	total := 0
	for _, topic := range wanted {
		total += max(int(partitionsWanted(h.Catalog.Image(), topic)), 0)
	}
	created := make([]*meta.Topic, len(wanted))
	refusals := h.Controller.ChangeEach(t, len(wanted), req.ValidateOnly, func(draft *meta.Draft, i int) (err error) {
		switch name := wanted[i].Topic; {
		case total > maxPartitionsPerRequest:
			return errTooManyPartitions(total)
		case repeated[name]:
			return errRepeatedTopic
		case name == "__cluster_metadata":
			return errcode.New(kerr.InvalidRequest, "the name %s is reserved", name)
		}
		created[i], err = h.createTopic(draft, wanted[i], meta.NewID(t.Scope().Host()))
		return err
	})

	resp, deadline := kmsg.NewPtrCreateTopicsResponse(), h.Router.ElectionDeadline(t)
	for i, err := range refusals {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic = wanted[i].Topic
		result.ErrorCode = errcode.Of(err)
		result.ErrorMessage = errcode.Message(err)
		result.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
		if err == nil {
			h.describeCreated(&result, created[i])
		}
		if err == nil && !req.ValidateOnly {
			h.Router.AwaitTopicLeaders(t, result.Topic, deadline)
			h.Controller.WarnOfNoEffect(meta.Resource{Scope: config.Topic, Name: result.Topic}, config.Overrides{}, created[i].Configs)
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

var errRepeatedTopic = errcode.New(kerr.InvalidRequest, "the request lists this topic more than once")

func errTooManyPartitions(total int) error {
	return errcode.New(kerr.PolicyViolation, "the request would create %d partitions, and the limit for one request is %d; split it", total, maxPartitionsPerRequest)
}

func partitionsWanted(image *meta.Image, topic kmsg.CreateTopicsRequestTopic) int32 {
	switch {
	case len(topic.ReplicaAssignment) > 0:
		return int32(len(topic.ReplicaAssignment))
	case topic.NumPartitions == useDefault:
		return int32(config.NumPartitions.Get(image.Values()))
	default:
		return topic.NumPartitions
	}
}

// createTopic makes its checks in Kafka's order, so that a topic with two faults gets the same code.
func (h *handlers) createTopic(draft *meta.Draft, topic kmsg.CreateTopicsRequestTopic, id [16]byte) (*meta.Topic, error) {
	if err := draft.CheckNewTopic(topic.Topic); err != nil {
		return nil, err
	}
	_, configs := cluster.DefaultLayout(draft.Values(), topic.Topic)
	for _, entry := range topic.Configs {
		if entry.Value == nil {
			return nil, errcode.New(kerr.InvalidConfig, "%.100q has a null value; give one, or leave the setting out", entry.Name)
		}
		if config.Lookup(config.Topic, entry.Name) == nil {
			return nil, errcode.New(kerr.InvalidConfig, "%w", config.Check(config.Topic, entry.Name, *entry.Value))
		}
		configs = configs.With(config.Topic, entry.Name, *entry.Value)
	}
	err := cmp.Or(draft.CheckConfigs(meta.Resource{Scope: config.Topic, Name: topic.Topic}, configs), h.checkPlacement(draft.Image, topic))
	if err != nil {
		return nil, err
	}
	if _, err := draft.CreateTopic(topic.Topic, id, partitionsWanted(draft.Image, topic), configs); err != nil {
		return nil, err
	}
	assignments := make([][]int32, len(topic.ReplicaAssignment))
	for _, assignment := range topic.ReplicaAssignment {
		assignments[assignment.Partition] = assignment.Replicas
	}
	draft.Place(topic.Topic, assignments)
	h.Controller.Place(draft, topic.Topic, factorWanted(draft.Image, topic))
	return draft.Topic(topic.Topic), nil
}

func factorWanted(image *meta.Image, topic kmsg.CreateTopicsRequestTopic) int {
	if topic.ReplicationFactor == useDefault {
		return cluster.DefaultReplicationFactor(image, topic.Topic)
	}
	return int(topic.ReplicationFactor)
}

func (h *handlers) checkPlacement(image *meta.Image, topic kmsg.CreateTopicsRequestTopic) error {
	switch factor := int(topic.ReplicationFactor); {
	case len(topic.ReplicaAssignment) > 0:
		return h.checkAssignment(image, topic)
	case factor < 1 && factor != useDefault:
		return errcode.New(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1 for the default, not %d", factor)
	case partitionsWanted(image, topic) < 1:
		return errcode.New(kerr.InvalidPartitions, "the partition count must be at least 1, or -1 for the default, not %d", topic.NumPartitions)
	default:
		return cluster.CheckReplicationFactor(image, factorWanted(image, topic))
	}
}

func (h *handlers) checkAssignment(image *meta.Image, topic kmsg.CreateTopicsRequestTopic) error {
	if topic.NumPartitions != useDefault || topic.ReplicationFactor != useDefault {
		return errcode.New(kerr.InvalidRequest, "beside a replica assignment, the partition count and the replication factor must both be -1")
	}
	placed := make([]bool, len(topic.ReplicaAssignment))
	for _, assignment := range topic.ReplicaAssignment {
		index := int(assignment.Partition)
		if index < 0 || index >= len(placed) || placed[index] {
			return errcode.New(kerr.InvalidReplicaAssignment, "the assignment must list each of the partitions 0 to %d once", len(placed)-1)
		}
		placed[index] = true
		if err := h.Router.CheckReplicas(image, assignment.Replicas); err != nil {
			return err
		}
		if len(assignment.Replicas) != len(topic.ReplicaAssignment[0].Replicas) {
			return errcode.New(kerr.InvalidReplicaAssignment, "the assignment must give each partition as many replicas as the others")
		}
	}
	return nil
}

func (h *handlers) describeCreated(result *kmsg.CreateTopicsResponseTopic, topic *meta.Topic) {
	result.TopicID = topic.ID
	result.NumPartitions = topic.Partitions
	result.ReplicationFactor = int16(len(h.Router.ReplicasOf(topic, 0)))
	for _, setting := range h.Catalog.Image().TopicValues(topic).Describe(config.Topic) {
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: setting.Name, Value: setting.Value, ReadOnly: setting.ReadOnly, Source: int8(setting.Source), IsSensitive: setting.Sensitive,
		})
	}
}

func guardCreateTopics(a *api.Access, req *kmsg.CreateTopicsRequest) api.Ruling {
	bare := func(name string) kmsg.CreateTopicsResponseTopic {
		return kmsg.CreateTopicsResponseTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1, Configs: []kmsg.CreateTopicsResponseTopicConfig{}}
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.CreateTopicsRequestTopic) error {
		return needOnTopicOrCluster(a, acl.Create, topic.Topic)
	}, func(topic kmsg.CreateTopicsRequestTopic, err error) kmsg.CreateTopicsResponseTopic {
		answer := bare(topic.Topic)
		answer.ErrorCode, answer.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return answer
	})
	return api.Amend(func(resp *kmsg.CreateTopicsResponse) {
		for i, topic := range resp.Topics {
			if topic.ErrorCode == 0 && !a.May(acl.DescribeConfigs, acl.Topic(topic.Topic)) {
				resp.Topics[i] = bare(topic.Topic)
				resp.Topics[i].TopicID, resp.Topics[i].ConfigErrorCode = topic.TopicID, kerr.TopicAuthorizationFailed.Code
			}
		}
		resp.Topics = append(resp.Topics, denied...)
	})
}
