package workload_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/workload"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many seeds each simulation plays, if not a quick few")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
	spared    = flag.String("spare", "^$", "in a cluster, leave out the harms whose names match this")
	trace     = flag.Bool("events", false, "print every event")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // a run keeps little, and makes much garbage
	m.Run()
}

func harmCount() int {
	if testing.Short() {
		return 3
	}
	return 10
}

func seedCount() uint64 {
	if testing.Short() {
		return cmp.Or(*seeds, 1)
	}
	return cmp.Or(*seeds, 8)
}

// trial is one seed's workload, broker and faults.
type trial struct {
	workload workload.Workload
	harms    []harm
	noFsync  bool
	// ordeal, in a cluster, takes the place of the harms.
	ordeal func(*nemesis) ([]check.Anomaly, error)
	// nodes is 0 for one on its own.
	nodes    int
	settings map[string]string
	// segmentBytes, if it is above 0, is in place of a small size, which no large batch would fit.
	segmentBytes int64
	// diskBytes, if it is above 0, is the capacity of each disk of a cluster, which has blocks of blockBytes.
	diskBytes, blockBytes int64
	memoryBytes           int64
	// observer sees every event.
	observer func(*simhost.World, event.Event)
}

type verdict struct {
	anomalies    []check.Anomaly
	err          error
	story        string
	acknowledged int
	hash         uint64
}

// describe leaves out the records' bytes, which would drown the rest.
func describe(e event.Event) string {
	return byteList.ReplaceAllString(fmt.Sprintf("%+v", e), "")
}

var (
	byteList    = regexp.MustCompile(`(Key|Value|Headers):\[[0-9 ]*\] ?`)
	routineLine = regexp.MustCompile(`(?m)^.*(level=INFO|cutting a torn tail|not serving yet|msg="audit:).*\n`)
)

// brokerOptions makes rolls, checkpoints, compaction and the reopening of files
// happen many times in a run of a few seconds.
func brokerOptions(random *rand.Rand, tr trial) node.Options {
	settings := map[string]string{
		"log.flush.offset.checkpoint.interval.ms": choose(random, "150", "1000", "60000"),
		"log.cleaner.backoff.ms":                  choose(random, "300", "2000"),
		"log.index.interval.bytes":                choose(random, "100", "4096"),
		"weir.max.open.segment.files":             choose(random, "4", "1000"),
		"offsets.topic.num.partitions":            "2",
	}
	maps.Copy(settings, tr.settings)
	return node.Options{
		Settings: settings, NoFsync: tr.noFsync, MemoryBytes: tr.memoryBytes,
		SegmentBytes: cmp.Or(tr.segmentBytes, choose[int64](random, 1500, 8000, 1<<20)),
	}
}

func play(seed uint64, plan func(*rand.Rand) trial) (v verdict) {
	options := simhost.Jittery(seed)
	options.MaxTime = time.Hour
	w := simhost.New(options)
	random := w.Stream("plan")
	tr := plan(random)
	var log strings.Builder
	broker := brokerOptions(random, tr)
	n := &nemesis{random: w.Stream("nemesis"), processes: map[string]*simhost.Process{}, diary: new([]string)}
	broker.Log, broker.Observer = &log, func(at time.Time, e event.Event) {
		if *trace {
			fmt.Printf("%12v %-16s %.300s\n", w.Elapsed(), e.Kind(), describe(e))
		}
		if queue, ok := tr.workload.(*workload.Queue); ok {
			queue.Observe(e)
			if led, ok := e.(event.LeaderChanged); ok {
				queue.ObserveLeader(at, led.Partition)
			}
		}
		if led, ok := e.(event.LeaderChanged); ok && led.Leading {
			n.spells = append(n.spells, check.Spell{Partition: led.Partition, Node: led.Node, Epoch: led.Epoch})
		}
		if tr.observer != nil {
			tr.observer(w, e)
		}
	}
	if *trace {
		broker.Log = io.MultiWriter(&log, os.Stdout)
	}
	conduct := n.conduct
	if tr.nodes == 0 {
		n.node, v.err = node.New(w, broker)
	} else {
		conduct, n.storm = n.conductInCluster, &storm{heldDown: map[*node.Node]bool{}}
		if n.cluster, v.err = node.NewCluster(w, tr.nodes, broker); v.err == nil {
			n.node = n.cluster.Nodes[0]
		}
	}
	if v.err != nil {
		return v
	}
	err := w.Run(func(t *sched.Task) {
		n.task = t
		var err error
		if v.anomalies, err = conduct(tr); err != nil {
			w.Fail(fmt.Errorf("%w: %w", simhost.ErrStalled, err))
		}
	})
	isError := func(line string) bool { return strings.Contains(line, "level=ERROR") && !n.excuses(line) }
	if v.err = err; slices.ContainsFunc(strings.Split(log.String(), "\n"), isError) {
		v.err = errors.Join(v.err, errors.New("the broker logged an error"))
	}
	if n.run != nil {
		v.acknowledged = n.run.Acknowledged()
	}
	v.story, v.hash = fmt.Sprintf("%+v\n%s\n%s", broker.Settings, strings.Join(*n.diary, ", "), routineLine.ReplaceAllString(log.String(), "")), w.Hash()
	return v
}

func (n *nemesis) conduct(tr trial) (anomalies []check.Anomaly, err error) {
	if err := n.restart(); err != nil { // even the first start may lose power
		return nil, err
	}
	if n.run, err = workload.Start(n.task, n.task.Scope(), tr.workload, n.node.Env(n.task), n.spawn); err != nil {
		return nil, err
	}
	if err := n.rage(tr.harms, harmCount()); err != nil {
		return nil, err
	}
	anomalies, err = n.run.Finish(n.task)
	return anomalies, errors.Join(err, n.node.Stop(n.task))
}

// soak plays the seeds, and fails on any anomaly but those allowed.
func soak(t *testing.T, plan func(*rand.Rand) trial, allowed ...check.Kind) {
	t.Helper()
	t.Parallel()
	acknowledged, failures := 0, 0
	count := seedCount()
	if *seeds == 0 && strings.HasPrefix(t.Name(), "TestAnAilingCluster") {
		count = min(count, 2) // there are many of these
	} else if *seeds == 0 && strings.HasPrefix(t.Name(), "TestACluster") {
		count = min(count, 5) // each takes several times as long
	}
	for seed := *firstSeed; seed < *firstSeed+count && failures < 3; seed++ {
		v := play(seed, plan)
		acknowledged += v.acknowledged
		anomalies := slices.DeleteFunc(v.anomalies, func(a check.Anomaly) bool { return slices.Contains(allowed, a.Kind) })
		if len(anomalies) > 0 || v.err != nil || v.acknowledged == 0 {
			failures++
			t.Errorf("-run '^%s$' -seeds 1 -seed %d: %d writes, error %v, %d anomalies, first %q\n%s",
				t.Name(), seed, v.acknowledged, v.err, len(anomalies), anomalies[:min(5, len(anomalies))], v.story)
		}
	}
	t.Logf("%d writes were acknowledged", acknowledged)
}

var load = workload.Load{Pause: 100 * time.Millisecond, RequestTimeout: 2 * time.Second}

func logTrial(random *rand.Rand) trial {
	// With NoFsync a kill is the worst that is survived.
	if random.IntN(8) == 0 {
		kill := harm{"kill", func(n *nemesis) error { return n.node.Start(n.task) }}
		return trial{workload: &workload.Log{Load: load}, harms: slices.Concat([]harm{kill, kill}, lostMessages), noFsync: true}
	}
	return trial{workload: &workload.Log{Load: load}, harms: slices.Concat(restarts, restarts, lostMessages, clientCrashes[:1])}
}

func pipelineTrial(random *rand.Rand) trial {
	w := &workload.Pipeline{Load: load, Generation: choose(random, 1, 2, 2), Consumer: choose(random,
		client.Properties{"session.timeout.ms": "6000", "heartbeat.interval.ms": "500"},
		client.Properties{"session.timeout.ms": "6000", "heartbeat.interval.ms": "500", "partition.assignment.strategy": "cooperative-sticky"},
		client.Properties{"group.protocol": "consumer"},
	)}
	tr := trial{workload: w, harms: slices.Concat(restarts, lostMessages, clientCrashes), settings: map[string]string{
		"transaction.state.log.num.partitions":  "2",
		"group.consumer.min.session.timeout.ms": "6000",
		"group.consumer.session.timeout.ms":     "6000",
	}}
	if w.LateRequests = w.Generation == 2 && random.IntN(3) > 0; w.LateRequests {
		tr.harms = slices.Concat(tr.harms, lateRequests, lateRequests[:1])
	}
	return tr
}

func queueTrial(random *rand.Rand) trial {
	w := &workload.Queue{Load: load, Lock: 3 * time.Second, DeadLetters: random.IntN(2) == 0}
	return trial{
		workload: w, harms: slices.Concat(restarts, lostMessages, lateRequests, clientCrashes, clientCrashes),
		settings: map[string]string{"group.share.min.record.lock.duration.ms": "1000", "share.coordinator.state.topic.num.partitions": "2"},
	}
}

func withoutFsync(plan func(*rand.Rand) trial) func(*rand.Rand) trial {
	return func(random *rand.Rand) trial {
		tr := plan(random)
		tr.noFsync, tr.harms = true, slices.Concat(restarts, lostMessages[:1])
		return tr
	}
}

func TestAcknowledgedWritesAndCommitsSurvive(t *testing.T) { soak(t, logTrial) }
func TestAPipelineIsExactlyOnce(t *testing.T)              { soak(t, pipelineTrial) }
func TestAQueueSettlesEveryRecord(t *testing.T)            { soak(t, queueTrial) }

// Without fsync a power loss takes a different tail from each log, and whatever that
// explains is allowed. The broker must still start, hold only what was written, end
// every transaction, and let all clients finish.
var tailsLost = []check.Kind{check.Lost, check.OffsetReused, check.Skipped, check.CommitLost}

func TestALogWithoutFsyncRecovers(t *testing.T) { soak(t, withoutFsync(logTrial), tailsLost...) }

func TestAPipelineWithoutFsyncRecovers(t *testing.T) {
	soak(t, withoutFsync(pipelineTrial), slices.Concat(tailsLost, []check.Kind{check.TornTransaction, check.OutOfStep, workload.UnexpectedError})...)
}

func TestAQueueWithoutFsyncRecovers(t *testing.T) {
	soak(t, withoutFsync(queueTrial), slices.Concat(tailsLost, []check.Kind{check.CameBack, check.Unsettled, workload.UnexpectedError})...)
}
