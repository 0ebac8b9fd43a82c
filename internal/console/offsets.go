package console

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What ListOffsets can be asked for, besides a time.
const (
	latest          = -1
	earliest        = -2
	newestTimestamp = -3
)

// The isolation levels.
const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1
)

func listOffsetsRequest(partitions []partitionID, target int64, isolation int8) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, IsolationLevel: isolation}
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: target})
	}
	return request
}

// listedOffsets has the partitions whose leaders answered.
type listedOffsets map[partitionID]kmsg.ListOffsetsResponseTopicPartition

func (l listedOffsets) of(p partitionID) *int64 {
	if row, ok := l[p]; ok {
		return &row.Offset
	}
	return nil
}

func (q *inquiry) listOffsets(led map[int32][]partitionID, target int64, isolation int8) listedOffsets {
	found := listedOffsets{}
	scatter(q, led, func(partitions []partitionID) kmsg.Request { return listOffsetsRequest(partitions, target, isolation) },
		func(node int32, response *kmsg.ListOffsetsResponse) error {
			for _, topic := range response.Topics {
				for _, row := range topic.Partitions {
					p := partitionID{topic.Topic, row.Partition}
					if row.ErrorCode == 0 {
						found[p] = row
					} else {
						q.addProblem(node, refusal(row.ErrorCode, nil, p.subject()))
					}
				}
			}
			return nil
		})
	return found
}

// sizes has the bytes on each leader's disk, if the user may describe the cluster.
func (q *inquiry) sizes(led map[int32][]partitionID) map[partitionID]*int64 {
	found := map[partitionID]*int64{}
	scatter(q, led, func(partitions []partitionID) kmsg.Request {
		request := &kmsg.DescribeLogDirsRequest{Version: 4}
		for i, p := range partitions {
			if i == 0 || p.topic != partitions[i-1].topic {
				request.Topics = append(request.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: p.topic})
			}
			topic := &request.Topics[len(request.Topics)-1]
			topic.Partitions = append(topic.Partitions, p.index)
		}
		return request
	}, func(_ int32, response *kmsg.DescribeLogDirsResponse) error {
		for _, dir := range response.Dirs {
			for _, topic := range dir.Topics {
				for _, row := range topic.Partitions {
					found[partitionID{topic.Topic, row.Partition}] = &row.Size
				}
			}
		}
		return refusal(response.ErrorCode, nil, "the sizes of partitions")
	})
	return found
}
