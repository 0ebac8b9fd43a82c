//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os/exec"
	"time"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

const (
	tracedRecords    = 1_000_000
	tracedPartitions = 6
	weirThreeNodes   = "Weir, three nodes"
	// settlePatience is how long a cluster may take after a start to have a leader for every partition.
	settlePatience = time.Minute
)

var tracedSizes = []int{100, 1024}

func traceRow(recordBytes int, when string) string {
	return fmt.Sprintf("`weir trace --key`, a million records of %d B%s, ms", recordBytes, when)
}

const whileRunning, afterRestart = "", ", after kill -9"

var tracing = suite{"trace", "Tracing", measureTrace, traceTargets()}

func traceTargets() (targets []report.Target) {
	for _, recordBytes := range tracedSizes {
		for _, when := range []string{whileRunning, afterRestart} {
			target := under(traceRow(recordBytes, when), 1000)
			targets = append(targets, target, of(weirThreeNodes, target))
		}
	}
	return targets
}

func measureTrace(ctx context.Context, table *report.Table) error {
	for _, recordBytes := range tracedSizes {
		for _, kind := range []subject.Kind{subject.Weir(1), subject.Weir(3).Named(weirThreeNodes)} {
			log.Printf("  %s, records of %d B", kind.Name, recordBytes)
			err := subject.WithOne(ctx, kind, func(b *subject.Broker) error { return fillAndTrace(ctx, table, b, recordBytes) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func fillAndTrace(ctx context.Context, table *report.Table, b *subject.Broker, recordBytes int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	topic, err := load.NewTopic(ctx, b, tracedPartitions)
	if err != nil {
		return err
	}
	if err := load.Orders(ctx, b, topic, tracedRecords, recordBytes); err != nil {
		return err
	}
	for round := range *rounds {
		key := load.OrderKey(round * tracedRecords / *rounds)
		if err := timeTrace(ctx, table, traceRow(recordBytes, whileRunning), b, topic.Name, key); err != nil {
			return err
		}
		if err := restartAll(ctx, b, topic); err != nil {
			return err
		}
		if err := timeTrace(ctx, table, traceRow(recordBytes, afterRestart), b, topic.Name, key); err != nil {
			return err
		}
	}
	return nil
}

// restartAll returns once the topic is in sync again. It reads no record and asks for no trace.
func restartAll(ctx context.Context, b *subject.Broker, topic *load.Topic) (err error) {
	for _, node := range b.Nodes {
		node.Kill()
	}
	if err := b.Start(ctx, b.Nodes...); err != nil {
		return err
	}
	if topic.Client, err = load.Connect(ctx, b.Addresses()); err != nil {
		return err
	}
	settling, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	return errors.Join(topic.AwaitInSync(settling, len(b.Nodes)), topic.CheckRecords(settling, tracedRecords))
}

// timeTrace times the whole command, and fails unless it searched everything and told the record's story.
func timeTrace(ctx context.Context, table *report.Table, row string, b *subject.Broker, topic, key string) error {
	began := time.Now()
	printed, err := exec.CommandContext(ctx, subject.Binary("weir"), "trace", "--url", b.Nodes[0].HTTPAddress, "--topic", topic, "--key", key, "--json").Output()
	table.Add(row, b.Name, load.Millis(time.Since(began)))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("weir trace: %w: %s", err, exit.Stderr)
	}
	type steps []struct{ Kind, At string }
	var trace struct {
		Search  struct{ Searched int }
		Records []struct {
			Steps  steps
			Groups []struct{ Steps steps }
		}
	}
	if err := errors.Join(err, json.Unmarshal(printed, &trace)); err != nil {
		return err
	}
	if trace.Search.Searched == tracedRecords && len(trace.Records) == 1 {
		record := trace.Records[0]
		if record.Steps[0].At != "" && len(record.Groups) == 1 && record.Groups[0].Steps[0].Kind == "served" {
			return nil
		}
	}
	return fmt.Errorf("the trace of %s is not whole: %s", key, printed)
}
