package differential

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

// Produce is advertised from v0 for librdkafka's sake, and served from v3.
const firstProduceVersion = 3

var produceScripts = []func(*session){
	produceVersions, produceShapes, spoiltBatches, spoiltBytes, produceLimits, produceTimestamps, compression,
}

func produceVersions(s *session) {
	p, compacted := newPartition(s, "t"), newPartition(s, "compacted", "cleanup.policy=compact")
	s.EachVersion(kmsg.Produce, func(version int16) {
		if version < firstProduceVersion {
			s.Send(produce(p, plain(s, "x")))
			return
		}
		s.Must(produce(p, plain(s, "k=v", "no key", "tombstone=")))
		s.Must(withAcks(1, produce(p, plain(s, "x"))))
		s.Expect(kerr.InvalidRequiredAcks, withAcks(2, produce(p, plain(s, "x"))))
		s.Send(produce(p.at(1), plain(s, "x")))
		s.Send(produce(missingTopic(s).at(0), plain(s, "x")))
		s.Send(produce(p, newBatch(s, 0, "x").compressed(kgo.ZstdCompression()).bytes()))
		s.Expect(kerr.InvalidRecord, produce(compacted, plain(s, "k=v", "no key", "nor here")))
	})
	s.Must(fetch(p.from(0), compacted.from(0)))
	s.Case("producing creates no topic")
	s.Send(metadata(missingTopic(s).name))
}

func produceShapes(s *session) {
	t, other := newTopic(s, "t", 2), newPartition(s, "other")
	for _, version := range []int16{9, 13} {
		s.Pin(kmsg.Produce, version)
		s.Case("good and bad partitions together")
		request := produce(t.at(0), plain(s, "a"))
		for _, p := range []partition{t.at(1), t.at(2), t.at(-1), other, missingTopic(s).at(0)} {
			request.Topics = append(request.Topics, produce(p, plain(s, "b")).Topics...)
		}
		s.Send(request)
		s.Case("no topics")
		s.Send(edited(produce(other, nil), func(r *kmsg.ProduceRequest) { r.Topics = nil }))
		s.Case("no partitions")
		s.Send(edited(produce(other, nil), func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions = nil }))
		s.Case("an empty name and a zero id")
		s.Send(produce(topic{}.at(0), plain(s, "x")))
		s.Case("a transactional id on a plain batch")
		s.Send(edited(produce(other, plain(s, "x")), func(r *kmsg.ProduceRequest) { r.TransactionID = new(s.Name("unknown")) }))
	}
	s.Must(fetch(t.at(0).from(0), t.at(1).from(0), other.from(0)))

	s.Case("an internal topic")
	s.Pin(kmsg.Produce, 12)
	s.Send(produce(topic{name: "__consumer_offsets"}.at(0), plain(s, "k=v")), probe.Ignoring("LogStartOffset"))
}

func spoiltBatches(s *session) {
	t := newTopic(s, "t", 2*int32(len(batchFaults)))
	for i, fault := range batchFaults {
		s.Case("%s", fault.name)
		p := t.at(2 * int32(i))
		s.Send(produce(p, newBatch(s, 0, "a", "b", "c").with(fault.spoil).bytes()))
		s.Must(fetch(p.from(0)))

		s.Case("%s, compressed", fault.name)
		p = t.at(p.index + 1)
		s.Send(produce(p, newBatch(s, 0, "a", "b", "c").with(fault.spoil).compressed(kgo.GzipCompression()).bytes()))
		s.Must(fetch(p.from(0)))
	}
}

// spoiltBytes leaves out null records, which Kafka never answers.
func spoiltBytes(s *session) {
	good := plain(s, "a", "b")
	changed := func(at int, value byte) []byte {
		return edited(slices.Clone(good), func(data []byte) { data[at] = value })
	}
	labelled := func(codec int16) []byte {
		return newBatch(s, 0, "a").with(func(b *batch) { b.Attributes = codec }).bytes()
	}
	swapped := func(b *batch) { b.records[0].OffsetDelta, b.records[1].OffsetDelta = 1, 0 }
	const lengthAt, magicAt = 8, 16
	cases := []struct {
		name    string
		records []byte
	}{
		{"empty", []byte{}}, {"five bytes", good[:5]}, {"half a header", good[:30]}, {"cut short", good[:len(good)-1]},
		{"two batches", slices.Concat(good, good)}, {"a batch and a half", slices.Concat(good, good[:30])},
		{"bad checksum", changed(len(good)-2, 'z')}, {"negative length", changed(lengthAt, 0xFF)},
		{"magic 1", changed(magicAt, 1)}, {"magic 3", changed(magicAt, 3)},
		{"not gzip", labelled(1)}, {"not snappy", labelled(2)}, {"not lz4", labelled(3)}, {"not zstd", labelled(4)}, {"codec 6", labelled(6)},
		{"offsets out of order", newBatch(s, 0, "a", "b").with(swapped).bytes()},
		{"offsets out of order, compressed", newBatch(s, 0, "a", "b").with(swapped).compressed(kgo.GzipCompression()).bytes()},
	}
	t := newTopic(s, "t", int32(len(cases)))
	for i, spoilt := range cases {
		s.Case("%s", spoilt.name)
		s.Send(produce(t.at(int32(i)), spoilt.records))
		s.Must(listOffsets(t.at(int32(i)), latest, readUncommitted))
	}
}

// sized returns a batch of exactly that many bytes.
func sized(s *session, size int) []byte {
	length := size
	for range 2 { // the overhead holds varints, whose own size can change once
		length -= len(plain(s, strings.Repeat("x", length))) - size
	}
	return plain(s, strings.Repeat("x", length))
}

func produceLimits(s *session) {
	p := newPartition(s, "t")
	s.Must(produce(p, sized(s, 1048588)))
	s.Expect(kerr.MessageTooLarge, produce(p, sized(s, 1048589)))

	s.Case("the topic's limit counts compressed bytes")
	small := newPartition(s, "small", "max.message.bytes=1000")
	s.Must(produce(small, sized(s, 1000)))
	s.Expect(kerr.MessageTooLarge, produce(small, sized(s, 1001)))
	s.Must(produce(small, newBatch(s, 0, strings.Repeat("x", 50000)).compressed(kgo.GzipCompression()).bytes()))

	s.Case("a batch larger than a segment")
	s.Send(produce(newPartition(s, "short", "segment.bytes=1048576", "max.message.bytes=2000000"), sized(s, 1048577)))

	s.Case("more replicas wanted than there are")
	strict := newPartition(s, "strict", "min.insync.replicas=2")
	s.Send(produce(strict, plain(s, "x")))
	s.Send(withAcks(1, produce(strict, plain(s, "x"))))
}

func produceTimestamps(s *session) {
	s.Case("log append time")
	stamped := newPartition(s, "stamped", "message.timestamp.type=LogAppendTime")
	s.Must(produce(stamped, plain(s, "a", "b")))
	s.Must(produce(stamped, newBatch(s, 3*time.Hour, "c").compressed(kgo.Lz4Compression()).bytes()))
	s.Expect(kerr.InvalidTimestamp, produce(stamped, newBatch(s, 0, "d").with(func(b *batch) { b.Attributes |= logAppendTimeBit }).bytes()))
	s.Must(fetch(stamped.from(0)))
	s.Must(listOffsets(stamped, s.Timestamp(time.Minute), readUncommitted))

	s.Case("bounds on create time")
	bounded := newPartition(s, "bounded", "message.timestamp.before.max.ms=7200000", "message.timestamp.after.max.ms=14400000")
	for _, shift := range []time.Duration{-3 * time.Hour, -time.Hour, 3 * time.Hour, 5 * time.Hour} {
		s.Send(produce(bounded, newBatch(s, shift, "a", "b").bytes()))
	}

	s.Case("no timestamp")
	s.Send(produce(bounded, newBatch(s, 0, "a").with(func(b *batch) { b.FirstTimestamp, b.MaxTimestamp = -1, -1 }).bytes()))
	s.Must(fetch(bounded.from(0)))
}

func compression(s *session) {
	headers := func(b *batch) {
		b.records[0].Headers = []kmsg.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}, {Key: "", Value: []byte{}}}
	}
	p := newPartition(s, "t")
	for _, codec := range codecs {
		s.Must(produce(p, newBatch(s, time.Second, "k=v", "", "tombstone=").with(headers).compressed(codec).bytes()))
	}
	s.Must(fetch(p.from(0)))
	s.Must(listOffsets(p, s.Timestamp(time.Second)+1, readUncommitted))

	s.Case("a fetch too old for zstd")
	s.At(kmsg.Fetch, 9, func() { s.Send(fetch(p.from(9))) })

	for _, target := range []string{"producer", "uncompressed", "zstd"} {
		s.Case("max.decompressed.message.bytes bounds each record, under compression.type=%s", target)
		p := newPartition(s, "bounded-"+target, "max.decompressed.message.bytes=100", "compression.type="+target)
		for _, size := range []int{93, 94, 5000} { // a value of 93 bytes makes a record of 100
			value := strings.Repeat("x", size)
			s.Send(produce(p, newBatch(s, 0, value, value).compressed(kgo.GzipCompression()).bytes()))
			s.Send(produce(p, plain(s, value)))
		}
	}

	for _, target := range []string{"uncompressed", "gzip", "zstd"} {
		s.Case("compression.type=%s", target)
		p := newPartition(s, target, fmt.Sprint("compression.type=", target))
		s.Must(produce(p, plain(s, "a", "b")))
		s.Must(produce(p, newBatch(s, 0, "c").compressed(kgo.SnappyCompression()).bytes()))
		s.Must(fetch(p.from(0)))
		s.At(kmsg.Fetch, 9, func() { s.Send(fetch(p.from(0))) })
	}
}
