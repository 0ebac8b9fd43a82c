//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

// auditLoad is one row: what each broker is given to do, and how many turns it takes.
type auditLoad struct {
	row          string
	nodes, turns int
	start        func(context.Context, load.Broker) (turn func() error, err error)
}

func echoes(records int) func(context.Context, load.Broker) (func() error, error) {
	return func(ctx context.Context, b load.Broker) (func() error, error) { return load.Echo(ctx, b, records) }
}

func broadcasts(ctx context.Context, b load.Broker) (func() error, error) {
	return load.Broadcast(ctx, b, 100)
}

// The audit works for each request and not for each byte, so the loads of one record are its worst cases.
var auditLoads = []auditLoad{
	{"CPU that it adds, 1,000 records a round, %", 1, 200, echoes(1000)},
	{"CPU that it adds, one record a round, %", 1, 3000, echoes(1)},
	{"CPU that it adds, 100 consumers, %", 1, 300, broadcasts},
	{"CPU that it adds, 100 consumers on three nodes, %", 3, 150, broadcasts},
}

var audit = suite{"audit", "The audit", measureAudit, auditTargets()}

func auditTargets() (targets []report.Target) {
	for _, l := range auditLoads {
		targets = append(targets, under(l.row, 3))
	}
	return targets
}

func measureAudit(ctx context.Context, table *report.Table) error {
	for _, l := range auditLoads {
		if !loadPattern.MatchString(l.row) {
			continue
		}
		for _, mode := range [][2]string{{weir, "always"}, {weirUnsynced, "never"}} {
			if l.nodes > 1 && mode[1] == "never" {
				continue // a cluster always syncs
			}
			for round := range *rounds {
				with := round % 2 // which of the two brokers has the audit
				kind := func(i int) subject.Kind {
					return subject.Weir(l.nodes, "--fsync", mode[1], "--set", fmt.Sprint("weir.audit.enable=", i == with))
				}
				err := subject.With(ctx, []subject.Kind{kind(0), kind(1)}, func(brokers []*subject.Broker) error {
					used, err := l.playInTurn(ctx, brokers)
					if err != nil {
						return err
					}
					table.Add(l.row, mode[0], 100*(used[with].Seconds()/used[1-with].Seconds()-1))
					return nil
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// playInTurn returns the CPU time that each broker used once its consumers had joined.
func (l auditLoad) playInTurn(ctx context.Context, brokers []*subject.Broker) (used []time.Duration, err error) {
	const joiningTurns = 20
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	used = make([]time.Duration, len(brokers))
	plays := make([]func() error, len(brokers))
	for i := 0; i < len(brokers) && err == nil; i++ {
		plays[i], err = l.start(ctx, brokers[i])
	}
	play := func(turns int) {
		for i := 0; i < turns*len(brokers) && err == nil; i++ {
			err = plays[i%len(brokers)]()
		}
	}
	play(joiningTurns)
	for i, broker := range brokers {
		used[i] = -broker.CPUTime()
	}
	play(l.turns)
	for i, broker := range brokers {
		used[i] += broker.CPUTime()
	}
	return used, err
}
