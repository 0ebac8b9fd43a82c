//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

func memoryAfter(gigabytes int) string {
	return fmt.Sprintf("Resident memory after %d GB written and read, MB", gigabytes)
}

func memoryAtStart(gigabytes int) string {
	return fmt.Sprintf("Resident memory once restarted with %d GB, MB", gigabytes)
}

func restartWith(gigabytes int) string {
	return fmt.Sprintf("Restart after kill -9 with %d GB, ms", gigabytes)
}

func tenfold(row func(int) string, times float64) report.Target {
	return report.Target{Own: report.Cell{Row: row(10), Column: weir}, Other: report.Cell{Row: row(1), Column: weir}, OtherName: "1 GB", AtMost: times}
}

var stored = suite{"stored", "Ten gigabytes stored", measureStored, []report.Target{
	atMost(memoryAfter(10), 0.1, kafka), unsyncedWeir(atMost(memoryAfter(10), 0.1, kafka)),
	tenfold(memoryAtStart, 1.1), under(restartWith(10), 1000), tenfold(restartWith, 10),
	unsyncedWeir(under(restartWith(10), 1000)),
}}

func unsyncedWeir(target report.Target) report.Target {
	target.Own.Column, target.OwnName = weirUnsynced, "not synced"
	return target
}

// measureStored takes the brokers one after another, as each needs 12 GB of disk.
func measureStored(ctx context.Context, table *report.Table) error {
	for _, gigabytes := range []int{1, 10} {
		for _, kind := range wanted(subject.Weir(1), subject.Weir(1, "--fsync", "never").Named(weirUnsynced), subject.Kafka(1)) {
			log.Printf("  %s, %d GB", kind.Name, gigabytes)
			if err := subject.WithOne(ctx, kind, func(b *subject.Broker) error { return fillAndKill(ctx, table, b, gigabytes) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func fillAndKill(ctx context.Context, table *report.Table, b *subject.Broker, gigabytes int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	bulk := load.Prebuilt{Partitions: 20, RecordBytes: 1024, BatchBytes: largeBatch, TotalBytes: gigabytes * 1e9}
	topic, err := load.NewTopic(ctx, b, bulk.Partitions)
	if err != nil {
		return err
	}
	if err := topic.Touch(ctx); err != nil {
		return err
	}
	records, write := bulk.Writer(ctx, topic)
	began := time.Now()
	err = write()
	if gigabytes > 1 {
		table.Add("Written without a pause, MB/s", b.Name, float64(bulk.TotalBytes)/1e6/time.Since(began).Seconds())
	}
	if err := errors.Join(err, load.Read(ctx, topic, records), addMemory(table, memoryAfter(gigabytes), b.Name, b)); err != nil {
		return err
	}
	// Each start then has a tail to recover.
	bulk.TotalBytes = 300e6
	more, write := bulk.Writer(ctx, topic)
	for range *rounds {
		if err := write(); err != nil {
			return err
		}
		b.Nodes[0].Kill()
		if err := b.Start(ctx, b.Nodes...); err != nil {
			return err
		}
		if topic.Client, err = load.Connect(ctx, b.Addresses()); err != nil {
			return err
		}
		if err := topic.Touch(ctx); err != nil {
			return err
		}
		table.Add(restartWith(gigabytes), b.Name, load.Millis(time.Since(b.Started)))
		records += more + 1
		ends, err := kadm.NewClient(topic.Client).ListEndOffsets(ctx, topic.Name)
		err = errors.Join(err, addMemory(table, memoryAtStart(gigabytes), b.Name, b))
		for _, end := range ends[topic.Name] {
			if end.Offset != int64(1+records) {
				err = errors.Join(err, fmt.Errorf("partition %d ends at %d, and %d records were acknowledged", end.Partition, end.Offset, 1+records))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
