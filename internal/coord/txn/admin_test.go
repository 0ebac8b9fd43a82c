package txn_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
)

func TestListTransactionsFilters(t *testing.T) {
	play(t, func(s *stage) {
		old, idle := s.newProducer("old", txn.V2), s.newProducer("idle", txn.V2)
		s.ok(old.write(0, "a"))
		s.sleep(10 * time.Second)
		s.ok(s.newProducer("older", txn.V2).write(0, "b"))
		type request = kmsg.ListTransactionsRequest
		for i, row := range []struct {
			filter request
			want   string
		}{
			{request{}, "idle:Empty old:Ongoing older:Ongoing"},
			{request{StateFilters: []string{"Ongoing", "ongoing", "Dead"}}, "old:Ongoing older:Ongoing ongoing?"},
			{request{StateFilters: []string{"Sleepy"}}, "Sleepy?"},
			{request{ProducerIDFilters: []int64{999, idle.ID}}, "idle:Empty"},
			{request{DurationFilterMillis: 5000, StateFilters: []string{"Ongoing"}}, "old:Ongoing"},
			{request{TransactionalIDPattern: new("o.d|dle")}, "old:Ongoing"},
			{request{TransactionalIDPattern: new("a)|(b")}, "INVALID_REGULAR_EXPRESSION"},
			{request{TransactionalIDPattern: new(strings.Repeat("a", 4097))}, "INVALID_REGULAR_EXPRESSION"},
		} {
			if row.filter.DurationFilterMillis == 0 {
				row.filter.DurationFilterMillis = -1
			}
			response := send[*kmsg.ListTransactionsResponse](s, &row.filter, 2)
			var got []string
			for _, x := range response.TransactionStates {
				got = append(got, x.TransactionalID+":"+x.TransactionState)
			}
			for _, state := range response.UnknownStateFilters {
				got = append(got, state+"?")
			}
			if response.ErrorCode != 0 {
				got = append(got, kerr.TypedErrorForCode(response.ErrorCode).Message)
			}
			equal(s, fmt.Sprint("filter ", i), strings.Join(got, " "), row.want)
		}
	})
}

func (p *producer) writeMarker(name string, coordinatorEpoch int32, protocol txn.Protocol) int16 {
	return send[*kmsg.WriteTxnMarkersResponse](p.s, &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: coordinatorEpoch, TransactionVersion: int8(protocol),
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: []int32{0}}},
	}}}, 2).Markers[0].Topics[0].Partitions[0].ErrorCode
}

func TestAnOperatorFindsAndAbortsATransaction(t *testing.T) {
	play(t, func(s *stage) {
		s.newProducer("p", txn.V2)
		p := s.newProducer("p", txn.V2)
		s.writePlain(topic, "a")
		p.fill("hanging", 3)
		parts := send[*kmsg.DescribeProducersResponse](s, &kmsg.DescribeProducersRequest{
			Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{0, 2}}},
		}, 0).Topics[0].Partitions
		found := parts[0].ActiveProducers[0]
		equal(s, "the producer", [3]int64{found.ProducerID, int64(found.ProducerEpoch), found.CurrentTxnStartOffset}, [3]int64{p.ID, 1, 1})
		s.want("a missing partition", parts[1].ErrorCode, kerr.UnknownTopicOrPartition)

		for _, name := range []string{topic, meta.OffsetsTopic} {
			s.want("an old epoch", p.at(-1).writeMarker(name, 5, txn.V1), errEpoch)
			s.want("a late copy of the marker that began this epoch", p.writeMarker(name, 5, txn.V2), errEpoch)
			s.ok(p.writeMarker(name, 5, txn.V1))
			s.want("an old coordinator", p.writeMarker(name, 4, txn.V1), kerr.TransactionCoordinatorFenced)
			s.ok(p.writeMarker(name, 5, txn.V2)) // a copy does no harm where nothing is open
		}
		equal(s, "the view", s.readCommitted(0), view{"a", 4, 4})
		s.wantOffset(-1)

		s.want("a missing topic", p.writeMarker("missing", 5, txn.V1), kerr.UnknownTopicOrPartition)
		s.want("the coordinator's own log", p.writeMarker(meta.TransactionsTopic, 5, txn.V1), kerr.InvalidTopicException)
		s.want("no producer", s.unborn("p", txn.V1).writeMarker(topic, 5, txn.V1), kerr.InvalidRequest)
	})
}
