package group_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const (
	groupID    = "group"
	topic      = "orders"
	partitions = 4

	newest = math.MaxInt16
	// lastByName is the last version of OffsetCommit and OffsetFetch that names its topics.
	lastByName = 9
)

type settings = map[string]string

// world is a real broker in virtual time, with one topic. Each client has a
// connection of its own, and its name is its client id.
type world struct {
	*testing.T
	task    *sched.Task
	node    *node.Node
	conns   map[string]*rpc.Conn
	events  []event.Event
	topicID [16]byte
}

func run(t *testing.T, given settings, test func(*world)) {
	t.Helper()
	w := &world{T: t, conns: map[string]*rpc.Conn{}}
	options := node.Options{Settings: given, Observer: func(_ time.Time, e event.Event) { w.events = append(w.events, e) }}
	err := node.Play(simhost.Options{}, options, func(task *sched.Task, n *node.Node) {
		w.task, w.node = task, n
		w.expect(w.createTopic(topic, partitions), nil)
		w.topicID = n.Broker.Image().Topic(topic).ID
		test(w)
	})
	w.must(err)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("-want +got:\n%s", diff)
	}
}

func (w *world) expect(code int16, want *kerr.Error) {
	w.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		w.Errorf("got error %v, want %v", got, want)
	}
}

func (w *world) sleep(d time.Duration) { w.must(w.task.Sleep(d)) }

// restart cuts the broker's power, and starts it again.
func (w *world) restart() {
	w.node.PowerOff()
	w.must(w.node.Start(w.task))
	clear(w.conns)
}

func (w *world) disconnect(client string) { w.conns[client].Close() }

// send returns once the broker has the request.
func (w *world) send(client string, req kmsg.Request, version int16) *rpc.Call {
	if w.conns[client] == nil {
		w.conns[client] = w.node.Connect(w.task, client)
	}
	call := w.conns[client].Send(req, version)
	w.sleep(time.Millisecond)
	return call
}

// pending is a request whose response has not been read.
type pending[R kmsg.Response] func() R

func (p pending[R]) wait() R { return p() }

func start[R kmsg.Response](w *world, client string, req kmsg.Request, version int16) pending[R] {
	call := w.send(client, req, version)
	return func() R {
		// Tests move the clock themselves, so an answer that is due comes at once.
		resp, err := call.Wait(w.task, w.task.Now().Add(time.Second))
		w.must(err)
		return resp.(R)
	}
}

func ask[R kmsg.Response](w *world, client string, req kmsg.Request) R {
	return start[R](w, client, req, newest).wait()
}

func (w *world) createTopic(name string, count int32) int16 {
	return ask[*kmsg.CreateTopicsResponse](w, "admin", &kmsg.CreateTopicsRequest{
		TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: count, ReplicationFactor: 1}},
	}).Topics[0].ErrorCode
}

func deleteTopicRequest(name string) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}}
}

func (w *world) deleteTopic(name string) {
	w.expect(ask[*kmsg.DeleteTopicsResponse](w, "admin", deleteTopicRequest(name)).Topics[0].ErrorCode, nil)
}

func commitRequest(name string, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = groupID
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}}}}
	return req
}

func (w *world) commit(client string, req *kmsg.OffsetCommitRequest, version int16) int16 {
	return start[*kmsg.OffsetCommitResponse](w, client, req, version).wait().Topics[0].Partitions[0].ErrorCode
}

func (w *world) commitFromOutside(name string, partition int32, offset int64) int16 {
	return w.commit("admin", commitRequest(name, partition, offset), lastByName)
}

func (w *world) fetchOffsets(requireStable bool, name string, indexes ...int32) []kmsg.OffsetFetchResponseGroupTopicPartition {
	return start[*kmsg.OffsetFetchResponse](w, "admin", &kmsg.OffsetFetchRequest{
		RequireStable: requireStable,
		Groups:        []kmsg.OffsetFetchRequestGroup{{Group: groupID, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: name, Partitions: indexes}}}},
	}, lastByName).wait().Groups[0].Topics[0].Partitions
}

func (w *world) offsets(name string, indexes ...int32) []int64 {
	var offsets []int64
	for _, row := range w.fetchOffsets(false, name, indexes...) {
		w.expect(row.ErrorCode, nil)
		offsets = append(offsets, row.Offset)
	}
	return offsets
}

func (w *world) classicState() string {
	return ask[*kmsg.DescribeGroupsResponse](w, "admin", &kmsg.DescribeGroupsRequest{Groups: []string{groupID}}).Groups[0].State
}

func (w *world) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return ask[*kmsg.ConsumerGroupDescribeResponse](w, "admin", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{groupID}}).Groups[0]
}

// listed returns the id, type and state of each group that passes the filters.
func (w *world) listed(states, types []string) []string {
	var lines []string
	for _, g := range ask[*kmsg.ListGroupsResponse](w, "admin", &kmsg.ListGroupsRequest{StatesFilter: states, TypesFilter: types}).Groups {
		lines = append(lines, g.Group+" "+g.GroupType+" "+g.GroupState)
	}
	return lines
}

func (w *world) deleteGroup() int16 {
	return ask[*kmsg.DeleteGroupsResponse](w, "admin", &kmsg.DeleteGroupsRequest{Groups: []string{groupID}}).Groups[0].ErrorCode
}

func eventsOf[E event.Event](w *world) []E {
	var found []E
	for _, e := range w.events {
		if typed, ok := e.(E); ok {
			found = append(found, typed)
		}
	}
	return found
}

func (w *world) eventKinds() []string {
	var kinds []string
	for _, e := range w.events {
		kinds = append(kinds, e.Kind())
	}
	return kinds
}

// departures returns the client id of each member that has left, with the reason.
func (w *world) departures() []string {
	var lines []string
	for _, left := range eventsOf[event.MemberLeft](w) {
		lines = append(lines, fmt.Sprint(left.ID, " ", left.Reason))
	}
	return lines
}

func sortedKeys(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }
