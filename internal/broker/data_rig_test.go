package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// lastVersionByName is the last of Produce and Fetch that names topics.
const lastVersionByName = 12

// dataRig is a simulated broker that has the topic "t", of three partitions.
type dataRig struct {
	*testing.T
	task *sched.Task
	node *node.Node
	conn *rpc.Conn
}

func withData(t *testing.T, options node.Options, test func(*dataRig)) {
	t.Helper()
	withDataIn(t, simhost.Options{Seed: 1}, options, test)
}

func withDataIn(t *testing.T, world simhost.Options, options node.Options, test func(*dataRig)) {
	t.Helper()
	err := node.Play(world, options, func(task *sched.Task, n *node.Node) {
		r := &dataRig{T: t, task: task, node: n, conn: n.Connect(task, "test")}
		r.create("t", 3, nil)
		test(r)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (r *dataRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *dataRig) create(topic string, partitions int, settings map[string]string) {
	r.Helper()
	r.ok(client.NewAdmin(r.task.Scope(), r.node.Env(r.task)).CreateTopic(r.task, topic, partitions, settings))
}

func (r *dataRig) restart() {
	r.Helper()
	r.ok(r.node.Start(r.task))
	r.conn = r.node.Connect(r.task, "test")
}

func (r *dataRig) do(request kmsg.Request) kmsg.Response {
	r.Helper()
	response, err := r.conn.Send(request, lastVersionByName).Wait(r.task, sched.Forever)
	r.ok(err)
	return response
}

func (r *dataRig) produceRequest(topic string, partition int32, acks int16, keys ...string) *kmsg.ProduceRequest {
	var records []batch.Record
	for _, key := range keys {
		records = append(records, batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte(key), Value: []byte("v")})
	}
	part := kmsg.ProduceRequestTopicPartition{Partition: partition, Records: batch.Build(batch.Anonymous, batch.None, records...)}
	return &kmsg.ProduceRequest{Acks: acks, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{part}}}}
}

// write sends one batch to "t" for each key.
func (r *dataRig) write(partition int32, keys ...string) {
	r.Helper()
	for _, key := range keys {
		response := r.do(r.produceRequest("t", partition, -1, key)).(*kmsg.ProduceResponse)
		wantCode(r.T, "writing", response.Topics[0].Partitions[0].ErrorCode, nil)
	}
}

func (r *dataRig) deleteBefore(partition int32, offset int64) {
	r.Helper()
	part := kmsg.DeleteRecordsRequestTopicPartition{Partition: partition, Offset: offset}
	response := r.do(&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{part}}}})
	wantCode(r.T, "deleting records", response.(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode, nil)
}

// fetchFrom asks for partitions 0, 1, ... of "t" at these offsets, without waiting.
func fetchFrom(offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes = 1
	topic := kmsg.FetchRequestTopic{Topic: "t"}
	for i, offset := range offsets {
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.FetchOffset, part.PartitionMaxBytes = int32(i), offset, 1<<20
		topic.Partitions = append(topic.Partitions, part)
	}
	if len(offsets) > 0 {
		request.Topics = append(request.Topics, topic)
	}
	return request
}

// wantFetch compares a response with "partition[start,end)=keys" or "partition!code" for each row.
func (r *dataRig) wantFetch(request *kmsg.FetchRequest, want string) *kmsg.FetchResponse {
	r.Helper()
	response := r.do(request).(*kmsg.FetchResponse)
	var rows []string
	if response.ErrorCode != 0 {
		rows = append(rows, fmt.Sprint("!", response.ErrorCode))
	}
	for _, topic := range response.Topics {
		for _, part := range topic.Partitions {
			rows = append(rows, r.describeRow(part))
		}
	}
	if got := strings.Join(rows, " "); got != want {
		r.Fatalf("fetched %q, want %q", got, want)
	}
	return response
}

func (r *dataRig) describeRow(part kmsg.FetchResponseTopicPartition) string {
	if part.PreferredReadReplica != -1 || part.RecordBatches == nil {
		r.Errorf("preferred replica %d, records %#v", part.PreferredReadReplica, part.RecordBatches)
	}
	if part.ErrorCode != 0 {
		return fmt.Sprintf("%d!%d", part.Partition, part.ErrorCode)
	}
	row := fmt.Sprintf("%d[%d,%d)=", part.Partition, part.LogStartOffset, part.HighWatermark)
	for data := part.RecordBatches; len(data) > 0; {
		b, rest, err := batch.Split(data)
		r.ok(err)
		r.ok(b.Each(func(record *batch.Record) bool {
			row += string(record.Key)
			return true
		}))
		data = rest
	}
	return row
}
