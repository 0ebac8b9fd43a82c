package txn_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

func TestSequenceChecks(t *testing.T) {
	const appended, refused = -2, -1
	play(t, func(s *stage) {
		try := func(what string, epoch int16, sequence int32, wantOffset int64, want *kerr.Error) {
			if wantOffset == appended {
				wantOffset = s.readCommitted(0).end
			}
			request := s.produceRequest(nil, batch.Producer{ID: 7, Epoch: epoch, BaseSequence: sequence}, topic, 0, "x")
			part := send[*kmsg.ProduceResponse](s, request, 12).Topics[0].Partitions[0]
			s.want(what, part.ErrorCode, want)
			equal(s, what, part.BaseOffset, wantOffset)
		}
		try("an unknown producer", 1, math.MaxInt32, appended, nil)
		for sequence := range int32(5) {
			try("the next sequence", 1, sequence, appended, nil)
		}
		try("a repeat within five batches", 1, 0, 1, nil)
		try("an older repeat", 1, math.MaxInt32, refused, kerr.OutOfOrderSequenceNumber)
		try("a gap", 1, 6, refused, kerr.OutOfOrderSequenceNumber)
		try("a lower epoch", 0, 5, refused, errEpoch)
		try("a higher epoch that goes on counting", 2, 5, refused, kerr.OutOfOrderSequenceNumber)
		try("a higher epoch", 2, 0, appended, nil)
		equal(s, "the log's end", s.readCommitted(0).end, 7)
	})
}

func TestAProducerDoesNotExpireInsideATransaction(t *testing.T) {
	brief := map[string]string{"producer.id.expiration.ms": "1000", "producer.id.expiration.check.interval.ms": "1000"}
	playWith(t, 1, node.Options{Settings: brief}, func(s *stage) {
		p := s.newProducer("p", txn.V1)
		s.ok(p.write(0, "a"))
		s.sleep(10 * time.Second)
		p.sequences[0] = 5
		s.want("a gap while it is open", p.write(0, "x"), kerr.OutOfOrderSequenceNumber)
		s.ok(p.end(commit))
		s.sleep(10 * time.Second)
		s.ok(p.write(0, "b"))
	})
}

func TestOnlySoManyRequestsWaitForMarkers(t *testing.T) {
	const waiters = 64
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V2)
		s.ok(p.write(0, "a"))
		retry := p.at(0)
		s.failWrites(topic)
		s.ok(p.end(commit))
		var calls []*rpc.Call
		for range waiters + 1 {
			calls = append(calls, s.node.Connect(s.task, "waiter").Send(retry.endRequest(commit), 5))
		}
		s.sleep(txn.CompletionWait / 5)
		s.failWrites("")
		codes := map[int16]int{}
		for _, call := range calls {
			response, err := call.Wait(s.task, s.task.Now().Add(timeout))
			s.check(err)
			codes[response.(*kmsg.EndTxnResponse).ErrorCode]++
		}
		equal(s, "the successes and refusals", [2]int{codes[0], codes[errConcurrent.Code]}, [2]int{waiters, 1})
	})
}

func TestOnlySoManyPartitionsJoinATransaction(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes very many partitions")
	}
	playWith(t, 1, node.Options{Settings: map[string]string{"weir.max.partitions": "200000"}}, func(s *stage) {
		const width = 10_000
		p := s.newProducer("p", txn.V1)
		added := &kmsg.AddPartitionsToTxnRequest{TransactionalID: "p", ProducerID: p.ID}
		for i := range txn.MaxPartitions / width {
			wide := kmsg.AddPartitionsToTxnRequestTopic{Topic: fmt.Sprint("wide-", i)}
			for index := range int32(width) {
				wide.Partitions = append(wide.Partitions, index)
			}
			s.check(client.NewAdmin(s.task.Scope(), s.node.Env(s.task)).CreateTopic(s.task, wide.Topic, width, nil))
			added.Topics = append(added.Topics, wide)
		}
		s.ok(send[*kmsg.AddPartitionsToTxnResponse](s, added, 3).Topics[0].Partitions[0].ErrorCode)
		s.want("one more", p.addPartition(3, 0), kerr.PolicyViolation)
	})
}
