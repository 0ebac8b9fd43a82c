//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/testutil/freeport"
	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

// The columns beside Weir's, which here is the proxy.
const relay, direct = "plain relay", "no proxy"

const (
	proxyCrowd       = 1000
	addedLatencyRow  = "Added to the median, ms"
	proxyMemoryRow   = "Peak resident memory with 1,000 connections, MB"
	cpuOfARoundTitle = "CPU, ms a second"
)

var proxying = suite{"proxy", "The proxy", measureProxy, []report.Target{
	under(addedLatencyRow, 0.2),
	atMost(latency.title+": "+cpuOfARoundTitle, 1.5, relay),
	atMost(kibibyte.title+": broker CPU, s/GB", 1.5, relay),
	atMost(small.title+": broker CPU, s/GB", 1.5, relay),
	atMost(stockKibibyte.title+": broker CPU, s/GB", 1.5, relay),
	under(proxyMemoryRow, 100),
}}

// measureProxy gives each column a broker of its own. CPU is that of what stands in front of it, or the broker's where nothing does.
func measureProxy(ctx context.Context, table *report.Table) error {
	relayAddress, err := freeport.Address()
	if err != nil {
		return err
	}
	behind := subject.Weir(1, "--fsync", "never")
	kinds := []subject.Kind{behind, subject.Weir(1, "--fsync", "never", "--advertise", relayAddress), behind.Named(direct)}
	return subject.With(ctx, kinds, func(brokers []*subject.Broker) error {
		proxy := subject.Proxy(brokers[0].Addresses()[0])
		fronts := []subject.Kind{proxy, subject.Relay(relayAddress, brokers[1].Addresses()[0]).Named(relay)}
		return errors.Join(subject.With(ctx, fronts, func(columns []*subject.Broker) error {
			return compareFronts(ctx, table, append(columns, brokers[2]))
		}), subject.WithOne(ctx, proxy, func(fresh *subject.Broker) error {
			return measureProxyMemory(ctx, table, fresh)
		}))
	})
}

func compareFronts(ctx context.Context, table *report.Table, columns []*subject.Broker) error {
	timed := latency
	timed.load = withCPU(latency.load)
	for _, c := range []comparison{timed, kibibyte, small, stockKibibyte} {
		if !loadPattern.MatchString(c.title) {
			continue
		}
		if err := c.run(ctx, table, columns); err != nil {
			return fmt.Errorf("%s: %w", c.title, err)
		}
	}
	medians := table.Samples[latency.title+": median, ms"]
	for _, column := range []string{weir, relay} {
		for round, median := range medians[column] {
			table.Add(addedLatencyRow, column, median-medians[direct][round])
		}
	}
	return nil
}

// withCPU adds the CPU time of a load that runs at a fixed rate.
func withCPU(inner load.Load) load.Load {
	return func(ctx context.Context, broker load.Broker) (load.Round, error) {
		round, err := inner(ctx, broker)
		return func(settle func() error) ([]load.Figure, error) {
			var began time.Time
			var before time.Duration
			figures, err := round(func() error {
				err := settle()
				began, before = time.Now(), broker.CPUTime()
				return err
			})
			return append(figures, load.Figure{Name: cpuOfARoundTitle, Value: load.Millis(broker.CPUTime()-before) / time.Since(began).Seconds()}), err
		}, err
	}
}

func measureProxyMemory(ctx context.Context, table *report.Table, proxy *subject.Broker) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	if err := load.Connections(ctx, proxy, proxyCrowd); err != nil {
		return err
	}
	megabytes, err := proxy.PeakResidentMB()
	table.Add(proxyMemoryRow, weir, megabytes)
	return err
}
