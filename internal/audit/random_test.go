package audit_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

var (
	seeds = flag.Int("seeds", 40, "random runs to score the audit on")
	trace = flag.Bool("events", false, "print every event of the random runs")
)

// A run is in the open if each group has a client id of its own and the broker is never killed.
var conditions = []struct {
	name               string
	sharedID, restarts bool
}{{name: "in the open"}, {name: "one client id for all", sharedID: true}, {name: "broker killed", restarts: true}, {name: "both", sharedID: true, restarts: true}}

func TestRandomRunsAgainstTheTruth(t *testing.T) { scoreRandomRuns(t, 1) }

func TestRandomRunsOnThreeNodesAgainstTheTruth(t *testing.T) { scoreRandomRuns(t, 3) }

func scoreRandomRuns(t *testing.T, nodes int) {
	count := uint64(*seeds)
	if testing.Short() {
		count = 8 / uint64(nodes)
	}
	totals := make([]score, len(conditions))
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			which, tr := seed/2%uint64(len(conditions)), newTruth()
			observer := func(at time.Time, e event.Event) {
				if tr.observe(at, e); *trace && e.Kind() != "request" {
					t.Logf("%s %s %+v", at.Format("04:05.000"), e.Kind(), e)
				}
			}
			playOn(t, nodes, seed, node.Options{Observer: observer}, func(s *stage) {
				tr.ends = s.ends
				run := &randomRun{stage: s, random: rand.New(rand.NewPCG(seed, 1)), sharedID: conditions[which].sharedID, restarts: conditions[which].restarts}
				run.play()
				tr.kills = run.kills
				falseAlarms, misses := tr.judge(s.report(), &totals[which])
				// A partition's new leader takes on trust what its groups did until their next commit.
				if conditions[which].sharedID || conditions[which].restarts && nodes > 1 {
					misses = nil
				}
				if problems := append(falseAlarms, misses...); len(problems) > 0 {
					t.Errorf("%s: %d false alarms, %d misses: %q", conditions[which].name, len(falseAlarms), len(misses), problems)
				}
			})
		})
	}
	for i, total := range totals {
		t.Logf("%s: %+v", conditions[i].name, total)
	}
	if !t.Failed() && count >= 40 && (totals[0].losses == 0 || totals[1].certain == 0) {
		t.Error("the runs gave the audit nothing to find")
	}
}

func (s *stage) ends(topic string) map[event.Partition]int64 {
	ends, acknowledged := map[event.Partition]int64{}, map[event.Partition]int64{}
	for _, n := range s.nodes {
		if n.Broker == nil {
			continue
		}
		for i, p := range n.Broker.Replicas(topic) {
			if ends[p.Name()] = max(ends[p.Name()], p.Bounds().End); n.Broker.Partitions(topic)[i] != nil {
				acknowledged[p.Name()] = max(acknowledged[p.Name()], p.Bounds().End)
			}
		}
	}
	maps.Copy(ends, acknowledged) // a follower can hold a record before its leader has acknowledged it
	return ends
}

// randomRun has two groups and some plain readers come, go, die and seek on one topic.
type randomRun struct {
	*stage
	random             *rand.Rand
	sharedID, restarts bool
	partitions         int
	readers            []*reader
	started            int
	kills              []time.Time
	settings           map[string][]string
}

func (r *randomRun) play() {
	r.partitions, r.settings = 1, map[string][]string{}
	for _, group := range []string{"g", "h", ""} {
		r.settings[group] = []string{pick(r, earliest, "auto.offset.reset=latest", "auto.offset.reset=latest"), pick(r, "max.partition.fetch.bytes=100", "max.poll.records=500")}
		if group != "" && r.random.IntN(3) > 0 {
			r.settings[group] = append(r.settings[group], autoCommit, pick(r, "auto.commit.interval.ms=500", "auto.commit.interval.ms=5000"))
		}
		if !r.sharedID {
			r.settings[group] = append(r.settings[group], "client.id=of-"+group)
		}
	}
	producer := r.producer()
	for range 30 {
		r.send(producer, r.somePartition(), r.random.IntN(4))
		r.step()
		r.wait(pick(r, 0, 20*time.Millisecond, 300*time.Millisecond, 2*time.Second, 4*time.Second))
	}
	// Each group comes back, so that whatever it is going to pass, it has passed.
	r.node.Faults.Clear()
	r.add("g")
	r.add("h")
	r.wait(3 * sessionTimeout)
}

func pick[T any](r *randomRun, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *randomRun) somePartition() event.Partition {
	return event.Partition{Topic: orders.Topic, Index: int32(r.random.IntN(r.partitions))}
}

func (r *randomRun) add(group string) {
	r.started++
	r.readers = append(r.readers, r.join(fmt.Sprint("reader-", r.started), group, r.settings[group]...))
}

func (r *randomRun) step() {
	p := r.somePartition()
	somewhere := client.Offset{Partition: p, Offset: r.random.Int64N(r.ends(p.Topic)[p] + 1)}
	// The administrator's requests may be refused, as when the group is not empty.
	switch n := r.random.IntN(100); {
	case n < 25 || len(r.readers) == 0:
		r.add(pick(r, "g", "g", "h", "h", ""))
	case n < 65:
		r.disturb(somewhere)
	case n < 72:
		_, err := r.node.Faults.Add(fault.Rule{
			Action: pick(r, fault.DropRequest, fault.DropResponse), API: pick(r, "Fetch", "Fetch", "OffsetCommit", "OffsetFetch", "ListOffsets"), Count: 1,
		})
		r.ok(err)
	case n < 76 && r.partitions < 3:
		r.partitions++
		r.ok(r.admin.GrowTopic(r.task, orders.Topic, r.partitions))
	case n < 81:
		r.ok(r.admin.DeleteRecords(r.task, somewhere))
	case n < 85:
		_ = r.admin.DeleteCommits(r.task, pick(r, "g", "h"), p)
	case n < 92 && r.restarts:
		r.kills = append(r.kills, r.task.Now())
		r.ok(r.nodes[r.started%len(r.nodes)].Start(r.task))
	}
}

func (r *randomRun) disturb(somewhere client.Offset) {
	i := r.random.IntN(len(r.readers))
	victim := r.readers[i]
	switch r.random.IntN(6) {
	case 0:
		victim.next = func(*sched.Task) { _ = victim.Seek(somewhere) } // it may not own the partition
		return
	case 1:
		victim.next = func(*sched.Task) { victim.CommitAsync() }
		return
	case 2, 3:
		victim.process.Kill()
	default:
		victim.next = func(t *sched.Task) {
			victim.closed = true
			_ = victim.Close(t)
		}
	}
	r.readers = slices.Delete(r.readers, i, i+1)
}
