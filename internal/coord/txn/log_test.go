package txn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestAnOpenTransactionHoldsBackLaterRecords(t *testing.T) {
	play(t, func(s *stage) {
		latest := func(isolation int8) int64 {
			return send[*kmsg.ListOffsetsResponse](s, &kmsg.ListOffsetsRequest{ReplicaID: -1, IsolationLevel: isolation, Topics: []kmsg.ListOffsetsRequestTopic{{
				Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}},
			}}}, 7).Topics[0].Partitions[0].Offset
		}
		first, second := s.newProducer("first", txn.V2), s.newProducer("second", txn.V1)
		s.writePlain(topic, "a")
		s.ok(first.write(0, "open"))
		s.writePlain(topic, "b")
		equal(s, "read_committed", s.readCommitted(0), view{"a", 1, 3})
		equal(s, "read_uncommitted", s.read(topic, 0, 0).values, "a open b")
		equal(s, "the latest offsets", [2]int64{latest(1), latest(0)}, [2]int64{1, 3})

		s.ok(second.write(0, "c"))
		s.ok(first.end(abort))
		s.settle()
		equal(s, "with the second open", s.readCommitted(0), view{"a b", 3, 5})
		s.ok(second.end(commit))
		s.settle()
		s.restart()
		equal(s, "with both ended", s.readCommitted(0), view{"a b c", 6, 6})
	})
}

func TestAPendingOffsetLosesToALaterCommit(t *testing.T) {
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V2)
		s.ok(p.sendOffset(20))
		s.ok(send[*kmsg.OffsetCommitResponse](s, &kmsg.OffsetCommitRequest{Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 15, LeaderEpoch: -1}},
		}}}, 8).Topics[0].Partitions[0].ErrorCode)

		stranger := p.commitRequest(30)
		stranger.Generation, stranger.MemberID = 3, "stranger"
		s.want("a commit for no member", send[*kmsg.TxnOffsetCommitResponse](s, stranger, 5).Topics[0].Partitions[0].ErrorCode, kerr.UnknownMemberID)
		s.ok(p.end(commit))
		s.settle()
		s.wantOffset(15)
	})
}

func TestMarkersSkipADeletedTopic(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for _, fate := range []string{"deleted", "made again", "made again and written"} {
			play(t, func(s *stage) {
				s.createTopic("other", nil)
				p := s.newProducer("p", protocol)
				s.ok(p.write(0, "kept"))
				p.topic, p.sequences = "other", map[int32]int32{}
				s.ok(p.write(0, "gone"))
				s.deleteTopic("other")
				var want view
				if fate != "deleted" {
					s.createTopic("other", nil)
				}
				if fate == "made again and written" {
					p.sequences[0], want = 0, view{"new", 2, 2}
					s.ok(p.produce(p.version(11, 12), 0, "new"))
				}
				s.restart()
				s.ok(p.end(commit))
				s.settle()
				equal(s, fate, s.describe("p").State, "CompleteCommit")
				equal(s, fate, s.readCommitted(0), view{"kept", 2, 2})
				if fate != "deleted" {
					equal(s, fate, s.read("other", 0, 1), want)
				}
			})
		}
	})
}

// Each batch gets a segment of its own.
var tinySegments = node.Options{SegmentBytes: 100}

func TestRetentionStopsAtAnOpenTransaction(t *testing.T) {
	options := tinySegments
	options.Settings = map[string]string{"log.retention.check.interval.ms": "1000"}
	playWith(t, 1, options, func(s *stage) {
		s.createTopic("brief", map[string]string{"retention.ms": "5000"})
		p := s.newProducer("p", txn.V2)
		p.topic = "brief"
		s.writePlain("brief", "old")
		s.ok(p.write(0, "a"))
		s.writePlain("brief", "plain")
		s.sleep(20 * time.Second)
		s.ok(p.write(0, "b"))
		equal(s, "while it is open", s.read("brief", 0, 0).values, "a plain b")

		// What is left of it once its first record has gone is still known to be aborted.
		s.ok(p.end(abort))
		s.sleep(2 * time.Second)
		s.restart()
		equal(s, "read_uncommitted", s.read("brief", 0, 0).values, "b")
		equal(s, "read_committed", s.read("brief", 0, 1), view{"", 5, 5})
	})
}

func TestCompactionRespectsTransactions(t *testing.T) {
	const name, pass = "table", 16 * time.Second
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		playWith(t, 1, tinySegments, func(s *stage) {
			s.createTopic(name, map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"})
			p := s.newProducer("p", protocol)
			p.topic = name
			s.writePlain(name, "a1") // the key is the first letter
			s.writePlain(name, "b1")
			s.writePlain(name, "c1")
			s.ok(p.write(0, "a2"))
			s.ok(p.end(commit))
			s.ok(p.write(0, "b2"))
			s.ok(p.end(abort))
			s.ok(p.write(0, "c2"))
			s.writePlain(name, "z1")
			s.sleep(2 * pass)
			equal(s, "the log with c2 open", s.read(name, 0, 0).values, "b1 c1 a2 c2 z1")
			equal(s, "read_committed", s.read(name, 0, 1).values, "b1 c1 a2")

			s.ok(p.end(abort))
			for _, filler := range strings.Fields("z2 z3 z4 z5") { // markers go some passes after their records
				s.writePlain(name, filler)
				s.sleep(pass)
				s.restart()
				got, _, _ := strings.Cut(s.read(name, 0, 1).values, " z")
				equal(s, "read_committed", got, "b1 c1 a2")
			}
			equal(s, "the log at last", s.read(name, 0, 0).values, "b1 c1 a2 z4 z5")
			s.ok(p.write(0, "c3"))
		})
	})
}
