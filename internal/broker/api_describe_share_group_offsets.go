package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
)

// v1 adds the lag.
var _ = serve(0, 1, (*Broker).describeShareGroupOffsets)

func (b *Broker) describeShareGroupOffsets(t *sched.Task, _ *call, req *kmsg.DescribeShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	for _, asked := range req.Groups {
		entries, err := b.storedSharesOfOwnGroup(t, asked.GroupID)
		described := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if err == nil {
			described.Topics = b.describeShareOffsets(t, asked, entries)
		}
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

// storedSharesOfOwnGroup refuses a group that another node coordinates.
func (b *Broker) storedSharesOfOwnGroup(t *sched.Task, id string) ([]state.Entry, error) {
	if b.Image().Topic(meta.OffsetsTopic) != nil {
		if _, err := inGroup(b, t, id, func(*group.Machine, *coord.Op) (none, error) { return none{}, nil }); err != nil {
			return nil, err
		}
	}
	return b.storedShares(t, id)
}

func (b *Broker) describeShareOffsets(t *sched.Task, asked kmsg.DescribeShareGroupOffsetsRequestGroup, entries []state.Entry) (topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	bounds, failures := readBounds.hastily().ask(b, t, none{}, partitionsOfShares(entries))
	places := make(map[state.Key]int, len(entries))
	all := asked.Topics == nil
	for i, entry := range entries {
		places[entry.Key] = i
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
			if i, found := places[state.Key{Group: asked.GroupID, TopicID: described.TopicID, Partition: index}]; found {
				row.StartOffset, row.LeaderEpoch = entries[i].Start, entries[i].LeaderEpoch
				if failures[i] == nil {
					row.Lag = entries[i].Lag(bounds[i].HighWatermark)
				}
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
