package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/errcode"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/share/state"
)

// v1 adds the lag.
var _ = serve(0, 1, (*Broker).describeShareGroupOffsets)

func (b *Broker) describeShareGroupOffsets(t *sched.Task, _ *call, req *kmsg.DescribeShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	for _, asked := range req.Groups {
		entries, err := b.shares.Stored(t, asked.GroupID)
		described := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if err == nil {
			described.Topics = b.describeShareOffsets(asked, entries)
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (b *Broker) describeShareOffsets(asked kmsg.DescribeShareGroupOffsetsRequestGroup, entries []state.Entry) (topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	stored := make(map[state.Key]state.Snapshot, len(entries))
	all := asked.Topics == nil
	for _, entry := range entries {
		stored[entry.Key] = entry.Snapshot
		if name := b.topicName(entry.TopicID); all && name != "" {
			if n := len(asked.Topics); n == 0 || asked.Topics[n-1].Topic != name {
				asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: name})
			}
			topic := &asked.Topics[len(asked.Topics)-1]
			topic.Partitions = append(topic.Partitions, entry.Partition)
		}
	}
	for _, topic := range asked.Topics {
		described := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: topic.Topic, TopicID: b.topicID(topic.Topic)}
		for _, index := range topic.Partitions {
			row := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: index, StartOffset: state.Unresolved, Lag: -1}
			snapshot, found := stored[state.Key{Group: asked.GroupID, TopicID: described.TopicID, Partition: index}]
			if log, err := b.partition(topicWithID(described.TopicID), index); found && err == nil {
				row.StartOffset, row.LeaderEpoch, row.Lag = snapshot.Start, snapshot.LeaderEpoch, snapshot.Lag(log.Bounds().HighWatermark)
			}
			described.Partitions = append(described.Partitions, row)
		}
		topics = append(topics, described)
	}
	return topics
}

// topicID is zero for a topic that does not exist.
func (b *Broker) topicID(name string) [16]byte {
	if topic := b.Image().Topic(name); topic != nil {
		return topic.ID
	}
	return [16]byte{}
}
