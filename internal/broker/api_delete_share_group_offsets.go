package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
)

var _ = serve(0, 0, (*Broker).deleteShareGroupOffsets)

func (b *Broker) deleteShareGroupOffsets(t *sched.Task, _ *call, req *kmsg.DeleteShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteShareGroupOffsetsResponse()
	remaining := map[[16]byte]bool{}
	for _, topic := range req.Topics {
		id := b.topicID(topic.Topic)
		resp.Topics, remaining[id] = append(resp.Topics, kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: topic.Topic, TopicID: id}), true
	}
	err := b.whileShareGroupEmpty(t, req.GroupID, false, func(from state.Authority) error {
		removed, err := b.removeShares(t, req.GroupID, share.Order{From: from, Reason: event.RemovedOnRequest}, func(id [16]byte) bool { return remaining[id] })
		for _, entry := range removed {
			delete(remaining, entry.TopicID)
		}
		return err
	})
	if err != nil {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	for i, row := range resp.Topics {
		if remaining[row.TopicID] {
			err := errcode.New(kerr.UnknownTopicOrPartition, "the group has no offsets in topic %s", row.Topic)
			resp.Topics[i] = kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: row.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		}
	}
	return resp
}
