package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
)

var _ = serve(0, 0, (*Broker).alterShareGroupOffsets)

func (b *Broker) alterShareGroupOffsets(t *sched.Task, _ *call, req *kmsg.AlterShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterShareGroupOffsetsResponse()
	var entries []state.Entry
	var rows []*kmsg.AlterShareGroupOffsetsResponseTopicPartition // of the entries
	for _, topic := range req.Topics {
		answer := kmsg.AlterShareGroupOffsetsResponseTopic{
			Topic: topic.Topic, TopicID: b.topicID(topic.Topic),
			Partitions: make([]kmsg.AlterShareGroupOffsetsResponseTopicPartition, len(topic.Partitions)),
		}
		for i, p := range topic.Partitions {
			err := b.checkExists(topicNamed(topic.Topic), p.Partition)
			row := &answer.Partitions[i]
			row.Partition, row.ErrorCode, row.ErrorMessage = p.Partition, errcode.Of(err), errcode.Message(err)
			if err == nil {
				key := state.Key{Group: req.GroupID, TopicID: answer.TopicID, Partition: p.Partition}
				entries, rows = append(entries, state.Entry{Key: key, Snapshot: state.Snapshot{Start: p.StartOffset}}), append(rows, row)
			}
		}
		resp.Topics = append(resp.Topics, answer)
	}
	err := b.whileShareGroupEmpty(t, req.GroupID, true, func(from state.Authority) error {
		if err := cmp.Or(checkOrderSize(req.GroupID, entries), b.ensureCoordinator(t, meta.ShareStateTopic)); err != nil {
			return err
		}
		return b.replacingShares(t, req.GroupID, share.Order{From: from, Entries: entries}, func(order share.Order) error {
			refusals, err := resetShareState.ask(b, t, req.GroupID, order)
			for i, refusal := range refusals {
				rows[i].ErrorCode, rows[i].ErrorMessage = errcode.Of(refusal.Err), errcode.Message(refusal.Err)
			}
			return err
		})
	})
	if err != nil {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}
