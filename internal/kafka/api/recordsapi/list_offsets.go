package recordsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// v2 adds the isolation level, and v4 leader epochs. Later versions each add a target below.
var listOffsetsAPI = api.Serve(1, 11, (*handlers).listOffsets,
	api.Guarded("Describe on each topic", guardListOffsets))

// What a negative timestamp asks for.
const (
	listLatest                = -1
	listEarliest              = -2
	listNewestTimestamp       = -3
	listEarliestLocal         = -4
	listLatestTiered          = -5
	listEarliestPendingUpload = -6
)

var firstVersionToList = map[int64]int16{
	listLatest: 1, listEarliest: 1, listNewestTimestamp: 7, listEarliestLocal: 8, listLatestTiered: 9, listEarliestPendingUpload: 11,
}

var noOffset = seglog.Timed{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

func (h *handlers) listOffsets(t *sched.Task, c api.Call, req *kmsg.ListOffsetsRequest) kmsg.Response {
	mentions := map[event.Partition]int{}
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			mentions[event.Partition{Topic: topic.Topic, Index: part.Partition}]++
		}
	}
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range req.Topics {
		rows := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			name := event.Partition{Topic: topic.Topic, Index: part.Partition}
			if mentions[name] == 0 {
				continue // refused at its first mention
			}
			found := noOffset
			p, err := h.Catalog.PartitionAt(cluster.Named(topic.Topic), part.Partition, part.CurrentLeaderEpoch)
			switch since, known := firstVersionToList[part.Timestamp]; {
			case mentions[name] > 1:
				err, mentions[name] = kerr.InvalidRequest, 0
			case part.Timestamp < 0 && (!known || req.Version < since):
				err = kerr.UnsupportedVersion
			case err == nil:
				found, err = listOffset(t, p, part.Timestamp, req.IsolationLevel == isolationReadCommitted)
			}
			if err == nil && c.IsConnected() {
				h.Observer.Emit(t.Now(), event.OffsetListed{Client: c.Client, Partition: name, Timestamp: part.Timestamp, Offset: found.Offset})
			}
			rows.Partitions = append(rows.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: part.Partition, ErrorCode: errcode.Of(err),
				Timestamp: found.Timestamp, Offset: found.Offset, LeaderEpoch: found.LeaderEpoch,
			})
		}
		if len(rows.Partitions) > 0 || len(topic.Partitions) == 0 {
			resp.Topics = append(resp.Topics, rows)
		}
	}
	return resp
}

func listOffset(t *sched.Task, p *partition.Partition, target int64, readCommitted bool) (found seglog.Timed, err error) {
	// A deposed leader's end is stale.
	if err := p.AwaitReadIndex(t, p.ReadIndex()); err != nil {
		return noOffset, err
	}
	ok := false
	switch target {
	case listLatest:
		return seglog.Timed{Offset: p.Bounds().Visible(readCommitted), Timestamp: -1, LeaderEpoch: p.LeaderEpoch()}, nil
	case listEarliest, listEarliestLocal:
		return seglog.Timed{Offset: p.Bounds().Start, Timestamp: -1, LeaderEpoch: p.FirstEpoch()}, nil
	case listLatestTiered, listEarliestPendingUpload: // nothing is tiered
	case listNewestTimestamp:
		found, ok, err = p.Newest(t, readCommitted)
	default:
		found, ok, err = p.OffsetForTime(t, target, readCommitted)
	}
	if !ok || err != nil {
		return noOffset, err
	}
	return found, nil
}

func guardListOffsets(a *api.Access, req *kmsg.ListOffsetsRequest) api.Ruling {
	denied := api.Withhold(&req.Topics, func(topic kmsg.ListOffsetsRequestTopic) error {
		return a.Need(acl.Describe, acl.Topic(topic.Topic))
	}, func(topic kmsg.ListOffsetsRequestTopic, err error) kmsg.ListOffsetsResponseTopic {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.ListOffsetsResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), Timestamp: -1, Offset: -1, LeaderEpoch: -1})
		}
		return answer
	})
	return api.Amend(func(resp *kmsg.ListOffsetsResponse) { resp.Topics = append(resp.Topics, denied...) })
}
