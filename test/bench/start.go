//go:build linux

package main

import (
	"context"
	"time"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

const (
	firstRecord  = "Start to the first record through a new group, ms"
	idleMemory   = "Resident memory at idle, MB"
	weirInMemory = "Weir, in memory"
	kafkaAtOnce  = "Kafka, no rebalance delay"
)

var start = suite{"start", "Start and idle memory", measureStarts, []report.Target{
	atMost(firstRecord, 0.01, kafka), of(weirInMemory, atMost(firstRecord, 3, kfake)), atMost(idleMemory, 0.1, kafka),
}}

func measureStarts(ctx context.Context, table *report.Table) error {
	const quickStarts, idleTime = 7, 2 * time.Second
	for range *rounds {
		atOnce := subject.Kafka(1, "group.initial.rebalance.delay.ms=0").Named(kafkaAtOnce)
		for _, kind := range wanted(subject.Weir(1), subject.Weir(1, "--memory").Named(weirInMemory), subject.Kafka(1), atOnce, subject.Kfake()) {
			first, last := 0, quickStarts // the one numbered 0 only warms the caches
			if kind.Name == kafka || kind.Name == kafkaAtOnce {
				first = last // formatting its storage has done that
			}
			for run := first; run <= last; run++ {
				err := subject.WithOne(ctx, kind, func(b *subject.Broker) error {
					connected, disconnect := context.WithCancel(ctx)
					err := load.FirstRecord(connected, b)
					elapsed := time.Since(b.Started)
					if disconnect(); err != nil || run == 0 {
						return err
					}
					if table.Add(firstRecord, b.Name, load.Millis(elapsed)); run < last {
						return nil
					}
					time.Sleep(idleTime)
					return addMemory(table, idleMemory, b.Name, b)
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func addMemory(table *report.Table, row, column string, b *subject.Broker) error {
	resident, err := b.ResidentMB()
	if err == nil {
		table.Add(row, column, resident)
	}
	return err
}
