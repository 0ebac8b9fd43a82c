package differential

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var logScripts = []func(*session){listOffsetsVersions, offsetsByTime, deleteRecordsVersions, leaderEpochVersions, compaction, retention}

func listOffsetsVersions(s *session) {
	t := newTopic(s, "t", 2)
	p := t.at(0)
	fill(s, p, threePairs...)
	s.EachVersion(kmsg.ListOffsets, func(int16) {
		for timestamp := int64(-7); timestamp <= 0; timestamp++ {
			s.Send(listOffsets(p, timestamp, readUncommitted))
			s.Send(listOffsets(t.at(1), timestamp, readCommitted))
		}
		s.Must(listOffsets(p, s.Timestamp(time.Second)+1, readCommitted))
		s.Must(listOffsets(p, s.Timestamp(time.Minute), readUncommitted))
		s.Expect(kerr.UnknownTopicOrPartition, listOffsets(t.at(2), latest, readUncommitted))
		s.Expect(kerr.UnknownTopicOrPartition, listOffsets(missingTopic(s).at(0), latest, readUncommitted))
		for _, epoch := range []int32{-2, 0, 1} {
			s.Send(edited(listOffsets(p, latest, readUncommitted), func(r *kmsg.ListOffsetsRequest) {
				r.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
			}))
		}
		s.Expect(kerr.InvalidRequest, edited(listOffsets(p, latest, readUncommitted), func(r *kmsg.ListOffsetsRequest) {
			r.Topics = append(r.Topics, r.Topics[0], listOffsets(t.at(1), latest, readUncommitted).Topics[0])
		}))
	})
}

func offsetsByTime(s *session) {
	p := newPartition(s, "t")
	backwards := func(b *batch) {
		b.records[0].TimestampDelta64, b.records[1].TimestampDelta64, b.records[2].TimestampDelta64 = 0, 2, 1
	}
	for _, second := range []int{5, 1, 9, 9, 3} {
		s.Must(produce(p, newBatch(s, time.Duration(second)*time.Second, "a", "b", "c").with(backwards).bytes()))
	}
	lookUp := func() {
		for _, millisecond := range []int{0, 1001, 5000, 5001, 5003, 9002, 9003} {
			s.Must(listOffsets(p, s.Timestamp(time.Duration(millisecond)*time.Millisecond), readUncommitted))
		}
		s.Must(listOffsets(p, largestTime, readUncommitted))
		s.Must(listOffsets(p, earliest, readUncommitted))
	}
	lookUp()
	for _, start := range []int64{1, 8, 15} {
		s.Case("the log starts at %d", start)
		s.Must(deleteRecords(p, start))
		lookUp()
	}

	s.Case("a segment's only match is deleted")
	rolled := newPartition(s, "rolled", "segment.ms=500")
	for _, second := range []int{5, 1, 9} {
		s.Must(produce(rolled, newBatch(s, time.Duration(second)*time.Second, "x").bytes()))
	}
	s.Must(deleteRecords(rolled, 1))
	s.Must(listOffsets(rolled, s.Timestamp(2*time.Second), readUncommitted))
}

func deleteRecordsVersions(s *session) {
	t, compacted := newTopic(s, "t", 3), newPartition(s, "compacted", "cleanup.policy=compact")
	fill(s, compacted, threePairs...)
	s.EachVersion(kmsg.DeleteRecords, func(version int16) {
		p := t.at(int32(version))
		s.Must(deleteRecords(p, 0))
		fill(s, p, threePairs...)
		for _, offset := range []int64{3, 1, 7, -2, latest} {
			s.Send(deleteRecords(p, offset))
			s.Must(listOffsets(p, earliest, readUncommitted))
		}
		s.Must(produce(p, plain(s, "after")))
		s.Must(fetch(p.from(6)))
		s.Send(deleteRecords(t.at(3), 0))
		s.Send(deleteRecords(missingTopic(s).at(0), 0))
		s.Expect(kerr.PolicyViolation, deleteRecords(compacted, 1))
	})
	s.Case("an internal topic")
	s.Send(deleteRecords(topic{name: "__consumer_offsets"}.at(0), 0))
}

func leaderEpochVersions(s *session) {
	t := newTopic(s, "t", 2)
	fill(s, t.at(0), threePairs...)
	s.EachVersion(kmsg.OffsetForLeaderEpoch, func(int16) {
		for _, p := range []partition{t.at(0), t.at(1), t.at(2), missingTopic(s).at(0)} {
			for _, epoch := range []int32{-1, 0, 1} {
				s.Send(endOfEpoch(p, epoch, -1))
			}
		}
		for _, current := range []int32{-2, 0, 1} {
			s.Send(endOfEpoch(t.at(0), 0, current))
		}
	})
}

// eagerCompaction rolls a segment at each batch whose time is a second later, and cleans at once.
var eagerCompaction = []string{"cleanup.policy=compact", "segment.ms=500", "min.cleanable.dirty.ratio=0"}

func countRecords(response kmsg.Response) (count int32) {
	batches, _ := probe.Batches(fetched(response).RecordBatches)
	for _, b := range batches {
		count += b.NumRecords
	}
	return count
}

func compaction(s *session) {
	p := newPartition(s, "t", eagerCompaction...)
	s.Must(produce(p, newBatch(s, 0, "a=1", "a=2", "b=3").with(func(b *batch) {
		for i := range b.records {
			b.records[i].Headers = []kmsg.Header{{Key: "of", Value: b.records[i].Value}}
		}
	}).bytes()))
	s.Must(produce(p, newBatch(s, time.Second, "z=active").bytes()))
	s.Until(edited(fetch(p.from(0)), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].PartitionMaxBytes = 1 }),
		func(response kmsg.Response) bool { return countRecords(response) == 2 })
	s.Must(listOffsets(p, earliest, readUncommitted))
	s.Must(listOffsets(p, s.Timestamp(0), readUncommitted))
	s.Must(listOffsets(p, latest, readUncommitted))
}

func retention(s *session) {
	const age = -30 * 24 * time.Hour
	kept, expiring := newPartition(s, "kept", "retention.ms=-1"), newPartition(s, "expiring")
	for _, p := range []partition{kept, expiring} {
		s.Must(produce(p, newBatch(s, age, "a", "b").bytes()), probe.Ignoring("LogStartOffset"))
	}
	s.Until(listOffsets(expiring, earliest, readUncommitted), func(response kmsg.Response) bool { return listedOffset(response) == 2 })
	s.Expect(kerr.OffsetOutOfRange, fetch(expiring.from(0)))
	s.Must(produce(expiring, plain(s, "c")))
	s.Must(fetch(kept.from(0), expiring.from(2)))
}
