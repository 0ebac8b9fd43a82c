package differential

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

const (
	gap, accept, release, reject, renew = 0, 1, 2, 3, 4
	batchOptimized, recordLimit         = 0, 1
	closing                             = -1

	// glance is how long a fetch waits when it is expected to find nothing.
	glance = 100 * time.Millisecond
)

type acknowledgement struct {
	first, last int64
	types       []int8
}

func ack(first, last int64, types ...int8) acknowledgement {
	return acknowledgement{first, last, types}
}

// worker is a share group member that reads one partition.
type worker struct {
	*probe.Client
	group        string
	id           string
	source       partition
	memberEpoch  int32
	sessionEpoch int32
	mode         int8
}

func newWorker(s *session, group, name string, source partition) *worker {
	return &worker{Client: s.Connect(name), group: s.Name(group), id: name, source: source}
}

// newQueue returns a joined worker of a group that starts at the earliest offset.
func newQueue(s *session, group string, source partition, configs ...string) *worker {
	w := newWorker(s, group, "a", source)
	s.Must(setConfigs(groupResource, w.group, append(configs, "share.auto.offset.reset=earliest")...))
	return w.join(s)
}

func (w *worker) heartbeat(epoch int32, topics ...string) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{GroupID: w.group, MemberID: w.id, MemberEpoch: epoch, SubscribedTopicNames: topics}
}

// shareEpochs are not compared: Kafka spends one on each step of setting up a
// partition's state in the background.
var shareEpochs = probe.Ignoring("Epoch$")

// join heartbeats until the worker has an assignment.
func (w *worker) join(s *session) *worker {
	s.Eventually("a share assignment", func() bool {
		response := w.Ask(w.heartbeat(w.memberEpoch, w.source.name)).(*kmsg.ShareGroupHeartbeatResponse)
		w.memberEpoch = response.MemberEpoch
		return response.Assignment != nil && len(response.Assignment.TopicPartitions) > 0
	})
	return w
}

func (w *worker) nextEpoch() int32 {
	w.sessionEpoch++
	return w.sessionEpoch - 1
}

// fetchAt leaves the worker's count of epochs alone.
func (w *worker) fetchAt(epoch int32, wait time.Duration, maxRecords int32, acks ...acknowledgement) *kmsg.ShareFetchRequest {
	row := kmsg.ShareFetchRequestTopicPartition{Partition: w.source.index}
	for _, a := range acks {
		row.AcknowledgementBatches = append(row.AcknowledgementBatches,
			kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: a.first, LastOffset: a.last, AcknowledgeTypes: a.types})
	}
	return &kmsg.ShareFetchRequest{
		GroupID: &w.group, MemberID: &w.id, ShareSessionEpoch: epoch, ShareAcquireMode: w.mode,
		MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: megabyte, MaxRecords: maxRecords, BatchSize: maxRecords,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.source.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{row}}},
	}
}

// take is a fetch that is expected to get records, and waits for them.
func (w *worker) take(maxRecords int32, acks ...acknowledgement) *kmsg.ShareFetchRequest {
	return w.fetchAt(w.nextEpoch(), longWait, maxRecords, acks...)
}

// look is a fetch that is expected to get none.
func (w *worker) look(acks ...acknowledgement) *kmsg.ShareFetchRequest {
	return w.fetchAt(w.nextEpoch(), glance, 500, acks...)
}

// awaitRecords fetches until records come. It is for those that become free in the
// background, for which Kafka does not wake a waiting fetch.
func (w *worker) awaitRecords() {
	request := w.look()
	w.Until(request, func(response kmsg.Response) bool {
		if len(acquired(response)) > 0 {
			return true
		}
		request.ShareSessionEpoch = w.nextEpoch()
		return false
	})
}

func (w *worker) acknowledgeAt(epoch int32, acks ...acknowledgement) *kmsg.ShareAcknowledgeRequest {
	request := &kmsg.ShareAcknowledgeRequest{GroupID: &w.group, MemberID: &w.id, ShareSessionEpoch: epoch}
	if len(acks) == 0 {
		return request
	}
	row := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: w.source.index}
	for _, a := range acks {
		row.AcknowledgementBatches = append(row.AcknowledgementBatches,
			kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: a.first, LastOffset: a.last, AcknowledgeTypes: a.types})
	}
	request.Topics = []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.source.id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{row}}}
	return request
}

func (w *worker) acknowledge(acks ...acknowledgement) *kmsg.ShareAcknowledgeRequest {
	return w.acknowledgeAt(w.nextEpoch(), acks...)
}

func renewing(request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeRequest {
	request.IsRenewAck = true
	return request
}

func acquired(response kmsg.Response) (ranges []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) {
	for _, t := range response.(*kmsg.ShareFetchResponse).Topics {
		for _, p := range t.Partitions {
			ranges = append(ranges, p.AcquiredRecords...)
		}
	}
	return ranges
}

// shareOffsets asks about those partitions, or about all when none is named.
func shareOffsets(group string, partitions ...partition) *kmsg.DescribeShareGroupOffsetsRequest {
	row := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group}
	for _, p := range partitions {
		row.Topics = append(row.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: p.name, Partitions: []int32{p.index}})
	}
	return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{row}}
}

func alterShareOffsets(group string, positions ...position) *kmsg.AlterShareGroupOffsetsRequest {
	request := &kmsg.AlterShareGroupOffsetsRequest{GroupID: group}
	for _, p := range positions {
		request.Topics = append(request.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{
			Topic: p.name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: p.index, StartOffset: p.offset}},
		})
	}
	return request
}

func deleteShareOffsets(group string, topics ...topic) *kmsg.DeleteShareGroupOffsetsRequest {
	request := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: group}
	for _, t := range topics {
		request.Topics = append(request.Topics, kmsg.DeleteShareGroupOffsetsRequestTopic{Topic: t.name})
	}
	return request
}

func describeShareGroups(groups ...string) *kmsg.ShareGroupDescribeRequest {
	return &kmsg.ShareGroupDescribeRequest{GroupIDs: groups}
}
