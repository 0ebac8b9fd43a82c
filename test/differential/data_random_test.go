package differential

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// anyVersion pins an API to a version from lowest up.
func (d dice) anyVersion(s *session, key kmsg.Key, lowest int16) {
	served := s.Range(key)
	lowest = max(lowest, served.Min)
	s.Pin(key, lowest+int16(d.IntN(int(served.Max-lowest)+1)))
}

// partitionOf is mostly one of the topic's first two partitions, and now and then one that does not exist.
func (d dice) partitionOf(s *session, t topic) partition {
	if d.oneIn(12) {
		return pick(d, t.at(-1), t.at(99), missingTopic(s).at(0))
	}
	return t.at(d.Int32N(2))
}

func (d dice) entries() (entries []string) {
	for range 1 + d.IntN(3) {
		entries = append(entries, pick(d, "a=1", "b=2", "a=", "no key", ""))
	}
	return entries
}

func randomLog(s *session, d dice) {
	const rolling = "segment.ms=2000"
	config := pick(d, "retention.ms=-1", rolling, "index.interval.bytes=1")
	t := newTopic(s, "t", 2, config)
	written := int64(1)
	const trimmed = 1 // is not searched by time: see the deliberate differences
	moment := func() time.Duration {
		return time.Duration(d.IntN(10))*time.Second + time.Duration(d.IntN(3))*time.Millisecond
	}
	write := func() {
		b := newBatch(s, moment(), d.entries()...)
		if d.oneIn(3) {
			b.compressed(pick(d, codecs[:3]...))
		}
		if d.oneIn(8) {
			b = newBatch(s, moment(), "a", "b", "c").with(pick(d, batchFaults...).spoil)
		}
		d.anyVersion(s, kmsg.Produce, firstProduceVersion)
		s.Send(withAcks(pick[int16](d, -1, -1, -1, 1, 1, 1, 5), produce(d.partitionOf(s, t), b.bytes())))
		written++
	}
	read := func() {
		request := fetch(d.partitionOf(s, t).from(d.Int64N(written)))
		request.IsolationLevel = pick[int8](d, readUncommitted, readCommitted)
		d.anyVersion(s, kmsg.Fetch, 0)
		s.Send(atLeaderEpoch(pick[int32](d, -1, -1, 0, 0, 1), limited(megabyte, pick[int32](d, 1, megabyte), request)))
	}
	lookUp := func() {
		d.anyVersion(s, kmsg.ListOffsets, 0)
		p, target := d.partitionOf(s, t), pick(d, -1-d.Int64N(4), s.Timestamp(moment()))
		if p.index == trimmed && (target >= 0 || target == largestTime) {
			target = earliest
		}
		s.Send(listOffsets(p, target, pick[int8](d, readUncommitted, readCommitted)))
	}
	d.steps(120, write, write, write, write, read, read, read, lookUp, lookUp, lookUp,
		func() {
			// A fetch ends with its segment, and after a deletion the segments depend on when retention ran.
			if config != rolling {
				s.Send(deleteRecords(t.at(trimmed), d.Int64N(written)/2))
			}
		},
		func() { s.Send(endOfEpoch(d.partitionOf(s, t), d.Int32N(3)-1, -1)) },
	)
}

func randomIdempotence(s *session, d dice) {
	p := newPartition(s, "t")
	writers := []producer{newIdempotentProducer(s), newIdempotentProducer(s)}
	next := make([]int32, len(writers))
	var sent []*kmsg.ProduceRequest
	write := func(epochShift int16, sequenceShift int32) {
		who, entries := d.IntN(len(writers)), d.entries()
		writer, sequence := writers[who].shifted(epochShift), max(0, next[who]+sequenceShift)
		if writer.epoch = max(0, writer.epoch); epochShift > 0 && !d.oneIn(3) {
			sequence = 0
		}
		sent = append(sent, writer.write(s, p, sequence, entries...))
		if succeeds(s.Send(sent[len(sent)-1])) {
			writers[who], next[who] = writer, sequence+int32(len(entries))
		}
	}
	inOrder := func() { write(0, 0) }
	repeat := func() { s.Send(sent[max(0, len(sent)-1-d.IntN(14))]) }
	inOrder()
	d.steps(100, inOrder, inOrder, inOrder, inOrder, inOrder, repeat, repeat, repeat,
		func() { write(0, d.Int32N(5)-2) },
		func() { write(pick[int16](d, -1, 0, 1), 0) },
		func() { s.Send(describeProducers(p)) },
	)
	s.Must(fetch(p.from(0)))
}

func randomAdmin(s *session, d dice) {
	name := func() string { return s.Name(pick(d, "a", "a", "b.c", "b.c", "b_c", "bad name")) }
	config := func() string {
		return pick(d, "retention.ms=-1", "retention.ms=soon", "max.message.bytes=70", "cleanup.policy=compact", "cleanup.policy=delete", "odd=1")
	}
	create := func() {
		d.anyVersion(s, kmsg.CreateTopics, 0)
		s.Send(edited(createTopics(name(), d.Int32N(4), config()), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = d.oneIn(6) }), withoutConfigs)
	}
	s.Pin(kmsg.Produce, 12)
	d.steps(40, create, create, create,
		func() { d.anyVersion(s, kmsg.DeleteTopics, 0); s.Send(deleteTopics(name())) },
		func() { s.Send(createPartitions(name(), d.Int32N(5))) },
		func() {
			s.Send(alterConfigs(topicResource, name(), kmsg.IncrementalAlterConfigOp(d.IntN(3)), config()))
		},
		func() { s.Send(replaceConfigs(topicResource, name(), config())) },
		func() { s.Send(describeConfigs(topicResource, name(), "max.message.bytes", "cleanup.policy")) },
		func() { d.anyVersion(s, kmsg.Metadata, 4); s.Send(metadata(name(), name())) },
		func() { s.Send(describePartitions(1+d.Int32N(4), nil, name(), name())) },
		func() {
			s.Send(produce(topic{name: name()}.at(d.Int32N(3)), plain(s, fmt.Sprint(pick(d, "k=", ""), "value"))))
		},
	)
}
