package txn_test

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/datadir"
)

func playUnsynced(t *testing.T, test func(*stage)) {
	playWith(t, 1, node.Options{NoFsync: true}, test)
}

// markTail returns a function that kills the broker and takes from a partition all
// that it has been given since, as a power cut can.
func (s *stage) markTail(name string, index int32) (lose func()) {
	dir := fmt.Sprintf("%s-%d.%x", name, index, s.node.Broker.Image().Topic(name).ID)
	size := s.node.Broker.Partitions(name)[index].Bytes()
	return func() {
		s.settle()
		s.node.Kill()
		file, err := s.node.Disk.Files().Open(path.Join(datadir.Topics, dir, fmt.Sprintf("%020d.log", 0)))
		s.check(err)
		s.check(file.Truncate(size))
		s.check(file.Close())
	}
}

// wantSound checks that no transaction is open, and that the id works for a new instance.
func (s *stage) wantSound(protocol txn.Protocol, first, second string) {
	s.Helper()
	s.settle()
	next := s.newProducer("p", protocol)
	next.fill("next", 99)
	s.ok(next.end(commit))
	s.settle()
	for index, want := range []string{first, second} {
		got := s.readCommitted(int32(index))
		equal(s, fmt.Sprint("partition ", index), got, view{strings.TrimSpace(want + " next"), got.end, got.end})
	}
	s.wantOffset(99)
}

func TestATransactionThatItsCoordinatorForgotIsAborted(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for _, lost := range []string{"the id", "the transaction", "a partition"} {
			playUnsynced(t, func(s *stage) {
				s.newProducer("first", protocol) // a log's first batch is always synced
				lose := map[string]func(){"the id": s.markTail(meta.TransactionsTopic, 0)}
				p := s.newProducer("p", protocol)
				lose["the transaction"] = s.markTail(meta.TransactionsTopic, 0)
				s.ok(p.write(0, "x"))
				lose["a partition"] = s.markTail(meta.TransactionsTopic, 0)
				p.fill("x", 7)
				lose[lost]()
				s.restart()
				equal(s, "whether what is left of it commits, without "+lost, p.write(0, "x") == 0 || p.end(commit) == 0, false)
				s.settle()
				s.wantOffset(-1)
				s.wantSound(protocol, "", "")
			})
		}
	})
}

func TestALostMarkerIsWrittenAgain(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for _, outcome := range []bool{commit, abort} {
			for _, later := range []string{"nothing", "an open transaction", "the opposite outcome"} {
				playUnsynced(t, func(s *stage) {
					p := s.newProducer("p", protocol)
					p.fill("a", 7)
					loseMarker, loseOffsetsMarker := s.markTail(topic, 0), s.markTail(meta.OffsetsTopic, 0)
					s.ok(p.end(outcome))
					if later != "nothing" {
						s.ok(p.write(0, "lost"))
					}
					if later == "the opposite outcome" {
						s.ok(p.end(!outcome))
					}
					loseMarker()
					loseOffsetsMarker()
					s.restart()
					want, wantOffset := "", int64(-1)
					if outcome == commit {
						want, wantOffset = "a", 7
					}
					s.wantOffset(wantOffset)
					if later == "an open transaction" {
						s.want("committing what was lost", p.end(commit), errFenced)
					}
					s.wantSound(protocol, want, want)
				})
			}
		}
	})
}

// The coordinator's log ends at a commit, before or after its completion, and the
// partitions hold the producer's next transaction.
func TestACommitDoesNotTakeInTheNextTransaction(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for _, state := range []string{"PrepareCommit", "CompleteCommit"} {
			playUnsynced(t, func(s *stage) {
				p := s.newProducer("p", protocol)
				p.fill("a", 7)
				if state == "PrepareCommit" {
					s.failWrites(topic)
				}
				s.ok(p.end(commit))
				s.settle()
				equal(s, "the state", s.describe("p").State, state)
				lose := s.markTail(meta.TransactionsTopic, 0)
				s.failWrites("")
				s.sleep(5 * time.Second)
				p.fill("undecided", 8)
				lose()
				s.restart()
				s.settle()
				s.wantOffset(7)
				s.wantSound(protocol, "a", "a")
			})
		}
	})
}

func TestAnAbortThatOnlyOnePartitionRemembersStands(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		playUnsynced(t, func(s *stage) {
			p := s.newProducer("p", protocol)
			p.fill("aborted", 7)
			loseDecision, loseMarker := s.markTail(meta.TransactionsTopic, 0), s.markTail(topic, 0)
			s.ok(p.end(abort))
			loseDecision()
			loseMarker()
			s.restart()
			s.want("the producer's next commit", p.end(commit), errFenced)
			s.wantSound(protocol, "", "")
		})
	})
}

func TestEpochsThatTheCoordinatorForgotAreNotGivenAgain(t *testing.T) {
	playUnsynced(t, func(s *stage) {
		p := s.newProducer("p", txn.V2)
		lose := s.markTail(meta.TransactionsTopic, 0)
		for i := range 3 {
			p.fill(fmt.Sprint(i), 7)
			s.ok(p.end(commit))
		}
		lose()
		s.restart()
		s.want("the producer", p.write(0, "x"), errEpoch)
		s.wantSound(txn.V2, "0 1 2", "0 1 2")
	})
}

func TestAPowerCutShowsNothingUncommitted(t *testing.T) {
	for seed := range seeds(100) {
		playWith(t, seed, node.Options{NoFsync: true}, func(s *stage) {
			protocol := []txn.Protocol{txn.V1, txn.V2}[seed%2]
			p := s.newProducer("p", protocol)
			padding := strings.Repeat("-", 300) // so that the logs span many sectors
			for i := range 12 {
				p.fill(fmt.Sprint(i%2 == 0, padding), int64(i))
				s.ok(p.end(i%2 == 0))
			}
			p.fill("false", 13)
			s.node.PowerOff()
			s.restart()
			s.sleep(2 * timeout)
			if offset, code := s.offset(true); code != 0 || offset%2 == 1 {
				s.Fatalf("seed %d: the group's offset is %d, with error %d", seed, offset, code)
			}
			first, second := s.readCommitted(0).values, s.readCommitted(1).values
			equal(s, fmt.Sprint("seed ", seed, ": whether uncommitted records show"), strings.Contains(first+second, "false"), false)
			s.wantSound(protocol, first, second)
		})
	}
}
