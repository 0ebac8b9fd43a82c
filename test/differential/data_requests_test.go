package differential

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

// Requests carry both a topic's name and its id; the version picks what is sent.

type session = probe.Session

const (
	timeoutMillis   = 30000
	megabyte        = 1 << 20
	readUncommitted = 0
	readCommitted   = 1
	latest          = -1
	earliest        = -2
	largestTime     = -3
)

type topic struct {
	name string
	id   [16]byte
}

type partition struct {
	topic
	index int32
}

func (t topic) at(index int32) partition { return partition{t, index} }

func missingTopic(s *session) topic { return topic{s.Name("missing"), [16]byte{7: 0xAB, 15: 0xCD}} }

// edited returns its argument after a change, for a request that differs a little from the usual.
func edited[T any](value T, edit func(T)) T {
	edit(value)
	return value
}

func produce(p partition, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{{
		Topic: p.name, TopicID: p.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.index, Records: records}},
	}}}
}

func withAcks(acks int16, request *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	request.Acks = acks
	return request
}

// fill writes each list of entries as one batch, the batches a second apart.
func fill(s *session, p partition, batches ...[]string) {
	for i, entries := range batches {
		s.Must(produce(p, newBatch(s, time.Duration(i)*time.Second, entries...).bytes()))
	}
}

// threePairs gives offsets 0 to 5, in three batches.
var threePairs = [][]string{{"a=0", "b=1"}, {"c=2", "d=3"}, {"e=4", "f=5"}}

type position struct {
	partition
	offset int64
}

func (p partition) from(offset int64) position { return position{p, offset} }

// fetch is a request outside any session that does not wait.
func fetch(positions ...position) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.SessionEpoch = megabyte, -1
	for i, p := range positions {
		if i == 0 || positions[i-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.name, TopicID: p.id})
		}
		row := kmsg.NewFetchRequestTopicPartition()
		row.Partition, row.FetchOffset, row.PartitionMaxBytes = p.index, p.offset, megabyte
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, row)
	}
	return request
}

func fetchCommitted(positions ...position) *kmsg.FetchRequest {
	return edited(fetch(positions...), func(r *kmsg.FetchRequest) { r.IsolationLevel = readCommitted })
}

func inSession(id, epoch int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.SessionID, request.SessionEpoch = id, epoch
	return request
}

func waiting(wait time.Duration, minBytes int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxWaitMillis, request.MinBytes = int32(wait.Milliseconds()), minBytes
	return request
}

// fetched returns the only partition of a reply.
func fetched(response kmsg.Response) kmsg.FetchResponseTopicPartition {
	return response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

func listOffsets(p partition, timestamp int64, isolation int8) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{
		ReplicaID: -1, IsolationLevel: isolation, TimeoutMillis: timeoutMillis,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: p.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
			{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: timestamp},
		}}},
	}
}

func listedOffset(response kmsg.Response) int64 {
	return response.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].Offset
}

func deleteRecords(p partition, offset int64) *kmsg.DeleteRecordsRequest {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: p.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.index, Offset: offset}},
	}}}
}

func endOfEpoch(p partition, epoch, currentEpoch int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      p.name,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: p.index, CurrentLeaderEpoch: currentEpoch, LeaderEpoch: epoch}},
	}}}
}
