package share

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// outcome is what a ShareFetch response says of one partition.
type outcome struct {
	key state.Key
	grant
	fetchErr, acknowledgeErr error
}

// fetchResponse leaves out a partition that the session has heard of and that has no news.
func fetchResponse(parts []fetchPart, settlements []settlement) *wire.ShareFetchResponse {
	var outcomes []outcome
	for _, part := range parts {
		if reported := part.reported.Swap(part.err == nil); !reported || part.err != nil || len(part.ranges) > 0 {
			outcomes = append(outcomes, outcome{key: part.key, grant: part.grant, fetchErr: part.err})
		}
	}
	for _, done := range settlements {
		outcomes = append(outcomes, outcome{key: done.key, acknowledgeErr: done.err})
	}
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return compareKeys(a.key, b.key) })

	resp := new(wire.ShareFetchResponse)
	for len(outcomes) > 0 {
		o := outcomes[0]
		for outcomes = outcomes[1:]; len(outcomes) > 0 && outcomes[0].key == o.key; outcomes = outcomes[1:] {
			o.acknowledgeErr = cmp.Or(o.acknowledgeErr, outcomes[0].acknowledgeErr)
		}
		if n := len(resp.Topics); n == 0 || resp.Topics[n-1].TopicID != o.key.TopicID {
			resp.Topics = append(resp.Topics, kmsg.ShareFetchResponseTopic{TopicID: o.key.TopicID})
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions, resp.Records = append(topic.Partitions, o.row()), append(resp.Records, o.records)
	}
	return resp
}

func (o *outcome) row() kmsg.ShareFetchResponseTopicPartition {
	row := kmsg.ShareFetchResponseTopicPartition{
		Partition: o.key.Partition, ErrorCode: errcode.Of(o.fetchErr), ErrorMessage: errcode.Message(o.fetchErr),
		AcknowledgeErrorCode: errcode.Of(o.acknowledgeErr), AcknowledgeErrorMessage: errcode.Message(o.acknowledgeErr),
	}
	for _, r := range o.ranges {
		row.AcquiredRecords = append(row.AcquiredRecords,
			kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{FirstOffset: r.FirstOffset, LastOffset: r.LastOffset, DeliveryCount: r.DeliveryCount})
	}
	return row
}
