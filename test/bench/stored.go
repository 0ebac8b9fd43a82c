//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

// sized is the title of a row, with room for its gigabytes.
type sized string

const (
	timeToWrite   sized = "Time to write %d GB, s"
	cpuToWrite    sized = "Broker CPU to write %d GB, s"
	memoryAfter   sized = "Resident memory after %d GB written and read, MB"
	restartWith   sized = "Restart after kill -9 with %d GB, ms"
	memoryAtStart sized = "Resident memory once restarted with %d GB, MB"
)

func (s sized) at(gigabytes int) string { return fmt.Sprintf(string(s), gigabytes) }

func tenfold(row sized, times float64) report.Target {
	return report.Target{Own: report.Cell{Row: row.at(10), Column: weir}, Other: report.Cell{Row: row.at(1), Column: weir}, OtherName: "1 GB", AtMost: times}
}

var stored = suite{"stored", "Ten gigabytes stored", measureStored, []report.Target{
	tenfold(cpuToWrite, 10), atMost(memoryAfter.at(10), 0.1, kafka), of(weirUnsynced, atMost(memoryAfter.at(10), 0.1, kafka)),
	tenfold(memoryAfter, 1.1), tenfold(memoryAtStart, 1.1), under(restartWith.at(10), 1000), tenfold(restartWith, 10),
	of(weirUnsynced, under(restartWith.at(10), 1000)),
}}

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
	bulk := load.Prebuilt{Partitions: 8, RecordBytes: 1024, BatchBytes: largeBatch, TotalBytes: gigabytes * 1e9}
	topic, err := load.NewTopic(ctx, b, bulk.Partitions)
	if err != nil {
		return err
	}
	if err := topic.Touch(ctx); err != nil {
		return err
	}
	records, write := bulk.Writer(ctx, topic)
	before, began := b.CPUTime(), time.Now()
	err = write()
	table.Add(timeToWrite.at(gigabytes), b.Name, time.Since(began).Seconds())
	table.Add(cpuToWrite.at(gigabytes), b.Name, (b.CPUTime() - before).Seconds())
	if err := errors.Join(err, load.Read(ctx, topic, records), addMemory(table, memoryAfter.at(gigabytes), b.Name, b)); err != nil {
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
		table.Add(restartWith.at(gigabytes), b.Name, load.Millis(time.Since(b.Started)))
		records += more + 1
		if err := errors.Join(addMemory(table, memoryAtStart.at(gigabytes), b.Name, b), topic.CheckRecords(ctx, bulk.Partitions*(1+records))); err != nil {
			return err
		}
	}
	return nil
}
