package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/fault"
)

func (r *run) loseProduceAnswer() error { return r.loseAnswer("a Produce", isProduce) }

func (r *run) loseEndTxnAnswer() error {
	return r.loseAnswer("the commit of a transaction", isTransactionCommit)
}

func (r *run) loseAnswer(what string, match func(request) bool) error {
	held := &trap{action: holdResponse, match: match}
	if err := r.untilSprung(what, held); err != nil {
		return err
	}
	r.struck("the answer to %s was lost", what)
	r.drop(held)
	return nil
}

func (r *run) loseCommitAnswer() error {
	held := &trap{action: holdResponse}
	if err := r.untilCommit(held); err != nil {
		return err
	}
	r.struck("the answer to %s was lost", r.commitName())
	r.drop(held)
	return nil
}

// refuseCommit gives the error that Kafka gives to a commit that a rebalance has overtaken.
func (r *run) refuseCommit() error {
	if err := r.require(needsOffsets); err != nil {
		return err
	}
	var refusal *kerr.Error
	refused := &trap{action: refuse, refusal: func(q request) int16 {
		switch {
		case q.is(kmsg.TxnOffsetCommit):
			refusal = kerr.IllegalGeneration
			q.from.abortedAt = append(q.from.abortedAt, time.Now()) // a client need not tell the broker
		case r.protocol == event.ConsumerProtocol:
			refusal = kerr.StaleMemberEpoch
		default:
			refusal = kerr.RebalanceInProgress
		}
		return refusal.Code
	}}
	if err := r.untilCommit(refused); err != nil {
		return err
	}
	r.struck("a commit was refused with %s", refusal.Message)
	r.release(refused)
	return nil
}

func (r *run) lapseLocks() error {
	if err := r.require(needsLocks); err != nil {
		return err
	}
	held := &trap{action: holdRequest}
	if err := r.untilCommit(held); err != nil {
		return err
	}
	defer r.release(held)
	r.struck("the locks lapsed just before an acknowledgement")
	return r.intervene(fault.ExpireLocks)
}

// intervene has the broker act on the application's group.
func (r *run) intervene(verb fault.Verb) error {
	intervention := fault.Intervention{Verb: verb, Group: r.groupName()}
	_, err := r.node.server.Intervene(r.ctx, intervention)
	if err != nil && r.ctx.Err() == nil {
		r.strike = nil
		return didNotStrike("%v", err)
	}
	return err
}

func (r *run) restartBroker() error {
	held, err := r.untilMidBatch(r.body)
	if err != nil {
		return err
	}
	r.struck("the broker restarted in the middle of a batch")
	if err := r.node.server.Close(); err != nil {
		return err
	}
	r.drop(held)
	victim := r.current[firstInstance]
	var fetches int
	r.locked(func() {
		r.brokerStopped()
		fetches = victim.fetches
	})
	moved, err := r.node.resume(r.ctx)
	if err != nil {
		return err
	}
	if moved {
		r.strike = nil
		return didNotStrike("another program took one of the broker's ports while it was down")
	}
	back := func() bool { return victim.fetches > fetches || victim.state == gone }
	if err := r.await("fetch again after the broker's restart", wait{doing: "waiting until it reconnects", until: back, looking: true}); err != nil {
		return err
	}
	return r.awaitReading()
}
