package group

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

var seeds = flag.Int("seeds", 60, "how many seeds the replay test runs")

// TestReplayReproducesLiveState runs the workload on a real shard and log. Now and
// then it loads a new machine from the log, compacted or not, which must match the
// live one. No partition ever has two holders, and in the end every group settles.
func TestReplayReproducesLiveState(t *testing.T) {
	seen := map[string]int{}
	count := *seeds
	if testing.Short() {
		count = 8
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			world := simhost.New(simhost.Options{Seed: seed})
			err := world.Run(func(task *sched.Task) {
				trial := newTrial(t, task, workload{world.Stream("workload")}, seen)
				for range 400 {
					trial.act()
				}
				trial.settle()
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
	for _, kind := range []string{"compacted", "commit-decided", "offset-removed", "group-removed", "group-converted", "member-left"} {
		if seen[kind] == 0 {
			t.Errorf("the workload never led to %s", kind)
		}
	}
}

type trial struct {
	*testing.T
	workload
	task     *sched.Task
	env      coord.Env
	metadata *meta.State
	image    *meta.Image
	log      *partition.Partition
	shard    *coord.Shard[*Machine]
}

func newTrial(t *testing.T, task *sched.Task, w workload, seen map[string]int) *trial {
	t.Helper()
	settings, _, err := config.Load([]config.Assignment{
		{Name: "offsets.retention.minutes", Value: "1"},
		{Name: "offsets.retention.check.interval.ms", Value: "20000"},
		{Name: "group.initial.rebalance.delay.ms", Value: pick(w, "0", "0", "3000")},
		{Name: "group.consumer.assignment.interval.ms", Value: pick(w, "0", "0", "1000")},
		{Name: "group.consumer.migration.policy", Value: pick(w, "bidirectional", "bidirectional", "upgrade")},
	})
	r := &trial{T: t, workload: w, task: task, metadata: meta.NewState(settings)}
	r.must(err)
	r.env = coord.Env{Scope: task.Scope(), Logger: slog.New(slog.DiscardHandler), Observer: func(_ time.Time, e event.Event) { seen[e.Kind()]++ }}
	layout := partition.InternalConfig(false)
	layout.SegmentBytes, layout.MinDirtyPermille, layout.DeleteRetentionMillis = 2000, 0, 10000
	store := seglog.NewStore(task.Scope().Host(), memfs.New(), r.env.Logger, 100)
	r.log = partition.New(partition.Env{Scope: task.Scope(), Store: store, Observer: r.env.Observer}, partition.Spec{Dir: "offsets"}, layout)
	for _, name := range workloadTopics {
		r.changeTopic(name)
	}
	r.load()
	return r
}

func (r *trial) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *trial) load() {
	r.shard = coord.NewShard(r.env, r.log, func() *Machine { return NewMachine(func() *meta.Image { return r.image }, nil) })
	r.must(r.shard.Load(r.task))
}

func (r *trial) do(operation func(*Machine, *coord.Op)) { r.must(r.shard.Do(r.task, operation)) }

// changeTopic creates, grows or deletes a topic.
func (r *trial) changeTopic(name string) {
	draft := r.metadata.Draft()
	switch topic := draft.Topic(name); {
	case topic == nil:
		_, err := draft.CreateTopic(name, meta.NewID(r.task.Scope().Host()), 2+r.Int32N(4), config.Overrides{})
		r.must(err)
	case r.IntN(2) == 0:
		r.must(draft.GrowTopic(name, topic.Partitions+1))
	default:
		r.must(draft.DeleteTopic(name))
	}
	for _, change := range draft.Records() {
		r.must(r.metadata.Replay(change))
	}
	r.image = r.metadata.Image()
}

func (r *trial) act() {
	producerID := r.Int64N(2)
	switch draw := r.IntN(100); {
	case draw < 2:
		r.changeTopic(pick(r.workload, workloadTopics...))
	case draw < 3:
		r.do(func(m *Machine, op *coord.Op) { m.TopicsDeleted(op, workloadTopics) })
	case draw < 8:
		r.must(r.task.Sleep(pick(r.workload, time.Second, 5*time.Second, 20*time.Second, 50*time.Second)))
	case draw < 14:
		guard, _ := r.log.Guard(r.task.Now(), batch.Producer{ID: producerID, BaseSequence: -1, Transactional: true}, false)
		r.do(func(m *Machine, op *coord.Op) {
			if op.InTransaction(producerID, 0, guard) == nil {
				r.commitInTransaction(m, op, producerID)
			}
		})
	case draw < 20:
		pending, err := r.shard.StartMarker(r.task.Now(), batch.Marker{ProducerID: producerID, Commit: r.IntN(3) > 0}, partition.Guard{})
		r.must(err)
		r.must(pending.Wait(r.task))
	case draw < 23:
		r.reload()
	default:
		r.do(r.request)
	}
	var clash error
	r.do(func(m *Machine, _ *coord.Op) { clash = findDoubleHolder(m) })
	r.must(clash)
}

func (r *trial) reload() {
	// Every timer is a whole number of seconds, so none is due at the new instant.
	r.must(r.task.Sleep(time.Millisecond))
	// A classic rebalance is not stored, so such a group goes back to an earlier state.
	rebalancing := map[string]bool{}
	var live, replayed map[string]string
	r.do(func(m *Machine, _ *coord.Op) {
		for _, g := range m.groups.Values() {
			rebalancing[g.groupID()] = g.summary().state == statePreparing || g.summary().state == stateCompleting
		}
		live = durableState(m, rebalancing)
		r.shard.Unload()
	})
	if r.IntN(2) == 0 {
		_, err := r.log.Compact(r.task, 1<<20)
		r.must(err)
	}
	r.load()
	r.do(func(m *Machine, _ *coord.Op) { replayed = durableState(m, rebalancing) })
	if diff := cmp.Diff(live, replayed); diff != "" {
		r.Fatalf("the log gives another state (-live +replayed):\n%s", diff)
	}
}

func durableState(m *Machine, leaveOut map[string]bool) map[string]string {
	state := map[string]string{}
	note := func(key string, values ...any) {
		text, _ := json.Marshal(values)
		state[key] = string(text)
	}
	for _, slot := range slices.Concat(m.offsets.slots.Items(), m.offsets.byTopic.Items()) {
		note(fmt.Sprint(slot.offsetKey), slot.committed, fmt.Sprint(slot.pending))
	}
	for _, each := range m.groups.Values() {
		switch g := each.(type) {
		case *classicGroup:
			// A group that never had a member is there for its offsets alone.
			if leaveOut[g.id] || g.protocolType == "" {
				continue
			}
			note(g.id, g.summary().state, g.stateSince.UnixMilli(), g.protocolType, g.protocol, g.generation, g.leader, g.topics, len(g.instances))
			for _, member := range g.members.Values() {
				note(g.id+"/"+member.id, g.who(member), member.sessionTimeoutMillis, member.rebalanceTimeoutMillis, member.metadata(g.protocol), member.assignment)
			}
		case *consumerGroup:
			note(g.id, g.state(), g.epoch, g.targetEpoch, g.matches.Keys(), g.matches.Values(), g.topics.Keys(), g.topics.Values(),
				g.regexUsers, g.assignorVotes, g.support, g.classicMembers, len(g.instances), fmt.Sprint(g.holders))
			for _, member := range g.members.Values() {
				note(g.id+"/"+member.id, member.details, member.target, fmt.Sprint(member.progress))
			}
		case *shareGroup:
			note(g.id, g.epoch, g.targetEpoch)
			for _, member := range g.members.Values() {
				note(g.id+"/"+member.id, member.details, member.epoch, member.previousEpoch, member.target, member.assigned)
			}
		}
	}
	return state
}

func findDoubleHolder(m *Machine) error {
	for _, each := range m.groups.Values() {
		g, ok := each.(*consumerGroup)
		if !ok {
			continue
		}
		var held []assignor.Partition
		for _, member := range g.members.Values() {
			held = slices.Concat(held, member.assigned, member.revoking)
		}
		if count := len(held); count != len(assignor.NewSet(held)) {
			return fmt.Errorf("a partition of group %s has two holders", g.id)
		}
	}
	return nil
}

// settle has every member behave, until each group is stable with all partitions given out.
func (r *trial) settle() {
	for range 12 {
		r.must(r.task.Sleep(2 * time.Second))
		for _, id := range workloadGroups {
			var members []claim
			r.do(func(m *Machine, _ *coord.Op) { members = claimsIn(m, id) })
			for _, member := range members {
				r.do(func(m *Machine, op *coord.Op) {
					claims := claimsIn(m, id)
					if i := slices.IndexFunc(claims, func(c claim) bool { return c.member == member.member }); i >= 0 {
						r.behave(m, op, claims[i])
					}
				})
			}
		}
	}
	r.do(func(m *Machine, _ *coord.Op) {
		for _, each := range m.groups.Values() {
			if state := each.summary().state; state != stateStable && state != stateEmpty {
				r.Errorf("group %s is still %s", each.groupID(), state)
			}
			if g, ok := each.(*consumerGroup); ok && len(g.holders) != g.partitionCount(r.image) {
				r.Errorf("group %s holds %d of its %d partitions", g.id, len(g.holders), g.partitionCount(r.image))
			}
		}
	})
}
