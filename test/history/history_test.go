// Package history runs the simulation's workloads and checkers in real time:
// against the weir binary while it is killed, and against Apache Kafka, which
// shows that the checkers raise no false alarm.
package history

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/workload"
	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/weirproc"
)

var (
	rounds    = flag.Int("rounds", 4, "crashes in each run")
	reference = flag.Bool("reference", false, "also run against Apache Kafka")
)

// writesPerRound is how much progress comes between two crashes.
const writesPerRound = 150

func workloads(lock time.Duration) map[string]workload.Workload {
	load := func() workload.Load {
		// The timeout is long so that a slow machine cannot make a request overtake another.
		return workload.Load{Prefix: fmt.Sprintf("history-%x-", rand.Uint64()), Pause: 20 * time.Millisecond, RequestTimeout: time.Minute}
	}
	classic := client.Properties{"session.timeout.ms": "6000", "heartbeat.interval.ms": "200"}
	return map[string]workload.Workload{
		"log":                      &workload.Log{Load: load()},
		"pipeline, first protocol": &workload.Pipeline{Load: load(), Generation: 1, Consumer: classic},
		"pipeline":                 &workload.Pipeline{Load: load(), Generation: 2, Consumer: classic},
		"queue":                    &workload.Queue{Load: load(), Lock: lock, DeadLetters: true},
	}
}

// play calls disturb each time the workload has made some progress.
func play(t *testing.T, w workload.Workload, address string, disturb func(*workload.Run)) {
	t.Helper()
	machine := host.New()
	root := sched.NewScope(machine)
	defer root.Cancel()
	inTask := func(fn func(*sched.Task) error) {
		t.Helper()
		if err := host.Run(t.Context(), root, fn); err != nil {
			t.Fatal(err)
		}
	}
	env := client.Env{Dialer: machine, Bootstrap: address}
	var run *workload.Run
	inTask(func(task *sched.Task) (err error) {
		run, err = workload.Start(task, root, w, env, func(string) (*sched.Scope, client.Env, func()) {
			scope := root.Child()
			return scope, env, scope.Cancel
		})
		return err
	})
	for range *rounds {
		goal, deadline := run.Acknowledged()+writesPerRound, time.Now().Add(2*time.Minute)
		for run.Acknowledged() < goal {
			if time.Sleep(5 * time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("writing stopped after %d records", run.Acknowledged())
			}
		}
		disturb(run)
	}
	inTask(func(task *sched.Task) error {
		anomalies, err := run.Finish(task)
		for _, anomaly := range anomalies[:min(len(anomalies), 20)] {
			t.Error(anomaly)
		}
		return err
	})
	t.Logf("%d writes were acknowledged", run.Acknowledged())
}

func TestWeirUnderKill(t *testing.T) {
	for name, w := range workloads(time.Second) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := weirproc.Start(t, "--set", "group.share.min.record.lock.duration.ms=1000")
			play(t, w, server.Addr(), func(*workload.Run) { server.Restart() })
		})
	}
}

func TestKafkaUnderClientCrashes(t *testing.T) {
	if !*reference {
		t.Skip("run with -reference")
	}
	address := kafka.New(t).Addr()
	for name, w := range workloads(15 * time.Second) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, w, address, func(run *workload.Run) {
				name := run.Names[rand.IntN(len(run.Names))]
				run.Crash(name)
				run.Revive(name)
			})
		})
	}
}
