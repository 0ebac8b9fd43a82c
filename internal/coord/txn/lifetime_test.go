package txn_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/sim/node"
)

const finalEpoch = math.MaxInt16 - 1

func TestInitProducerIDRefusals(t *testing.T) {
	limits := map[string]string{"weir.max.transactional.ids.per.partition": "2"}
	playWith(t, 1, node.Options{Settings: limits}, func(s *stage) {
		for _, row := range []struct {
			name    string
			id      string
			timeout int32
			epoch   int16
			want    *kerr.Error
		}{
			{"an empty id", "", 1000, -1, kerr.InvalidRequest},
			{"too long an id", strings.Repeat("x", txn.MaxIDBytes+1), 1000, -1, kerr.InvalidRequest},
			{"an epoch without a producer id", "p", 1000, 0, kerr.InvalidRequest},
			{"no timeout", "p", 0, -1, kerr.InvalidTransactionTimeout},
			{"too long a timeout", "p", 900001, -1, kerr.InvalidTransactionTimeout},
			{"the longest timeout", "p", 900000, -1, nil},
			{"the longest id", strings.Repeat("x", txn.MaxIDBytes), 1000, -1, nil},
			{"one id too many", "q", 1000, -1, kerr.PolicyViolation},
			{"a known id at the limit", "p", 1000, -1, nil},
		} {
			request := &kmsg.InitProducerIDRequest{TransactionalID: &row.id, TransactionTimeoutMillis: row.timeout, ProducerID: -1, ProducerEpoch: row.epoch}
			s.want(row.name, send[*kmsg.InitProducerIDResponse](s, request, 5).ErrorCode, row.want)
		}
		s.restart()
		equal(s, "the longest id's state", s.describe(strings.Repeat("x", txn.MaxIDBytes)).State, "Empty")
	})
}

func TestARunningProducerBumpsItsOwnEpoch(t *testing.T) {
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V1)
		first := p.at(0)
		s.ok(p.initialize(3))
		equal(s, "the bumped producer", p.Producer, txn.Producer{ID: first.ID, Epoch: 1})
		s.restart()
		retry := first.at(0)
		s.ok(retry.initialize(3))
		equal(s, "the answer to a retry", retry.Producer, p.Producer)
		s.ok(p.initialize(3))
		s.want("two epochs behind", first.initialize(5), errFenced)
		s.newProducer("p", txn.V1)
		s.want("one behind a newcomer", p.initialize(5), errFenced)
	})
}

func TestATimeoutAbortsAndBumpsTheEpoch(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		play(t, func(s *stage) {
			p := s.newProducer("p", protocol)
			s.ok(p.sendOffset(5))
			s.ok(p.end(commit))
			s.sleep(2 * timeout) // only time inside a transaction counts

			s.ok(p.sendOffset(9))
			s.sleep(timeout / 2)
			s.ok(p.write(0, "abandoned"))
			s.restart()
			s.sleep(timeout/2 - time.Second)
			_, code := s.offset(true)
			s.want("a stable offset", code, kerr.UnstableOffsetCommit)
			offset, _ := s.offset(false)
			equal(s, "the unstable offset", offset, 5)

			s.sleep(2 * time.Second)
			s.wantOffset(5)
			equal(s, "the view", s.readCommitted(0), view{"", 2, 2})
			equal(s, "the decider", lastEvent[event.TransactionDecided](s).By, event.DecidedByTimeout)
			s.want("a late write", p.produce(p.version(11, 12), 0, "x"), errEpoch)
			s.want("a late commit", p.end(commit), map[txn.Protocol]*kerr.Error{txn.V1: errFenced, txn.V2: errState}[protocol])

			timedOutAt := p.Epoch
			s.ok(p.initialize(5))
			equal(s, "the epoch to go on with", p.Epoch, timedOutAt+1)
			s.ok(p.write(0, "again"))
		})
	})
}

func lastEvent[E event.Event](s *stage) (last E) {
	for _, e := range s.events {
		if found, ok := e.(E); ok {
			last = found
		}
	}
	return last
}

func TestAnIdleIDExpires(t *testing.T) {
	playWith(t, 1, node.Options{Settings: map[string]string{"transactional.id.expiration.ms": "20000"}}, func(s *stage) {
		idle, busy := s.newProducer("idle", txn.V2), s.newProducer("busy", txn.V2)
		s.ok(busy.write(0, "a"))
		s.sleep(19 * time.Second)
		s.restart()
		s.ok(s.describe("idle").ErrorCode)
		s.sleep(2 * time.Second)
		equal(s, "the expired id", lastEvent[event.TransactionalIDExpired](s).TransactionalID, "idle")
		s.restart()
		s.want("describing it", s.describe("idle").ErrorCode, kerr.TransactionalIDNotFound)
		s.want("writing under it", idle.write(0, "x"), errMapping)
		s.ok(busy.end(commit))

		forgotten := idle.ID
		s.ok(idle.initialize(5))
		equal(s, "whether its producer id came back", idle.ID == forgotten, false)
	})
}

func (s *stage) wantRotated(p, old *producer) {
	s.Helper()
	if p.ID == old.ID || p.Epoch != 0 {
		s.Fatalf("%+v was followed by %+v, want a new producer id at epoch 0", old.Producer, p.Producer)
	}
	s.ok(p.write(0, "next"))
	s.ok(p.end(commit))
	s.settle()
	s.want("the old producer id", old.write(1, "x"), errMapping)
}

func TestTheFinalEpoch(t *testing.T) {
	t.Run("EndTxn returns a new producer id", func(t *testing.T) {
		play(t, func(s *stage) {
			p := s.plant("p", finalEpoch, txn.V2)
			s.ok(p.write(0, "last"))
			old := p.at(0)
			s.failWrites(topic)
			s.ok(p.end(commit))
			s.node.Kill() // between the decision and the markers
			s.failWrites("")
			s.restart()
			retry := old.at(0)
			s.ok(retry.end(commit))
			equal(s, "the answer to a retry", retry.Producer, p.Producer)
			s.want("a retry the other way", old.end(abort), errState)
			s.wantRotated(p, old)
			equal(s, "the values", s.readCommitted(0).values, "last next")
		})
	})
	t.Run("InitProducerId returns one, to a retry too", func(t *testing.T) {
		play(t, func(s *stage) {
			p := s.plant("p", finalEpoch-1, txn.V1)
			retry := p.at(0)
			s.ok(p.initialize(5))
			s.ok(retry.initialize(5))
			equal(s, "the answer to a retry", retry.Producer, txn.Producer{ID: p.ID, Epoch: finalEpoch})
			old := p.at(0)
			s.ok(p.initialize(5))
			s.ok(retry.initialize(5))
			equal(s, "the answer to a retry", retry.Producer, p.Producer)
			s.wantRotated(p, old)
		})
	})
	recoveries := map[string]func(*stage, *producer) *producer{
		"a successor aborts": func(s *stage, p *producer) *producer { return s.takeOver("p", p.protocol) },
		"InitProducerId after a timeout": func(s *stage, p *producer) *producer {
			s.sleep(2 * timeout)
			s.ok(p.initialize(5))
			return p
		},
		"EndTxn after a timeout": func(s *stage, p *producer) *producer {
			s.sleep(2 * timeout)
			s.want("the epoch past the last", p.at(1).write(1, "x"), errEpoch)
			s.ok(p.end(abort))
			return p
		},
	}
	for name, goOn := range recoveries {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *stage) {
				old := s.plant("p", finalEpoch, txn.V2)
				s.ok(old.write(0, "open"))
				s.wantRotated(goOn(s, old.at(0)), old)
				equal(s, "the view", s.readCommitted(0), view{"next", 4, 4})
			})
		})
	}
}
