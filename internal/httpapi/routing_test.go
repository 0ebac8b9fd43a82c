package httpapi_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/server"
)

// threeNodes presents one broker as three. Node N leads partition N, and coordinates the
// groups and transactions whose ids end in N. Each refuses what belongs to another.
type threeNodes struct {
	console.Source
	down, askedWhileDown atomic.Int32
}

func nodeOf(id string) int32 { return int32(id[len(id)-1] - '0') }

func (c *threeNodes) Ask(ctx context.Context, node int32, request kmsg.Request) (kmsg.Response, error) {
	if node == c.down.Load() {
		c.askedWhileDown.Add(1)
		return nil, errors.New("connection refused")
	}
	response, err := c.Source.Ask(ctx, console.ThisNode, request)
	refuseUnless := func(owner int32, code *int16, refusal *kerr.Error) {
		if owner != node {
			*code = refusal.Code
		}
	}
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		r.Brokers = []kmsg.MetadataResponseBroker{{NodeID: 0}, {NodeID: 1}, {NodeID: 2}}
		for _, topic := range r.Topics {
			for i := range topic.Partitions {
				p := &topic.Partitions[i]
				p.Leader, p.Replicas = p.Partition%3, []int32{0, 1, 2}
				p.ISR = slices.DeleteFunc([]int32{0, 1, 2}, func(id int32) bool { return id == c.down.Load() })
			}
		}
	case *kmsg.FindCoordinatorResponse:
		for i := range r.Coordinators {
			r.Coordinators[i].NodeID = nodeOf(r.Coordinators[i].Key)
		}
	case *kmsg.ListGroupsResponse:
		r.Groups = slices.DeleteFunc(r.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return nodeOf(g.Group) != node })
	case *kmsg.ListTransactionsResponse:
		r.TransactionStates = slices.DeleteFunc(r.TransactionStates, func(x kmsg.ListTransactionsResponseTransactionState) bool { return nodeOf(x.TransactionalID) != node })
	case *kmsg.DescribeTransactionsResponse:
		refuseUnless(nodeOf(r.TransactionStates[0].TransactionalID), &r.TransactionStates[0].ErrorCode, kerr.NotCoordinator)
	case *kmsg.DescribeGroupsResponse:
		refuseUnless(nodeOf(r.Groups[0].Group), &r.Groups[0].ErrorCode, kerr.NotCoordinator)
	case *kmsg.OffsetFetchResponse:
		refuseUnless(nodeOf(r.Groups[0].Group), &r.Groups[0].ErrorCode, kerr.NotCoordinator)
	case *kmsg.ListOffsetsResponse:
		refuseUnless(r.Topics[0].Partitions[0].Partition, &r.Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	case *kmsg.FetchResponse:
		refuseUnless(r.Topics[0].Partitions[0].Partition, &r.Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	case *kmsg.ProduceResponse:
		refuseUnless(r.Topics[0].Partitions[0].Partition, &r.Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
	}
	return response, err
}

// Integrity gives node N that many damaged logs.
func (c *threeNodes) Integrity(_ context.Context, node int32) (console.Integrity, error) {
	return console.Integrity{Damaged: int64(node)}, nil
}

func newThreeNodes(t *testing.T) (site, *threeNodes, *console.History) {
	running, err := server.Start(t.Context(), server.Options{
		Listen: "127.0.0.1:0", Disk: memfs.New(), Logger: slog.New(slog.DiscardHandler),
		Topics: []server.Topic{{Name: "t", Partitions: 3}, {Name: "u", Partitions: 1}},
	})
	site{t: t}.check(err)
	t.Cleanup(func() { _ = running.Close() })
	nodes := &threeNodes{Source: running.ConsoleSource(httpapi.CallerOf)}
	nodes.down.Store(9)
	history := console.NewHistory(nodes)
	front := httptest.NewServer(httpapi.Handler(httpapi.Node{Viewable: func() error { return nil }, Console: console.New(nodes, history)}))
	t.Cleanup(front.Close)
	return site{t: t, url: front.URL, kafka: running.Addr()}, nodes, history
}

func TestEachRequestGoesToItsNodeAndOneThatIsDownLeavesANamedGap(t *testing.T) {
	s, nodes, _ := newThreeNodes(t)
	for _, n := range []string{"0", "1", "2"} {
		call[console.Receipt](s, http.MethodPost, "/topics/t/records", `{"partition": `+n+`, "value": {"text": "v`+n+`"}}`)
		s.commit("g"+n, "t", (nodeOf(n)+1)%3, 0)
		s.begin("x"+n, "u", "a")
	}
	groups, transactions := get[console.GroupList](s, "/groups"), get[console.TransactionList](s, "/transactions")
	latest, topic := get[console.LatestRecords](s, "/topics/t/records"), get[console.Topic](s, "/topics/t")
	s.want("the problems", slices.Concat(groups.Problems, transactions.Problems, latest.Problems, topic.Problems), []console.Problem(nil))
	s.want("the counts", []int{groups.Total, transactions.Total, len(latest.Records), int(*topic.Topic.Offsets)}, []int{3, 3, 3, 3})
	s.want("a group", get[console.Group](s, "/group?id=g2").Group, console.GroupSummary{
		ID: "g2", Type: "classic", State: "Empty", Coordinator: 2, Topics: []string{"t"}, Lag: new(int64(1)),
	})

	nodes.down.Store(2)
	gap := []console.Problem{{Node: new(int32(2)), Error: "node 2 does not answer: connection refused"}}
	topic = get[console.Topic](s, "/topics/t")
	s.want("the requests that waited for it", nodes.askedWhileDown.Load(), int32(1))
	s.want("the topic", []any{topic.Problems, topic.Topic.Offsets, topic.Topic.UnderReplicated}, []any{gap, (*int64)(nil), 3})
	s.want("its ends", []*int64{topic.Partitions[1].HighWatermark, topic.Partitions[2].HighWatermark}, []*int64{new(int64(1)), nil})
	groups, transactions, latest = get[console.GroupList](s, "/groups"), get[console.TransactionList](s, "/transactions"), get[console.LatestRecords](s, "/topics/t/records")
	s.want("the groups", []any{groups.Problems, groups.Total, groups.Groups[0].Lag, groups.Groups[1].Lag}, []any{gap, 2, new(int64(1)), (*int64)(nil)})
	s.want("the transactions", []any{transactions.Problems, transactions.Total}, []any{gap, 2})
	s.want("the records", []any{latest.Problems, len(latest.Records)}, []any{gap, 2})
	cluster := get[console.Cluster](s, "/cluster")
	s.want("the nodes", []any{cluster.Problems, cluster.Nodes[0].Up, cluster.Nodes[1].Up, cluster.Nodes[2].Up}, []any{gap, true, true, false})
	s.want("their damage", []*console.Integrity{cluster.Nodes[1].Integrity, cluster.Nodes[2].Integrity}, []*console.Integrity{{Damaged: 1}, nil})
	s.refused(http.MethodGet, "/group?id=g2", "", http.StatusServiceUnavailable, "node 2 does not answer")
	s.refused(http.MethodGet, "/topics/t/partitions/2/records", "", http.StatusServiceUnavailable, "node 2 does not answer")
	s.refused(http.MethodPost, "/topics/t/records", `{"partition": 2}`, http.StatusServiceUnavailable, "look whether the record is there")
}

func TestLagIsKeptOverTimeWithGapsWhereItWasNotKnown(t *testing.T) {
	s, nodes, history := newThreeNodes(t)
	producer := s.connect()
	lags := func() (lags []int64) {
		var last time.Time
		for _, sample := range get[console.Group](s, "/group?id=g0").LagHistory {
			if sample.At.Before(last) {
				t.Errorf("%v follows %v", sample.At, last)
			}
			lags, last = append(lags, sample.Lag), sample.At
		}
		return lags
	}
	history.Sample(t.Context())
	s.commit("g0", "t", 2, 0)
	s.commit("g0", "u", 0, 0)
	for _, down := range []int32{9, 2, 9} {
		s.produce(producer, &kgo.Record{Topic: "t", Partition: 2}, &kgo.Record{Topic: "u"})
		nodes.down.Store(down)
		history.Sample(t.Context())
	}
	s.commit("g0", "t", 2, 3)
	s.want("the samples and the present", lags(), []int64{2, 6, 3})
	for range 360 {
		history.Sample(t.Context())
	}
	s.want("an hour later", lags(), slices.Repeat([]int64{3}, 361))
}
