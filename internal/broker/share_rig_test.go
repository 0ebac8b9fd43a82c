package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const shareLock = 30 * time.Second

// shareRig is a dataRig with a topic "q" of one partition, which the group "g" reads
// from the beginning.
type shareRig struct {
	*dataRig
	admin *client.Admin
}

func withQueue(t *testing.T, options node.Options, test func(*shareRig)) {
	t.Helper()
	withData(t, options, func(data *dataRig) {
		r := &shareRig{dataRig: data, admin: client.NewAdmin(data.task.Scope(), data.node.Env(data.task))}
		r.create("q", 1, nil)
		r.configure("share.auto.offset.reset", "earliest")
		test(r)
	})
}

func (r *shareRig) configure(name, value string) {
	r.Helper()
	r.ok(r.admin.SetGroupConfigs(r.task, "g", client.Properties{name: value}))
}

// fill writes a batch to "q" for each string, with a record for each of its letters.
func (r *shareRig) fill(batches ...string) {
	r.Helper()
	for _, keys := range batches {
		response := r.do(r.produceRequest("q", 0, -1, strings.Split(keys, "")...)).(*kmsg.ProduceResponse)
		wantCode(r.T, "writing", response.Topics[0].Partitions[0].ErrorCode, nil)
	}
}

func (r *shareRig) sleep(d time.Duration) { r.ok(r.task.Sleep(d)) }

// wantProgress checks the stored start offset and lag of "q".
func (r *shareRig) wantProgress(start, lag int64) {
	r.Helper()
	progress, err := r.admin.ShareOffsets(r.task, "g")
	r.ok(err)
	if len(progress) != 1 || progress[0].StartOffset != start || progress[0].Lag != lag {
		r.Fatalf("the group is at %+v, want start %d and lag %d", progress, start, lag)
	}
}

// wantView compares the live state with "start..end: first-last state/deliveries ...".
func (r *shareRig) wantView(want string) {
	r.Helper()
	view := r.node.Broker.Coordinators.Shares.Service.Views("g")[0]
	got := fmt.Sprintf("%d..%d:", view.Start, view.End)
	for _, each := range view.Ranges {
		got += fmt.Sprintf(" %d-%d %s/%d", each.First, each.Last, each.State, each.Deliveries)
	}
	if got != want {
		r.Fatalf("the state is %q, want %q", got, want)
	}
}

// shareMember speaks the protocol request by request, on a connection of its own.
type shareMember struct {
	*shareRig
	conn                      *rpc.Conn
	id                        string
	memberEpoch, sessionEpoch int32
	mode                      window.Mode
	assigned                  map[[16]byte][]int32
}

// join makes a member of "g" that reads the topics, or "q".
func (r *shareRig) join(id string, topics ...string) *shareMember {
	r.Helper()
	if topics == nil {
		topics = []string{"q"}
	}
	m := &shareMember{shareRig: r, conn: r.node.Connect(r.task, id), id: id}
	wantCode(r.T, "joining", m.heartbeat(0, topics...), nil)
	return m
}

func (m *shareMember) send(request kmsg.Request) kmsg.Response {
	m.Helper()
	response, err := m.conn.Send(request, request.MaxVersion()).Wait(m.task, sched.Forever)
	m.ok(err)
	return response
}

func (m *shareMember) heartbeat(epoch int32, topics ...string) int16 {
	m.Helper()
	response := m.send(&kmsg.ShareGroupHeartbeatRequest{GroupID: "g", MemberID: m.id, MemberEpoch: epoch, SubscribedTopicNames: topics}).(*kmsg.ShareGroupHeartbeatResponse)
	if response.ErrorCode == 0 {
		m.memberEpoch = response.MemberEpoch
	}
	if response.Assignment != nil {
		m.assigned = map[[16]byte][]int32{}
		for _, topic := range response.Assignment.TopicPartitions {
			m.assigned[topic.TopicID] = topic.Partitions
		}
	}
	return response.ErrorCode
}

func (m *shareMember) nextEpoch() int32 {
	m.sessionEpoch++
	return m.sessionEpoch - 1
}

func ackOf(first, last int64, types ...int8) window.Acknowledgement {
	return window.Acknowledgement{First: first, Last: last, Types: types}
}

// fetchRequest asks for the assigned partitions of the member's one topic, without waiting.
func (m *shareMember) fetchRequest(maxRecords int32, acks ...window.Acknowledgement) *kmsg.ShareFetchRequest {
	request := &kmsg.ShareFetchRequest{
		GroupID: new("g"), MemberID: &m.id, ShareSessionEpoch: m.nextEpoch(), ShareAcquireMode: int8(m.mode),
		MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: maxRecords, BatchSize: maxRecords,
	}
	for id, indexes := range m.assigned {
		topic := kmsg.ShareFetchRequestTopic{TopicID: id}
		for _, index := range indexes {
			topic.Partitions = append(topic.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: index})
		}
		for _, a := range acks {
			topic.Partitions[0].AcknowledgementBatches = append(topic.Partitions[0].AcknowledgementBatches,
				kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{FirstOffset: a.First, LastOffset: a.Last, AcknowledgeTypes: a.Types})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

// describeShared gives "first-last/deliveries ... =keys" or "!CODE" for each partition with news.
func (r *shareRig) describeShared(response kmsg.Response) string {
	fetched := response.(*kmsg.ShareFetchResponse)
	var words []string
	refusals := func(codes ...int16) {
		for _, code := range codes {
			if code != 0 {
				words = append(words, "!"+kerr.TypedErrorForCode(code).Message)
			}
		}
	}
	refusals(fetched.ErrorCode)
	for _, topic := range fetched.Topics {
		for _, part := range topic.Partitions {
			refusals(part.ErrorCode, part.AcknowledgeErrorCode)
			for _, a := range part.AcquiredRecords {
				words = append(words, fmt.Sprintf("%d-%d/%d", a.FirstOffset, a.LastOffset, a.DeliveryCount))
			}
			keys := "="
			r.eachRecord(part.Records, func(b batch.Batch, record *batch.Record) {
				if !b.Control() {
					keys += string(record.Key)
				}
			})
			if len(part.Records) > 0 {
				words = append(words, keys)
			}
		}
	}
	return strings.Join(words, " ")
}

func (r *shareRig) eachRecord(data []byte, visit func(batch.Batch, *batch.Record)) {
	for len(data) > 0 {
		b, rest, err := batch.Split(data)
		r.ok(err)
		r.ok(b.Each(func(record *batch.Record) bool {
			visit(b, record)
			return true
		}))
		data = rest
	}
}

func (m *shareMember) wantAnswer(request *kmsg.ShareFetchRequest, want string) {
	m.Helper()
	if got := m.describeShared(m.send(request)); got != want {
		m.Fatalf("%s got %q, want %q", m.id, got, want)
	}
}

func (m *shareMember) take(maxRecords int32, want string, acks ...window.Acknowledgement) {
	m.Helper()
	m.wantAnswer(m.fetchRequest(maxRecords, acks...), want)
}

// park starts a fetch that may wait for an hour. The result checks its answer, and
// that it came within a second of being asked for.
func (m *shareMember) park(maxRecords, minBytes int32) (expect func(want string)) {
	request := m.fetchRequest(maxRecords)
	request.MaxWaitMillis, request.MinBytes = int32(time.Hour.Milliseconds()), minBytes
	call := m.conn.Send(request, request.MaxVersion())
	m.sleep(time.Millisecond)
	return func(want string) {
		m.Helper()
		response, err := call.Wait(m.task, m.task.Now().Add(time.Second))
		m.ok(err)
		if got := m.describeShared(response); got != want {
			m.Fatalf("%s woke with %q, want %q", m.id, got, want)
		}
	}
}

func (m *shareMember) acknowledgeRequest(epoch int32, acks ...window.Acknowledgement) *kmsg.ShareAcknowledgeRequest {
	request := &kmsg.ShareAcknowledgeRequest{GroupID: new("g"), MemberID: &m.id, ShareSessionEpoch: epoch}
	var part kmsg.ShareAcknowledgeRequestTopicPartition
	for _, a := range acks {
		part.AcknowledgementBatches = append(part.AcknowledgementBatches,
			kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: a.First, LastOffset: a.Last, AcknowledgeTypes: a.Types})
		request.IsRenewAck = request.IsRenewAck || len(a.Types) == 1 && a.Types[0] == window.Renew
	}
	for id := range m.assigned {
		request.Topics = append(request.Topics, kmsg.ShareAcknowledgeRequestTopic{TopicID: id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{part}})
	}
	return request
}

func acknowledgeCode(response kmsg.Response) int16 {
	answer := response.(*kmsg.ShareAcknowledgeResponse)
	if answer.ErrorCode != 0 {
		return answer.ErrorCode
	}
	return answer.Topics[0].Partitions[0].ErrorCode
}

func (m *shareMember) acknowledge(want *kerr.Error, acks ...window.Acknowledgement) {
	m.Helper()
	wantCode(m.T, fmt.Sprint(m.id, " acknowledging ", acks), acknowledgeCode(m.send(m.acknowledgeRequest(m.nextEpoch(), acks...))), want)
}
