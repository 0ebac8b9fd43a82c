package console

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
)

// layout is where things are: the live nodes, and some topics with their partitions in order.
type layout struct {
	nodes  []int32
	topics map[string]*kmsg.MetadataResponseTopic
}

func metadataRequest(topics []kmsg.MetadataRequestTopic) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: topics}
}

// wholeLayout has every topic that the user may describe.
func (q *inquiry) wholeLayout() (layout, error) { return q.readLayout(nil) }

// layoutOf has an entry for each name, with an error code if need be. It creates no topic.
func (q *inquiry) layoutOf(names ...string) (layout, error) {
	topics := []kmsg.MetadataRequestTopic{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return q.readLayout(topics)
}

func (q *inquiry) readLayout(topics []kmsg.MetadataRequestTopic) (layout, error) {
	response, err := ask[*kmsg.MetadataResponse](q, ThisNode, metadataRequest(topics))
	if err != nil {
		return layout{}, err
	}
	l := layout{topics: make(map[string]*kmsg.MetadataResponseTopic, len(response.Topics))}
	for _, node := range response.Brokers {
		l.nodes = append(l.nodes, node.NodeID)
	}
	for i := range response.Topics {
		if topic := &response.Topics[i]; topic.Topic != nil {
			slices.SortFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
			l.topics[*topic.Topic] = topic
		}
	}
	return l, nil
}

// topicLayout is layoutOf one topic, which must exist.
func (q *inquiry) topicLayout(name string) (layout, *kmsg.MetadataResponseTopic, error) {
	l, err := q.layoutOf(name)
	if err != nil {
		return l, nil, err
	}
	topic := l.topics[name]
	if topic == nil || topic.ErrorCode == kerr.InvalidTopicException.Code {
		return l, nil, refusal(kerr.UnknownTopicOrPartition.Code, nil, topicSubject(name))
	}
	return l, topic, refusal(topic.ErrorCode, nil, topicSubject(name))
}

func (l layout) leader(p place) (int32, error) {
	topic := l.topics[p.topic]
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

func (q *inquiry) byLeader(l layout, places []place) map[int32][]place {
	led := map[int32][]place{}
	for _, p := range places {
		if node, err := l.leader(p); err != nil {
			q.note(ThisNode, err)
		} else {
			led[node] = append(led[node], p)
		}
	}
	return led
}

func placesOf(topic string, partitions []kmsg.MetadataResponseTopicPartition) []place {
	places := make([]place, len(partitions))
	for i, p := range partitions {
		places[i] = place{topic, p.Partition}
	}
	return places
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
