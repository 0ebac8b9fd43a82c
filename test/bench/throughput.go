//go:build linux

package main

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

// Batches of franz-go's default size, and of Java's.
const largeBatch, smallBatch = 1_000_000, 16 << 10

const (
	written = ": written, MB/s"
	read    = ": read, MB/s"
	cpu     = ": broker CPU, s/GB"

	roundTime = 2 * time.Second
)

var (
	notFloor   = []string{floor, kafkaTuned}
	kibibyte   = prebuilt("Prebuilt, 1 KiB", 1024, largeBatch, batch.None, 600e6)
	hundred    = prebuilt("Prebuilt, 100 B", 100, largeBatch, batch.None, 600e6)
	compressed = prebuilt("Prebuilt, 1 KiB, zstd", 1024, largeBatch, batch.Zstd, 600e6)
	small      = prebuilt("Prebuilt, 1 KiB, 16 KiB batches", 1024, smallBatch, batch.None, 200e6)

	stockKibibyte   = comparison{title: "franz-go, 1 KiB", load: load.Stock(4, 1024, 400_000, kgo.NoCompression()), without: notFloor}
	stockHundred    = comparison{title: "franz-go, 100 B", load: load.Stock(4, 100, 1_000_000, kgo.NoCompression()), without: notFloor}
	stockCompressed = comparison{title: "franz-go, 1 KiB, zstd", load: load.Stock(4, 1024, 100_000, kgo.ZstdCompression()), without: notFloor}
	perfTest        = comparison{title: "kafka-producer-perf-test, 1 KiB", load: producerPerfTest(4, 1024, 400_000), without: []string{floor, kfake, kafkaTuned}}

	latency      = comparison{title: "Write to read at 2,000 a second", load: load.Latency(2000, roundTime), without: notFloor}
	transactions = comparison{title: "Transactions", load: load.Transactions(roundTime), without: []string{floor}}
	share        = comparison{title: "Share group", load: load.Share(400_000), without: notFloor}

	onePartition   = comparison{title: "One record a request, 1 partition", load: load.Scattered(1, roundTime), without: notFloor}
	manyPartitions = comparison{title: "One record a request, 1,000 partitions", load: load.Scattered(1000, 2*roundTime), without: notFloor}
)

func prebuilt(title string, recordBytes, batchBytes int, codec batch.Codec, totalBytes int) comparison {
	return comparison{title: title, load: load.Prebuilt{Partitions: 2, RecordBytes: recordBytes, BatchBytes: batchBytes, Codec: codec, TotalBytes: totalBytes}.Load()}
}

func throughputTargets(comparisons ...comparison) (targets []report.Target) {
	for _, c := range comparisons {
		targets = append(targets, atLeast(c.title+written, 1.5, kafka), atLeast(c.title+read, 1.5, kafka))
	}
	return targets
}

var (
	cpuTargets     = []report.Target{atMost(kibibyte.title+cpu, 0.5, kafka), atMost(kibibyte.title+cpu, 1.3, floor)}
	requestTargets = []report.Target{
		atMost(latency.title+": p99, ms", 0.5, kafka), atLeast(transactions.title+": commits/s", 3, kafka), atLeast(share.title+": records/s", 2, kafka),
	}
)

var unsynced = suite{"unsynced", "One node, not synced", func(ctx context.Context, table *report.Table) error {
	// These two defaults cost Kafka most here: fixed socket buffers, and a pause of 20 ms between two transactions.
	tuned := subject.Kafka(1, "socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1", "add.partitions.to.txn.retry.backoff.ms=1").Named(kafkaTuned)
	return compareAll(ctx, table, []subject.Kind{subject.Weir(1, "--fsync", "never"), subject.Kafka(1), tuned, subject.Kfake(), subject.Floor(1, false)},
		[]comparison{kibibyte, hundred, compressed, small, stockKibibyte, stockHundred, stockCompressed, perfTest, latency, transactions, share})
}, slices.Concat(cpuTargets, []report.Target{atMost(kibibyte.title+cpu, 0.5, kfake)},
	throughputTargets(kibibyte, hundred, compressed, small, stockKibibyte, stockHundred, stockCompressed), requestTargets)}

// everyWrite is the broker's default for a topic's flush.messages, so it covers the internal topics too.
const everyWrite = "log.flush.interval.messages=1"

var synced = suite{"synced", "One node, synced", func(ctx context.Context, table *report.Table) error {
	return compareAll(ctx, table, []subject.Kind{subject.Weir(1), subject.Kafka(1, everyWrite), subject.Floor(1, true)},
		[]comparison{kibibyte, small, stockKibibyte, cold(latency), cold(transactions), cold(share), cold(onePartition), cold(manyPartitions)})
}, slices.Concat(cpuTargets, throughputTargets(kibibyte, small, stockKibibyte), requestTargets, []report.Target{
	atLeast(manyPartitions.title+": writes/s", 5, kafka),
	{
		Own: report.Cell{Row: manyPartitions.title + ": writes/s", Column: weir}, AtLeast: 0.5,
		Other: report.Cell{Row: onePartition.title + ": writes/s", Column: weir}, OtherName: "one partition",
	},
})}

var threeNodes = suite{"three-nodes", "Three nodes, acks=all", func(ctx context.Context, table *report.Table) error {
	return compareAll(ctx, table, []subject.Kind{subject.Weir(3), subject.Kafka(3, "min.insync.replicas=2"), subject.Floor(3, true)}, []comparison{
		{title: kibibyte.title, load: load.Prebuilt{Partitions: 3, RecordBytes: 1024, BatchBytes: largeBatch, TotalBytes: 200e6}.Load()},
		{title: small.title, load: load.Prebuilt{Partitions: 3, RecordBytes: 1024, BatchBytes: smallBatch, TotalBytes: 40e6}.Load()},
		{title: stockKibibyte.title, load: load.Stock(3, 1024, 150_000, kgo.NoCompression())},
		{title: latency.title, load: latency.load, cold: true},
		cold(transactions),
		// What this load times is written only to an internal topic, which a topic's flush.messages does not reach.
		{title: share.title, load: load.Share(200_000), without: []string{floor, kafkaSynced}, cold: true},
	})
}, slices.Concat(largeBatchTargets(kibibyte, stockKibibyte), []report.Target{
	atLeast(small.title+written, 1.8, kafka), atMost(latency.title+": p99, ms", 0.5, kafkaSynced),
})}

func largeBatchTargets(comparisons ...comparison) (targets []report.Target) {
	for _, c := range comparisons {
		targets = append(targets,
			atLeast(c.title+written, 1, kafka), atLeast(c.title+written, 1.5, kafkaSynced), atLeast(c.title+written, 0.8, floor),
			atMost(c.title+cpu, 0.6, kafka))
	}
	return targets
}
