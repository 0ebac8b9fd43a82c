//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

// The columns.
const (
	weir         = "Weir"
	kafka        = "Kafka"
	kafkaTuned   = "Kafka, tuned"
	kafkaSynced  = "Kafka, synced"
	weirUnsynced = "Weir, not synced"
	weirBaseline = "Weir, baseline"
	kfake        = "kfake"
	floor        = "floor"
)

// peakMemory is a row with one sample: the highest that a node reached in any round of any load.
const peakMemory = "Peak resident memory of a node, MB"

// warmBytes is more than any round writes.
const warmBytes = 1 << 30

// comparison is one load on several brokers.
type comparison struct {
	title   string
	load    load.Load
	without []string // brokers that cannot run it, or need not
	// cold leaves the page cache as it is. A host that takes freed pages back may stall the disk meanwhile, and a load of small syncs would measure that.
	cold bool
}

func cold(c comparison) comparison {
	c.cold = true
	return c
}

func versus(row, other string) report.Target {
	return report.Target{Own: report.Cell{Row: row, Column: weir}, Other: report.Cell{Row: row, Column: other}}
}

func atLeast(row string, times float64, other string) report.Target {
	target := versus(row, other)
	target.AtLeast = times
	return target
}

func atMost(row string, times float64, other string) report.Target {
	target := versus(row, other)
	target.AtMost = times
	return target
}

// of judges another of Weir's columns.
func of(column string, target report.Target) report.Target {
	target.Own.Column, target.OwnName = column, strings.TrimPrefix(column, weir+", ")
	return target
}

func under(row string, limit float64) report.Target {
	return report.Target{Own: report.Cell{Row: row, Column: weir}, AtMost: limit}
}

func wanted(kinds ...subject.Kind) []subject.Kind {
	return slices.DeleteFunc(kinds, func(kind subject.Kind) bool {
		product, _, _ := strings.Cut(kind.Name, ",")
		return slices.Contains(strings.Split(*without, ","), product)
	})
}

// compareAll starts the brokers once, and runs each comparison on them. The first of kinds is Weir.
func compareAll(ctx context.Context, table *report.Table, kinds []subject.Kind, comparisons []comparison) error {
	if *baseline != "" {
		kinds = append(kinds, kinds[0].From(*baseline).Named(weirBaseline))
	}
	return subject.With(ctx, wanted(kinds...), func(started []*subject.Broker) error {
		brokers := slices.Clone(started)
		for i, b := range started {
			// A second cluster of JVMs would be a load of its own.
			if b.Name == kafka && len(b.Nodes) > 1 {
				brokers = slices.Insert(brokers, i+1, b.WithTopicSetting(kafkaSynced, "flush.messages", "1"))
			}
		}
		for _, c := range comparisons {
			if !loadPattern.MatchString(c.title) {
				continue
			}
			log.Print("  ", c.title)
			if err := c.run(ctx, table, brokers); err != nil {
				return fmt.Errorf("%s: %w", c.title, err)
			}
		}
		for _, b := range started {
			megabytes, err := b.PeakResidentMB()
			if err != nil {
				return err
			}
			table.Add(peakMemory, b.Name, megabytes)
		}
		return nil
	})
}

// run warms each broker up, and then gives them the rounds in turn, so that all meet the same noise.
func (c comparison) run(ctx context.Context, table *report.Table, all []*subject.Broker) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	brokers := slices.DeleteFunc(slices.Clone(all), func(b *subject.Broker) bool { return slices.Contains(c.without, b.Name) })
	plays := make([]load.Round, len(brokers))
	for i, b := range brokers {
		if plays[i], err = c.load(ctx, b); err == nil {
			err = b.WarmUp(*warmUp, func() error {
				_, err := plays[i](func() error { return nil })
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("warming %s up: %w", b.Name, err)
		}
	}
	warming := warmBytes
	if c.cold {
		warming = 0
	}
	for round := range *rounds {
		for turn := range brokers {
			i := (round + turn) % len(brokers)
			figures, err := plays[i](func() error { return subject.Settle(all, warming) })
			if err != nil {
				return fmt.Errorf("%s: %w", brokers[i].Name, err)
			}
			for _, figure := range figures {
				table.Add(c.title+": "+figure.Name, brokers[i].Name, figure.Value)
			}
		}
	}
	return nil
}
