//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

const (
	few, many          = "Weir with 1,000", "Weir with 10,000"
	scaleCPU, scaleRAM = ": CPU, ms", ": added memory, MB"
)

var crowds = []struct {
	title  string
	gather load.Crowd
}{{"Partitions", load.Partitions}, {"Groups", load.Groups}, {"Connections", load.Connections}}

var scale = suite{"scale", "Ten times as many", measureScale, func() (targets []report.Target) {
	for _, crowd := range crowds {
		for _, row := range []string{crowd.title + scaleCPU, crowd.title + scaleRAM} {
			targets = append(targets, report.Target{Own: report.Cell{Row: row, Column: many}, Other: report.Cell{Row: row, Column: few}, OtherName: "1,000", AtMost: 10})
		}
	}
	return targets
}()}

func measureScale(ctx context.Context, table *report.Table) error {
	for _, crowd := range crowds {
		for run := 0; run < 2**rounds && loadPattern.MatchString(crowd.title); run++ {
			column, count := few, 1000
			if run%2 == 1 {
				column, count = many, 10_000
			}
			err := subject.WithOne(ctx, subject.Weir(1), func(b *subject.Broker) error {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				if err := subject.Settle([]*subject.Broker{b}, warmBytes); err != nil {
					return err
				}
				atStart := b.CPUTime()
				idleMB, idleErr := b.ResidentMB()
				if err := errors.Join(idleErr, crowd.gather(ctx, b, count)); err != nil {
					return err
				}
				table.Add(crowd.title+scaleCPU, column, load.Millis(b.CPUTime()-atStart))
				busyMB, err := b.ResidentMB()
				table.Add(crowd.title+scaleRAM, column, busyMB-idleMB)
				return err
			})
			if err != nil {
				return fmt.Errorf("%d %s: %w", count, crowd.title, err)
			}
		}
	}
	return nil
}
