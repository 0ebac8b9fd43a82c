package witness

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

const transactionalID, transactionTimeout = "tx", 10 * time.Second

func (p *peer) initProducer(code int16) {
	request := &kmsg.InitProducerIDRequest{TransactionalID: new(transactionalID), TransactionTimeoutMillis: int32(transactionTimeout.Milliseconds())}
	p.send(request)(&kmsg.InitProducerIDResponse{ErrorCode: code})
}

// enrol sends a request that is part of a transaction.
func (p *peer) enrol() (answer func(code int16)) {
	respond := p.send(&kmsg.AddOffsetsToTxnRequest{TransactionalID: transactionalID})
	return func(code int16) { respond(&kmsg.AddOffsetsToTxnResponse{ErrorCode: code}) }
}

func (p *peer) abort() (answer func(kmsg.Response)) {
	return p.send(&kmsg.EndTxnRequest{TransactionalID: transactionalID})
}

func TestWhoIsSaidToHaveAborted(t *testing.T) {
	fenced := kerr.ProducerFenced.Code
	for name, c := range map[string]struct {
		story func(p *peer)
		want  event.Decider
	}{
		"a timeout after a slow first answer": {func(p *peer) {
			p.initProducer(0)
			answer := p.enrol()
			p.wait(transactionTimeout / 2)
			answer(0)
			p.wait(transactionTimeout / 2)
			p.enrol()(fenced)
		}, event.DecidedByTimeout},
		"a producer that is older than the proxy": {func(p *peer) {
			p.enrol()(0)
			p.wait(transactionTimeout)
			p.enrol()(fenced)
		}, ""},
		"a successor that waits": {func(p *peer) {
			p.enrol()(0)
			p.connect("next").initProducer(kerr.ConcurrentTransactions.Code)
			p.enrol()(fenced)
		}, event.DecidedBySuccessor},
		"a late answer after the fencing": {func(p *peer) {
			p.initProducer(0)
			p.enrol()(0)
			late := p.connect("p").enrol()
			p.wait(transactionTimeout)
			p.enrol()(fenced)
			late(0)
			p.initProducer(0)
		}, event.DecidedByTimeout},
		"a late answer to an abort during the next transaction": {func(p *peer) {
			p.enrol()(0)
			late := p.connect("p").abort()
			p.abort()(new(kmsg.EndTxnResponse))
			p.enrol()(0)
			late(new(kmsg.EndTxnResponse))
		}, event.DecidedByProducer},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				c.story(r.connect("p"))
				if decided, _ := eventsOf[event.TransactionDecided](r); len(decided) != 1 || decided[0].Commit || decided[0].By != c.want {
					t.Errorf("the decisions are %+v, want one abort by %q", decided, c.want)
				}
			})
		})
	}
}

func TestAnAbortWhoseAnswerIsLostIsDatedFromItsRequest(t *testing.T) {
	for name, next := range map[string]func(p *peer){
		"a retry":              func(p *peer) { p.abort()(new(kmsg.EndTxnResponse)) },
		"a new epoch":          func(p *peer) { p.initProducer(0) },
		"the next transaction": func(p *peer) { p.enrol()(0) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				p := r.connect("p")
				p.enrol()(0)
				answer := p.abort()
				askedAt := r.task.Now()
				answer(nil)
				r.wait(time.Second)
				next(p)
				decided, times := eventsOf[event.TransactionDecided](r)
				if !slices.EqualFunc(times, []time.Time{askedAt}, time.Time.Equal) || decided[0].By != event.DecidedByProducer {
					t.Errorf("the decisions are %+v at %v, want the producer's at %v", decided, times, askedAt)
				}
			})
		})
	}
}
