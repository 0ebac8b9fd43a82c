//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

// The audit works for each request and not for each byte, so the second load is its worst case.
const bulkAudit, singleAudit = "CPU that it adds, 1,000 records a round, %", "CPU that it adds, one record a round, %"

var audit = suite{"audit", "The audit", measureAudit, []report.Target{under(bulkAudit, 3), under(singleAudit, 3)}}

func measureAudit(ctx context.Context, table *report.Table) error {
	for _, l := range []struct {
		row             string
		echoes, records int
	}{{bulkAudit, 200, 1000}, {singleAudit, 3000, 1}} {
		for _, mode := range [][2]string{{weir, "always"}, {weirUnsynced, "never"}} {
			for round := range *rounds {
				with := round % 2 // which of the two brokers has the audit
				kind := func(i int) subject.Kind {
					return subject.Weir(1, "--fsync", mode[1], "--set", fmt.Sprint("weir.audit.enable=", i == with))
				}
				err := subject.With(ctx, []subject.Kind{kind(0), kind(1)}, func(brokers []*subject.Broker) error {
					err := echoInTurn(ctx, brokers, l.echoes, l.records)
					table.Add(l.row, mode[0], 100*(brokers[with].CPUTime().Seconds()/brokers[1-with].CPUTime().Seconds()-1))
					return err
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func echoInTurn(ctx context.Context, brokers []*subject.Broker, echoes, records int) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	plays := make([]func() error, len(brokers))
	for i := 0; i < len(brokers) && err == nil; i++ {
		plays[i], err = load.Echo(ctx, brokers[i], records)
	}
	for i := 0; i < echoes*len(brokers) && err == nil; i++ {
		err = plays[i%len(brokers)]()
	}
	return err
}
