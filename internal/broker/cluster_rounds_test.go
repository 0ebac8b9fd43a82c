package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/node"
)

const manyItems = 20

// roundCase is a request about many items, which node 1 leads or coordinates.
type roundCase struct {
	name string
	// send returns the error code of each item.
	send func(r *clusterRig, items []int32) (codes []int16)
	want *kerr.Error
}

func namesOf(items []int32) []string {
	return api.Mapped(items, func(i int32) string { return fmt.Sprint("id-", i) })
}

var roundCases = []roundCase{
	{"ListOffsets", func(r *clusterRig, items []int32) []int16 {
		parts := api.Mapped(items, func(i int32) kmsg.ListOffsetsRequestTopicPartition {
			return kmsg.ListOffsetsRequestTopicPartition{Partition: i, CurrentLeaderEpoch: -1, Timestamp: -1}
		})
		response := r.do(&kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "t", Partitions: parts}}}).(*kmsg.ListOffsetsResponse)
		return api.Mapped(response.Topics[0].Partitions, func(p kmsg.ListOffsetsResponseTopicPartition) int16 { return p.ErrorCode })
	}, nil},
	{"Fetch out of range", func(r *clusterRig, items []int32) []int16 {
		response := r.do(fetchFrom(slices.Repeat([]int64{99}, len(items))...)).(*kmsg.FetchResponse)
		return api.Mapped(response.Topics[0].Partitions, func(p kmsg.FetchResponseTopicPartition) int16 { return p.ErrorCode })
	}, kerr.OffsetOutOfRange},
	{"OffsetForLeaderEpoch", func(r *clusterRig, items []int32) []int16 {
		parts := api.Mapped(items, func(i int32) kmsg.OffsetForLeaderEpochRequestTopicPartition {
			return kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: i, CurrentLeaderEpoch: -1}
		})
		response := r.do(&kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: "t", Partitions: parts}}}).(*kmsg.OffsetForLeaderEpochResponse)
		return api.Mapped(response.Topics[0].Partitions, func(p kmsg.OffsetForLeaderEpochResponseTopicPartition) int16 { return p.ErrorCode })
	}, nil},
	{"DescribeProducers", func(r *clusterRig, items []int32) []int16 {
		response := r.do(&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: items}}}).(*kmsg.DescribeProducersResponse)
		return api.Mapped(response.Topics[0].Partitions, func(p kmsg.DescribeProducersResponseTopicPartition) int16 { return p.ErrorCode })
	}, nil},
	{"DeleteRecords", func(r *clusterRig, items []int32) []int16 {
		parts := api.Mapped(items, func(i int32) kmsg.DeleteRecordsRequestTopicPartition {
			return kmsg.DeleteRecordsRequestTopicPartition{Partition: i, Offset: -1}
		})
		response := r.do(&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "t", Partitions: parts}}}).(*kmsg.DeleteRecordsResponse)
		return api.Mapped(response.Topics[0].Partitions, func(p kmsg.DeleteRecordsResponseTopicPartition) int16 { return p.ErrorCode })
	}, nil},
	{"WriteTxnMarkers", func(r *clusterRig, items []int32) []int16 {
		markers := api.Mapped(items, func(i int32) kmsg.WriteTxnMarkersRequestMarker {
			return kmsg.WriteTxnMarkersRequestMarker{ProducerID: int64(i), Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{i}}}}
		})
		response := r.do(&kmsg.WriteTxnMarkersRequest{Markers: markers}).(*kmsg.WriteTxnMarkersResponse)
		return api.Mapped(response.Markers, func(m kmsg.WriteTxnMarkersResponseMarker) int16 { return m.Topics[0].Partitions[0].ErrorCode })
	}, nil},
	{"DescribeTransactions", func(r *clusterRig, items []int32) []int16 {
		response := r.do(&kmsg.DescribeTransactionsRequest{TransactionalIDs: namesOf(items)}).(*kmsg.DescribeTransactionsResponse)
		return api.Mapped(response.TransactionStates, func(x kmsg.DescribeTransactionsResponseTransactionState) int16 { return x.ErrorCode })
	}, kerr.TransactionalIDNotFound},
	{"DescribeShareGroupOffsets", func(r *clusterRig, items []int32) []int16 {
		groups := api.Mapped(namesOf(items), func(id string) kmsg.DescribeShareGroupOffsetsRequestGroup {
			return kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: id}
		})
		response := r.do(&kmsg.DescribeShareGroupOffsetsRequest{Groups: groups}).(*kmsg.DescribeShareGroupOffsetsResponse)
		return api.Mapped(response.Groups, func(g kmsg.DescribeShareGroupOffsetsResponseGroup) int16 { return g.ErrorCode })
	}, nil},
}

// The network is slow here, so a request's time counts its rounds.
func TestManyItemsOfARequestShareOneRound(t *testing.T) {
	const latency = 50 * time.Millisecond
	world := simhost.New(simhost.Options{Seed: 1, Latency: simhost.Delay{Min: latency}})
	options := node.Options{Settings: map[string]string{
		"transaction.state.log.num.partitions": "1", "auto.leader.rebalance.enable": "true", "leader.imbalance.check.interval.seconds": "1",
	}}
	withMachinesIn(t, world, 3, options, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.ok(r.admin.CreateTopicOn(r.task, "t", slices.Repeat([][]int32{{1, 2, 3}}, manyItems), nil))
		r.at(1)
		for keyType, topic := range []string{meta.OffsetsTopic, meta.TransactionsTopic} {
			r.do(&kmsg.FindCoordinatorRequest{CoordinatorType: int8(keyType), CoordinatorKeys: []string{"id"}})
			r.ok(r.cluster.Place(r.task, topic, 0, 1, 2, 3))
		}
		var items []int32
		for i := range int32(manyItems) {
			r.write(i, "a")
			items = append(items, i)
		}
		for _, c := range roundCases {
			timed := func(items []int32) (codes []int16, took time.Duration) {
				r.write(0, "a") // so that there is always something to delete
				r.ok(r.task.Sleep(time.Second))
				began := r.task.Now()
				codes = c.send(r, items)
				return codes, r.task.Now().Sub(began)
			}
			_, forOne := timed(items[:1])
			codes, forAll := timed(items)
			// A node paces its work on the disk, which takes far less than another round.
			if forAll >= forOne+2*latency || len(codes) != manyItems {
				t.Errorf("%s answered %d items in %v, want %d in the %v that one takes", c.name, len(codes), forAll, manyItems, forOne)
			}
			for _, code := range codes {
				wantCode(t, c.name, code, c.want)
			}
		}
	})
}
