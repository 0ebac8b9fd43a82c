package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

const transactionTimeout = 3 * time.Minute

// transaction sends offsets for partition 0.
type transaction struct {
	*world
	name       string
	producerID int64
	epoch      int16
}

func (w *world) begin(name string) *transaction {
	ask[*kmsg.FindCoordinatorResponse](w, name, &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKeys: []string{name}})
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &name, int32(transactionTimeout.Milliseconds())
	resp := ask[*kmsg.InitProducerIDResponse](w, name, req)
	w.expect(resp.ErrorCode, nil)
	return &transaction{w, name, resp.ProducerID, resp.ProducerEpoch}
}

func (x *transaction) sendAs(memberID string, generation int32, offset int64) int16 {
	return ask[*kmsg.TxnOffsetCommitResponse](x.world, x.name, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Group: groupID, MemberID: memberID, Generation: generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (w *world) pendingOffset(name string, offset int64) *transaction {
	x := w.begin(name)
	w.expect(x.sendAs("", -1, offset), nil)
	return x
}

func (x *transaction) end(commit bool) {
	req := &kmsg.EndTxnRequest{TransactionalID: x.name, ProducerID: x.producerID, ProducerEpoch: x.epoch, Commit: commit}
	x.expect(ask[*kmsg.EndTxnResponse](x.world, x.name, req).ErrorCode, nil)
	x.sleep(time.Second) // for the markers
}

func TestAnAbandonedOffsetIsUnstableUntilItsTransactionTimesOut(t *testing.T) {
	run(t, shortRetention, func(w *world) {
		w.commitFromOutside(topic, 0, 5)
		w.pendingOffset("abandoned", 9)
		w.restart()
		w.sleep(2 * time.Minute) // past retention, which a pending offset holds back
		w.expect(w.fetchOffsets(true, topic, 0)[0].ErrorCode, kerr.UnstableOffsetCommit)
		w.equal(w.offsets(topic, 0), []int64{5})
	})
	run(t, nil, func(w *world) {
		w.commitFromOutside(topic, 0, 5)
		w.pendingOffset("abandoned", 9)
		w.sleep(transactionTimeout + time.Minute)
		w.equal([]int64{w.fetchOffsets(true, topic, 0)[0].Offset, w.offsets(topic, 0)[0]}, []int64{5, 5})
		w.equal(eventsOf[event.CommitDecided](w)[0].Aborted, true)
	})
}

func TestTheOffsetWrittenLastWins(t *testing.T) {
	run(t, nil, func(w *world) {
		first := w.pendingOffset("first", 1)
		w.commitFromOutside(topic, 0, 2)
		second, third, aborted := w.pendingOffset("second", 3), w.pendingOffset("third", 4), w.pendingOffset("aborted", 5)
		for _, step := range []struct {
			*transaction
			commit bool
			want   int64
		}{{first, true, 2}, {third, true, 4}, {aborted, false, 4}, {second, true, 4}} {
			step.end(step.commit)
			w.equal(w.offsets(topic, 0), []int64{step.want})
			w.restart()
			w.equal(w.offsets(topic, 0), []int64{step.want})
		}
	})
}

func TestAPendingOffsetGoesWithItsGroupOrTopic(t *testing.T) {
	for _, remove := range []func(*world){
		func(w *world) { w.expect(w.deleteGroup(), nil) },
		func(w *world) { w.deleteTopic(topic); w.createTopic(topic, partitions) },
	} {
		run(t, nil, func(w *world) {
			x := w.pendingOffset("late", 9)
			remove(w)
			w.expect(w.fetchOffsets(true, topic, 0)[0].ErrorCode, nil)
			x.end(true)
			w.restart()
			w.equal(w.offsets(topic, 0), []int64{-1})
		})
	}
}

func TestOffsetsInATransactionAreFencedByMembership(t *testing.T) {
	run(t, nil, func(w *world) {
		a, x := w.classic("a"), w.begin("producer")
		a.join()
		w.expect(x.sendAs(a.id, a.generation, 1), nil) // a rebalance does not hold it up
		w.expect(x.sendAs(a.id, a.generation-1, 1), kerr.IllegalGeneration)
		w.expect(x.sendAs("stranger", a.generation, 1), kerr.UnknownMemberID)
		w.expect(x.sendAs("", -1, 1), nil)
	})
	run(t, nil, func(w *world) {
		_, b := w.settledConsumers()
		x := w.begin("producer")
		w.expect(x.sendAs(b.id, b.epoch-1, 1), kerr.IllegalGeneration)
		w.expect(x.sendAs(b.id, b.epoch, 1), nil)
	})
}
