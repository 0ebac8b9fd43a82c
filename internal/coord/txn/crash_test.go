package txn_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestAnOpenTransactionCanBeCommittedAfterARestart(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for _, noFsync := range []bool{false, true} {
			playWith(t, 1, node.Options{NoFsync: noFsync}, func(s *stage) {
				p := s.newProducer("p", protocol)
				s.ok(p.write(0, "a"))
				s.restart()
				s.ok(p.sendOffset(7))
				s.check(s.node.Stop(s.task))
				s.restart()
				s.ok(p.write(0, "b"))
				equal(s, "before the commit", s.readCommitted(0), view{"", 0, 2})
				s.ok(p.end(commit))
				s.settle()
				equal(s, "after it", s.readCommitted(0), view{"a b", 3, 3})
				s.wantOffset(7)
			})
		}
	})
}

// The power fails in place of each disk operation from EndTxn to the completion.
func TestACrashAtEachStepOfEnding(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for _, outcome := range []bool{commit, abort} {
			states := map[string]bool{}
			for step, crashed := 1, true; crashed; step++ {
				playWith(t, uint64(step), node.Options{}, func(s *stage) {
					p := s.newProducer("p", protocol)
					p.fill("a", 7)
					s.node.Disk.LosePowerAt(step)
					_, err := s.connection().Send(p.endRequest(outcome), p.version(4, 5)).Wait(s.task, s.task.Now().Add(timeout))
					s.settle()
					if crashed = s.node.Broker == nil; !crashed {
						return
					}
					s.restart()
					s.settle()
					state := s.describe("p").State
					states[state] = true
					if state == "Ongoing" {
						equal(s, "whether the lost decision was acknowledged", err == nil, false)
						equal(s, "the undecided values", s.readCommitted(0).values+s.readCommitted(1).values, "")
						s.ok(p.end(outcome))
						s.settle()
					}
					want, wantOffset := "", int64(-1)
					if outcome == commit {
						want, wantOffset = "a", 7
					}
					for index := range int32(2) {
						got := s.readCommitted(index)
						equal(s, fmt.Sprint("after a crash at step ", step), got, view{want, got.end, got.end})
					}
					s.wantOffset(wantOffset)
				})
			}
			if len(states) != 2 {
				t.Errorf("the crashes left %v, want some before the decision and some after", states)
			}
		}
	})
}

// The same requests get the same answers, with or without a restart before each.
func TestReplayReproducesLiveState(t *testing.T) {
	converse := func(seed uint64, restarts bool) (transcript []string) {
		playWith(t, seed, node.Options{SegmentBytes: 1000, Settings: map[string]string{"log.cleaner.backoff.ms": "100"}}, func(s *stage) {
			random := rand.New(rand.NewPCG(seed, 0))
			producers := []*producer{s.plant("p", finalEpoch-4, txn.V2), s.newProducer("q", txn.V1)}
			var producerIDs []int64 // in order of appearance, since a restart skips some
			for range 50 {
				if s.sleep(200 * time.Millisecond); restarts {
					s.restart()
				}
				p, index := producers[random.IntN(len(producers))], random.Int32N(2)
				producers = append(producers[max(0, len(producers)-5):], p.at(0), p) // stale copies make retries and zombies
				code := []func() int16{
					func() int16 { return p.write(index, "x") },
					func() int16 { return p.sendOffset(int64(len(transcript))) },
					func() int16 { return p.end(index == 0) },
					func() int16 { return p.initialize(5) },
				}[random.IntN(4)]()
				s.sleep(200 * time.Millisecond)
				x := s.describe(p.id)
				if !slices.Contains(producerIDs, x.ProducerID) {
					producerIDs = append(producerIDs, x.ProducerID)
				}
				offset, _ := s.offset(false)
				transcript = append(transcript, fmt.Sprintln(code, p.Epoch, x.State, slices.Index(producerIDs, x.ProducerID), x.ProducerEpoch, x.Topics, offset, s.readCommitted(index)))
			}
			equal(s, "whether the coordinator's log was compacted", slices.ContainsFunc(s.events, func(e event.Event) bool {
				compacted, ok := e.(event.Compacted)
				return ok && compacted.Topic == meta.TransactionsTopic && compacted.RecordsRemoved > 0
			}), true)
		})
		return transcript
	}
	for seed := range seeds(8) {
		if live, replayed := converse(seed, false), converse(seed, true); !slices.Equal(live, replayed) {
			t.Fatalf("seed %d gave\n%s\nand with restarts\n%s", seed, strings.Join(live, ""), strings.Join(replayed, ""))
		}
	}
}

func seeds(count uint64) uint64 {
	if testing.Short() {
		return 1 + count/8
	}
	return count
}

func TestRecordsAreInKafkasFormat(t *testing.T) {
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V2)
		s.ok(p.write(1, "a"))
		s.ok(p.end(commit))
		s.settle()
		var got []string
		for _, data := range s.values(meta.TransactionsTopic) {
			var value kmsg.TxnMetadataValue
			s.check(value.ReadFrom(data))
			got = append(got, fmt.Sprintf("v%d %s epoch %d TV%d", value.Version, value.State, value.ProducerEpoch, value.ClientTransactionVersion))
			for _, enrolled := range value.Topics {
				got = append(got, fmt.Sprint(enrolled.Topic, enrolled.Partitions))
			}
		}
		equal(s, "the records", strings.Join(got, ", "),
			"v1 Empty epoch 0 TV0, v1 Ongoing epoch 0 TV2, orders[1], v1 PrepareCommit epoch 1 TV2, orders[1], v1 CompleteCommit epoch 1 TV2")
	})
}

// What a partition had not yet synced when it was enrolled is no concern of the transaction's.
func TestOthersLostWritesDoNotAbortATransaction(t *testing.T) {
	for seed := range seeds(8) {
		playWith(t, seed, node.Options{}, func(s *stage) {
			p := s.newProducer("p", txn.V1)
			s.node.Disk.Hook = func(kind faultfs.Kind, name string) error {
				if kind == faultfs.Sync && strings.Contains(name, topic) {
					return faultfs.ErrIO
				}
				return nil
			}
			tooLargeForTheJournal := strings.Repeat("x", 256<<10)
			s.want("the plain write", s.produce(s.produceRequest(nil, batch.Anonymous, topic, 0, tooLargeForTheJournal), 12), kerr.KafkaStorageError)
			s.ok(p.addPartition(3, 0))
			s.node.PowerOff()
			s.node.Disk.Hook = nil
			s.restart()
			s.ok(p.produce(11, 0, "a"))
			s.ok(p.end(commit))
		})
	}
}
