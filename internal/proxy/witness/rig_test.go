package witness

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const topicName, groupID = "orders", "g"

var topicID = [16]byte{1}

// rig is a witness and its audit in virtual time. A test plays both the clients and the broker, so it chooses
// the order of all that the witness sees. The rig answers the witness's own questions, about one partition and one group.
type rig struct {
	*testing.T
	task    *sched.Task
	witness *Witness
	audit   *audit.Audit
	events  []timedEvent
	lastID  uint64

	// These are the cluster's answers, and how long each takes.
	end, position int64
	members       []string
	delay         time.Duration
}

func play(t *testing.T, test func(*rig)) {
	t.Helper()
	err := simhost.New(simhost.Jittery(0)).Run(func(task *sched.Task) {
		scope := task.Scope().Child()
		defer scope.Cancel()
		r := &rig{T: t, task: task, position: -1}
		logger := slog.New(slog.DiscardHandler)
		cluster := upstream.NewCluster(scope.Host(), r, upstream.DefaultTimeout, func(string) {})
		r.ok(cluster.Refresh(task))
		var err error
		r.audit, err = audit.Open(task, audit.Env{
			Scope: scope, Logger: logger, Logs: denseLogs{upstream.Logs{Cluster: cluster}}, Store: noStore{}, IsInProxy: true,
			Committed: func(time.Time, event.Committed) {}, Delivered: func(event.Delivered) {},
		})
		r.ok(err)
		r.witness = New(Env{Host: scope.Host(), Logger: logger, Cluster: cluster, MemoryBytes: 1 << 20, Observer: func(at time.Time, e event.Event) {
			r.events = append(r.events, timedEvent{at, e})
			r.audit.Observe(at, e)
		}})
		test(r)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// denseLogs have a record at every offset, so the audit reads none.
type denseLogs struct{ upstream.Logs }

type denseLog struct{ audit.Log }

func (l denseLogs) Log(p event.Partition) audit.Log {
	if log := l.Logs.Log(p); log != nil {
		return denseLog{log}
	}
	return nil
}

func (denseLog) IsDense() bool { return true }

type noStore struct{}

func (noStore) Load(*sched.Task) (map[string][]byte, error) { return map[string][]byte{}, nil }
func (noStore) Save(*sched.Task, map[string][]byte) error   { return nil }

// Ask implements upstream.Client.
func (r *rig) Ask(t *sched.Task, _ time.Time, _ int32, request kmsg.Request) (kmsg.Response, error) {
	if err := t.Sleep(r.delay); err != nil {
		return nil, err
	}
	switch request := request.(type) {
	case *kmsg.MetadataRequest:
		return &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{
			{Topic: new(topicName), TopicID: topicID, Partitions: []kmsg.MetadataResponseTopicPartition{{}}},
		}}, nil
	case *kmsg.ListOffsetsRequest:
		row := kmsg.ListOffsetsResponseTopicPartition{Offset: r.end}
		if request.Topics[0].Partitions[0].Timestamp == earliest {
			row.Offset = 0
		}
		return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Topic: topicName, Partitions: []kmsg.ListOffsetsResponseTopicPartition{row}}}}, nil
	case *kmsg.FindCoordinatorRequest:
		return new(kmsg.FindCoordinatorResponse), nil
	case *kmsg.ShareGroupDescribeRequest:
		var described kmsg.ShareGroupDescribeResponseGroup
		for _, id := range r.members {
			described.Members = append(described.Members, kmsg.ShareGroupDescribeResponseGroupMember{MemberID: id})
		}
		return &kmsg.ShareGroupDescribeResponse{Groups: []kmsg.ShareGroupDescribeResponseGroup{described}}, nil
	case *kmsg.ConsumerGroupDescribeRequest:
		var described kmsg.ConsumerGroupDescribeResponseGroup
		for _, id := range r.members {
			described.Members = append(described.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{MemberID: id})
		}
		return &kmsg.ConsumerGroupDescribeResponse{Groups: []kmsg.ConsumerGroupDescribeResponseGroup{described}}, nil
	case *kmsg.DescribeShareGroupOffsetsRequest:
		rows := []kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{{StartOffset: r.position, Lag: -1}}
		return &kmsg.DescribeShareGroupOffsetsResponse{Groups: []kmsg.DescribeShareGroupOffsetsResponseGroup{
			{Topics: []kmsg.DescribeShareGroupOffsetsResponseGroupTopic{{Topic: topicName, Partitions: rows}}},
		}}, nil
	case *kmsg.OffsetFetchRequest:
		rows := []kmsg.OffsetFetchResponseTopicPartition{{Offset: r.position}}
		return &kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{{Topic: topicName, Partitions: rows}}}, nil
	default:
		return nil, fmt.Errorf("the rig does not answer %T", request)
	}
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wait(d time.Duration) { r.ok(r.task.Sleep(d)) }

// want compares a report's blind spots, and its findings but for no-commit.
func (r *rig) want(want ...string) {
	r.Helper()
	var got []string
	for range r.witness.CatchUp(r.task, "") {
		got = append(got, "unseen")
	}
	report, err := r.audit.Report(r.task, audit.Filter{})
	r.ok(err)
	for _, f := range report.Findings {
		if f.Cause != audit.NoCommit {
			got = append(got, fmt.Sprintf("%s %s %d-%d %s", f.Kind, f.Cause, f.FirstOffset, f.LastOffset, f.Certainty))
		}
	}
	for _, spot := range report.BlindSpots {
		got = append(got, fmt.Sprint("blind ", spot.Cause))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the audit has:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// peer is one connection of a client, whose name is also its member id.
type peer struct {
	*rig
	connection *Connection
	client     event.Client
}

func (r *rig) connect(name string) *peer {
	r.lastID++
	return &peer{r, r.witness.Connect(), event.Client{Connection: r.lastID, ID: name, Host: "/127.0.0.1"}}
}

// send returns what shows the witness the response, or nil for none.
func (p *peer) send(request kmsg.Request) (answer func(kmsg.Response)) {
	p.wait(time.Millisecond)
	sequel := p.connection.Request(p.task, p.client, request)
	return func(response kmsg.Response) {
		p.wait(time.Millisecond)
		if sequel != nil {
			sequel(p.task, response)
		}
	}
}
