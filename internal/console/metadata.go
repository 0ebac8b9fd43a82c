package console

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
)

// metadata is where things are: the live nodes, and some topics with their partitions in order.
type metadata struct {
	nodes  []int32
	topics map[string]*kmsg.MetadataResponseTopic
}

func metadataRequest(topics []kmsg.MetadataRequestTopic) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: topics}
}

// allMetadata has every topic that the user may describe.
func (q *inquiry) allMetadata() (metadata, error) { return q.fetchMetadata(nil) }

// metadataOf has an entry for each name, with an error code if need be. It creates no topic.
func (q *inquiry) metadataOf(names ...string) (metadata, error) {
	topics := []kmsg.MetadataRequestTopic{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return q.fetchMetadata(topics)
}

func (q *inquiry) fetchMetadata(topics []kmsg.MetadataRequestTopic) (metadata, error) {
	response, err := ask[*kmsg.MetadataResponse](q, ThisNode, metadataRequest(topics))
	if err != nil {
		return metadata{}, err
	}
	md := metadata{topics: make(map[string]*kmsg.MetadataResponseTopic, len(response.Topics))}
	for _, node := range response.Brokers {
		md.nodes = append(md.nodes, node.NodeID)
	}
	for i := range response.Topics {
		topic := &response.Topics[i]
		if topic.Topic != nil {
			slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
			md.topics[*topic.Topic] = topic
		}
	}
	return md, nil
}

// topicMetadata is metadataOf one topic, which must exist.
func (q *inquiry) topicMetadata(name string) (metadata, *kmsg.MetadataResponseTopic, error) {
	md, err := q.metadataOf(name)
	if err != nil {
		return md, nil, err
	}
	topic := md.topics[name]
	if topic == nil || topic.ErrorCode == kerr.InvalidTopicException.Code {
		return md, nil, refusal(kerr.UnknownTopicOrPartition.Code, nil, topicSubject(name))
	}
	return md, topic, refusal(topic.ErrorCode, nil, topicSubject(name))
}

func (md metadata) leader(p partitionID) (int32, error) {
	topic := md.topics[p.topic]
	switch {
	case topic != nil && topic.ErrorCode != 0:
		return 0, refusal(topic.ErrorCode, nil, topicSubject(p.topic))
	case topic == nil || p.index < 0 || int(p.index) >= len(topic.Partitions):
		return 0, refusal(kerr.UnknownTopicOrPartition.Code, nil, p.subject())
	case topic.Partitions[p.index].Leader < 0:
		return 0, errcode.New(kerr.LeaderNotAvailable, "%s has no leader; start the nodes that hold its replicas", p.subject())
	}
	return topic.Partitions[p.index].Leader, nil
}

// byLeader groups partitions by their leaders. One that has none becomes a problem.
func (q *inquiry) byLeader(md metadata, partitions []partitionID) map[int32][]partitionID {
	led := map[int32][]partitionID{}
	for _, p := range partitions {
		node, err := md.leader(p)
		if err != nil {
			q.addProblem(ThisNode, err)
			continue
		}
		led[node] = append(led[node], p)
	}
	return led
}

func partitionsOf(topic string, partitions []kmsg.MetadataResponseTopicPartition) []partitionID {
	ids := make([]partitionID, len(partitions))
	for i, p := range partitions {
		ids[i] = partitionID{topic, p.Partition}
	}
	return ids
}

// Health counts the partitions that are not as they should be.
type Health struct {
	UnderReplicated int `json:"under_replicated"`
	Offline         int `json:"offline"`
}

func (h *Health) count(partitions []kmsg.MetadataResponseTopicPartition) {
	for _, p := range partitions {
		if p.Leader < 0 {
			h.Offline++
		} else if len(p.ISR) < len(p.Replicas) {
			h.UnderReplicated++
		}
	}
}
