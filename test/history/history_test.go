// Package history runs the simulation's workloads and checkers in real time:
// against the weir binary while it is killed, against a cluster of three while
// its nodes are killed, paused and cut off, and against Apache Kafka, which
// shows that the checkers raise no false alarm.
package history

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/workload"
	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/weirproc"
)

var (
	rounds    = flag.Int("rounds", 4, "crashes in each run")
	reference = flag.Bool("reference", false, "also run against Apache Kafka")
)

// pause is long enough for other nodes to take over.
const pause = 4 * time.Second

// pace is how long actors rest, and how much progress comes between two faults.
type pace struct {
	rest           time.Duration
	writesPerRound int
}

// A cluster's transactions take longer, and its workers must not fall minutes behind their feeder on a busy machine.
var brisk, gentle = pace{20 * time.Millisecond, 150}, pace{80 * time.Millisecond, 60}

func (p pace) workloads(lock time.Duration) map[string]workload.Workload {
	load := func() workload.Load {
		// The timeout is long so that a slow machine cannot make a request overtake another.
		return workload.Load{Prefix: fmt.Sprintf("history-%x-", rand.Uint64()), Pause: p.rest, RequestTimeout: time.Minute}
	}
	classic := client.Properties{"session.timeout.ms": "6000", "heartbeat.interval.ms": "200"}
	return map[string]workload.Workload{
		"log":                      &workload.Log{Load: load()},
		"pipeline, first protocol": &workload.Pipeline{Load: load(), Generation: 1, Consumer: classic},
		"pipeline":                 &workload.Pipeline{Load: load(), Generation: 2, Consumer: classic},
		"queue":                    &workload.Queue{Load: load(), Lock: lock, DeadLetters: true},
	}
}

// play calls disturb count times, each after the workload has made some progress.
func (p pace) play(t *testing.T, w workload.Workload, address string, count int, disturb func(*workload.Run)) {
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
	for range count {
		goal, deadline := run.Acknowledged()+p.writesPerRound, time.Now().Add(2*time.Minute)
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
	for name, w := range brisk.workloads(time.Second) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := weirproc.Start(t, "--set", "group.share.min.record.lock.duration.ms=1000")
			brisk.play(t, w, server.Addr(), *rounds, func(*workload.Run) { server.Restart() })
		})
	}
}

// Each fault stands while a round of writes is acknowledged. Leaders soon return, so every node leads something.
func TestClusterUnderFaults(t *testing.T) {
	for name, w := range gentle.workloads(time.Second) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := weirproc.StartCluster(t, 3, "--set", "group.share.min.record.lock.duration.ms=1000", "--set", "leader.imbalance.check.interval.seconds=1")
			round, repair := 0, func() {}
			gentle.play(t, w, cluster.Addr(), *rounds, func(*workload.Run) {
				repair()
				if round++; round < *rounds { // the last leaves the cluster sound
					repair = harm(t, cluster, round, 1+rand.IntN(3))
				}
			})
		})
	}
}

// harm takes the kinds of fault in turn, so that a short run has the first three.
func harm(t *testing.T, cluster *weirproc.Cluster, round, id int) (repair func()) {
	log := func(what string) { t.Logf("%s: %s", time.Now().Format(time.StampMilli), what) }
	node, next := cluster.Node(id), id%3+1
	switch round % 6 {
	case 1:
		log(fmt.Sprint("kill -9 of node ", id))
		node.Kill()
		return node.Restart
	case 2:
		log(fmt.Sprint("node ", id, " is cut off from the others, and not from clients"))
		cluster.Isolate(id)
		return cluster.Heal
	case 3:
		log(fmt.Sprint("SIGSTOP of node ", id))
		node.Pause()
		time.Sleep(pause) // and not for a round, as a client of the node waits for it
		node.Resume()
		return func() {}
	case 4:
		log(fmt.Sprint("nodes ", id, " and ", next, " are cut off from each other"))
		cluster.Cut(id, next)
		time.Sleep(pause) // and not for a round, as a coordinator on one cannot reach a leader on the other
		return cluster.Heal
	case 5:
		log("kill -9 of every node")
		cluster.Restart(1, 2, 3)
		return func() {}
	}
	log(fmt.Sprint("SIGTERM of node ", id))
	node.Stop()
	return node.Restart
}

func TestKafkaUnderClientCrashes(t *testing.T) {
	if !*reference {
		t.Skip("run with -reference")
	}
	address := kafka.New(t).Addr()
	for name, w := range brisk.workloads(15 * time.Second) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			brisk.play(t, w, address, *rounds, func(run *workload.Run) {
				name := run.Names[rand.IntN(len(run.Names))]
				run.Crash(name)
				run.Revive(name)
			})
		})
	}
}
