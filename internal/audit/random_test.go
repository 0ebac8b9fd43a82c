package audit_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/partition"
)

var (
	seeds     = flag.Uint64("seeds", 48, "random runs to score the audit on")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first")
	trace     = flag.Bool("events", false, "print every event of the random runs")
)

// condition is what a run makes hard for the audit.
type condition struct {
	name string
	// sharedID gives every client one id, in place of one for each group.
	sharedID bool
	// kills end a broker now and then; stalls freeze one, or cut its links, for a few seconds.
	kills, stalls bool
	// racks has the readers read from followers.
	racks bool
	// proxied has the clients pass a proxy, whose audit is scored. It may be restarted, and some readers may bypass it.
	proxied, proxyRestarts, bypasses bool
}

var conditions = []condition{
	{name: "a client id for each group"},
	{name: "one client id for all", sharedID: true},
	{name: "brokers killed", kills: true},
	{name: "brokers killed, one id", sharedID: true, kills: true},
	{name: "links cut and nodes frozen", stalls: true},
	{name: "everything", sharedID: true, kills: true, stalls: true},
}

func TestRandomRunsAgainstTheTruth(t *testing.T) { scoreRandomRuns(t, 1, conditions) }

func TestRandomRunsOnThreeNodesAgainstTheTruth(t *testing.T) { scoreRandomRuns(t, 3, conditions) }

func TestRandomRunsOnFollowersAgainstTheTruth(t *testing.T) {
	inRacks := slices.Clone(conditions)
	for i := range inRacks {
		inRacks[i].racks = true
	}
	scoreRandomRuns(t, 3, inRacks)
}

// In this run a group reads from a leader that has been replaced, and goes on at its successor.
func TestADeposedLeadersReaderIsNotBlamed(t *testing.T) {
	scoreRun(t, 3, 100053, conditions[4], new(score))
}

// In this run a new leader gets the commits of a member whose assignment it has not heard of.
func TestAnUnknownMembersCommitIsNoSkip(t *testing.T) {
	scoreRun(t, 3, 200171, conditions[5], new(score))
}

// In this run an owner resets to where it stands and loses its connection, just as a namesake starts further on.
func TestANamesakesStartIsNoCertainReset(t *testing.T) {
	scoreRun(t, 1, 500123, conditions[5], new(score))
}

// In this run an owner seeks out of range and resets, before its last commit has reached the leader.
func TestACommitOnItsWayIsNoCertainSkip(t *testing.T) {
	scoreRun(t, 3, 500335, conditions[3], new(score))
}

// In this run an owner's last commit reaches the leader after it has hung up, and a namesake has begun where it stood.
func TestALateCommitMakesNoCertainOwnerOfANamesake(t *testing.T) {
	scoreRun(t, 3, 500598, conditions[3], new(score))
}

// In this run a fetch from before a crash of the broker arrives after its owner has asked for its commit again.
func TestWhatWasServedJustBeforeACrashIsNoSkip(t *testing.T) {
	scoreRun(t, 1, 700588, conditions[2], new(score))
}

// In this run the broker crashes while a member gives a partition up, and the member then commits what it was last served.
func TestACommitOfWhatWasServedJustBeforeACrashIsNoSkip(t *testing.T) {
	scoreRun(t, 1, 800255, conditions[5], new(score))
}

func scoreRandomRuns(t *testing.T, nodes int, conditions []condition) {
	count := *seeds
	if testing.Short() {
		count = 12 / uint64(nodes)
	}
	totals := make([]score, len(conditions))
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		which := seed / 2 % uint64(len(conditions)) // the lowest bit chooses the protocol
		t.Run(fmt.Sprint(seed), func(t *testing.T) { scoreRun(t, nodes, seed, conditions[which], &totals[which]) })
	}
	for i, total := range totals {
		t.Logf("%s: %+v", conditions[i].name, total)
	}
	if !t.Failed() && count >= 48 && (totals[0].lost.all == 0 || totals[0].repeated.all == 0 || totals[1].certain == 0) {
		t.Error("the runs gave the audit nothing to find")
	}
	if conditions[0].racks && totals[0].servedByFollowers == 0 && count >= 48 {
		t.Error("no follower served a record")
	}
}

func scoreRun(t *testing.T, nodes int, seed uint64, given condition, total *score) {
	tr := newTruth()
	if nodes > 1 {
		tr.relayTime = 100 * time.Millisecond
	}
	observer := func(at time.Time, e event.Event) {
		tr.observe(at, e)
		if served, isServed := e.(event.Served); isServed && served.IsAtFollower() {
			total.servedByFollowers++
		}
		if *trace && e.Kind() != "request" {
			t.Logf("%s %s %+v", at.Format("04:05.000"), e.Kind(), e)
		}
	}
	options := node.Options{Observer: observer}
	if given.racks {
		options.Racks = map[int32]string{1: "a", 2: "b", 3: []string{"b", "c"}[seed/12%2]}
		options.Settings = map[string]string{config.ReplicaSelector.Name(): config.RackAwareSelector}
	}
	playOn(t, nodes, seed, options, func(s *stage) {
		tr.ends = s.ends
		run := &randomRun{stage: s, condition: given, random: rand.New(rand.NewPCG(seed, 1)), faults: s.node.Faults, groupOf: tr.groupOf}
		if given.proxied {
			s.putProxyInFront()
			tr.readableEnds = s.readableEnds
		}
		if given.proxied && !given.kills {
			run.faults = s.proxy.Faults
		}
		run.play()
		tr.kills = run.killedAt
		report := s.report()
		if *trace {
			for _, f := range report.Findings {
				t.Logf("%s finding %s in P%d Group:%s ", f.At.Format("04:05.000"), summarize(f), f.Partition, f.Group)
			}
			for _, spot := range report.BlindSpots {
				t.Logf("blind spot: %s", spot.Explanation)
			}
		}
		falseAlarms, misses := tr.judge(report, total)
		if len(falseAlarms) > 0 {
			t.Errorf("%s: false alarms: %q", given.name, falseAlarms)
		}
		// A namesake can stand in for an owner, and a cluster in trouble can lose the news of a first join.
		// On seeds that the audit was not tuned on, misses are a figure.
		if given.sharedID || given.bypasses || (nodes > 1 || given.proxied) && (given.kills || given.stalls) || *firstSeed > 0 {
			if len(misses) > 0 {
				t.Logf("%s: misses: %q", given.name, misses)
			}
		} else if len(misses) > 0 {
			t.Errorf("%s: misses: %q", given.name, misses)
		}
		if given.proxied && !given.sharedID && !given.kills && !given.stalls && !given.proxyRestarts && !given.bypasses {
			tr.compare(s, report, s.brokersReport(), total)
		}
		if given == conditions[0] && len(report.BlindSpots) > 0 {
			t.Logf("blind with nothing in the way: %s", report.BlindSpots[0].Explanation)
		}
	})
}

func (s *stage) ends(topic string) map[event.Partition]int64 {
	return s.endsBy(topic, func(p *partition.Partition) int64 { return p.Bounds().End })
}

func (s *stage) readableEnds(topic string) map[event.Partition]int64 {
	return s.endsBy(topic, func(p *partition.Partition) int64 { return p.Bounds().HighWatermark })
}

func (s *stage) endsBy(topic string, endOf func(*partition.Partition) int64) map[event.Partition]int64 {
	ends, acknowledged := map[event.Partition]int64{}, map[event.Partition]int64{}
	for _, n := range s.nodes {
		if n.Broker == nil {
			continue
		}
		for i, p := range n.Broker.Replicas(topic) {
			if ends[p.Name()] = max(ends[p.Name()], endOf(p)); n.Broker.Partitions(topic)[i] != nil {
				acknowledged[p.Name()] = max(acknowledged[p.Name()], endOf(p))
			}
		}
	}
	maps.Copy(ends, acknowledged) // a follower can hold a record before its leader has acknowledged it
	return ends
}

// randomRun has two groups and some plain readers come, go, die and seek on one topic.
type randomRun struct {
	*stage
	condition
	random     *rand.Rand
	faults     *fault.Rules
	groupOf    map[string]string // by actor
	partitions int
	readers    []*reader
	started    int
	killedAt   []time.Time
	settings   map[string][]string
}

func (r *randomRun) play() {
	r.partitions, r.settings = 1, map[string][]string{}
	for _, group := range []string{"g", "h", ""} {
		r.settings[group] = []string{pick(r, earliest, "auto.offset.reset=latest", "auto.offset.reset=latest"), pick(r, "max.partition.fetch.bytes=100", "max.poll.records=500")}
		if group != "" {
			r.settings[group] = append(r.settings[group], fmt.Sprint("max.poll.interval.ms=", pollInterval.Milliseconds()))
		}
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
	r.faults.Clear()
	r.add("g")
	r.add("h")
	r.wait(5 * sessionTimeout)
}

func pick[T any](r *randomRun, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *randomRun) somePartition() event.Partition {
	return event.Partition{Topic: orders.Topic, Index: int32(r.random.IntN(r.partitions))}
}

func (r *randomRun) add(group string) {
	r.started++
	settings := slices.Clone(r.settings[group])
	if r.racks {
		// A reader goes back to the leader whenever its metadata is that old.
		settings = append(settings, "client.rack="+pick(r, "a", "b", "b", "c"), pick(r, "metadata.max.age.ms=3000", "metadata.max.age.ms=300000"))
	}
	name := fmt.Sprint("reader-", r.started)
	r.groupOf[name] = group
	join := r.join
	if r.bypasses && r.random.IntN(4) == 0 {
		join = r.joinDirectly
	}
	r.readers = append(r.readers, join(name, group, settings...))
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
		_, err := r.faults.Add(fault.Rule{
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
	case n < 92 && r.kills:
		r.killedAt = append(r.killedAt, r.task.Now())
		r.ok(r.nodes[r.started%len(r.nodes)].Start(r.task))
	case r.proxyRestarts:
		if r.random.IntN(2) == 0 {
			r.ok(r.proxy.Stop(r.task))
		} else {
			r.killedAt = append(r.killedAt, r.task.Now())
		}
		r.ok(r.proxy.Start(r.task))
	case r.stalls:
		r.stall(pick(r, time.Second, 3*time.Second, 8*time.Second))
		r.wait(2 * time.Second) // for leaders, as the next step may be an administrator's
	}
}

// stall freezes a node, or cuts one or both of its links, while the readers go on.
func (r *randomRun) stall(length time.Duration) {
	victim := pick(r, r.nodes...)
	others := slices.DeleteFunc(slices.Clone(r.nodes), func(n *node.Node) bool { return n == victim })
	if len(others) == 0 || r.random.IntN(2) == 0 {
		victim.Process.Pause()
		defer victim.Process.Resume()
	} else {
		defer victim.World.Separate(node.Machines(victim), node.Machines(others[r.random.IntN(2):]...))()
	}
	r.wait(length / 2)
	if len(r.readers) > 0 && r.random.IntN(2) == 0 {
		r.disturb(client.Offset{Partition: orders})
	}
	r.add(pick(r, "g", "h"))
	r.wait(length / 2)
}

func (r *randomRun) disturb(somewhere client.Offset) {
	i := r.random.IntN(len(r.readers))
	victim := r.readers[i]
	switch r.random.IntN(9) {
	case 6: // frozen past its session
		victim.process.Pause()
		r.task.Scope().Go("thaw", func(t *sched.Task) {
			_ = t.Sleep(2 * sessionTimeout)
			victim.process.Resume()
		})
		return
	case 7: // stuck in a handler
		victim.next = func(t *sched.Task) { _ = t.Sleep(2 * pollInterval) }
		return
	case 8: // back to its commit, to retry
		victim.next = func(*sched.Task) { victim.Rewind() }
		return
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
