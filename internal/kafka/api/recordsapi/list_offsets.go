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

// offsetQuery is one partition's part of a ListOffsets.
type offsetQuery struct {
	name      event.Partition
	target    int64
	partition *partition.Partition
	// readID is the request for a majority to confirm the leader. A deposed one's end is stale.
	readID  int64
	refusal error
}

func (h *handlers) listOffsets(t *sched.Task, c api.Call, req *kmsg.ListOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrListOffsetsResponse()
	for i, queries := range h.startOffsetQueries(req) {
		rows := kmsg.ListOffsetsResponseTopic{Topic: req.Topics[i].Topic}
		for _, query := range queries {
			found, err := query.answer(t, req.IsolationLevel == isolationReadCommitted)
			if err == nil && c.IsConnected() {
				h.Observer.Emit(t.Now(), event.OffsetListed{Client: c.Client, Partition: query.name, Timestamp: query.target, Offset: found.Offset})
			}
			rows.Partitions = append(rows.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: query.name.Index, ErrorCode: errcode.Of(err),
				Timestamp: found.Timestamp, Offset: found.Offset, LeaderEpoch: found.LeaderEpoch,
			})
		}
		if len(rows.Partitions) > 0 || len(req.Topics[i].Partitions) == 0 {
			resp.Topics = append(resp.Topics, rows)
		}
	}
	return resp
}

// startOffsetQueries returns the queries of each of the request's topics. It waits for none, so that all are confirmed in one round.
func (h *handlers) startOffsetQueries(req *kmsg.ListOffsetsRequest) [][]offsetQuery {
	mentions := map[event.Partition]int{}
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			mentions[event.Partition{Topic: topic.Topic, Index: part.Partition}]++
		}
	}
	queries := make([][]offsetQuery, len(req.Topics))
	for i, topic := range req.Topics {
		for _, part := range topic.Partitions {
			query := offsetQuery{name: event.Partition{Topic: topic.Topic, Index: part.Partition}, target: part.Timestamp}
			if mentions[query.name] == 0 {
				continue // refused at its first mention
			}
			query.partition, query.refusal = h.Catalog.PartitionAt(cluster.Named(topic.Topic), part.Partition, part.CurrentLeaderEpoch)
			since, known := firstVersionToList[part.Timestamp]
			switch {
			case mentions[query.name] > 1:
				query.refusal = kerr.InvalidRequest
				mentions[query.name] = 0
			case part.Timestamp < 0 && (!known || req.Version < since):
				query.refusal = kerr.UnsupportedVersion
			case query.refusal == nil:
				query.readID = query.partition.ReadIndex()
			}
			queries[i] = append(queries[i], query)
		}
	}
	return queries
}

func (q offsetQuery) answer(t *sched.Task, readCommitted bool) (seglog.Timed, error) {
	if q.refusal != nil {
		return noOffset, q.refusal
	}
	if err := q.partition.AwaitReadIndex(t, q.readID); err != nil {
		return noOffset, err
	}
	return listOffset(t, q.partition, q.target, readCommitted)
}

func listOffset(t *sched.Task, p *partition.Partition, target int64, readCommitted bool) (found seglog.Timed, err error) {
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
