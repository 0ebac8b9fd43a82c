// Package runner plays a scenario: on the real broker in a simulated world, or on
// any Kafka in real time.
package runner

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

// Options vary a simulated run.
type Options struct {
	// Seed orders what happens at one instant, and makes the clients' random choices.
	Seed uint64
	// Observer also gets every event of the broker, the clients and package diary,
	// until the scenario ends.
	Observer event.Observer
	// Inspect runs at the end, with the broker serving and free of faults, and the
	// actors frozen with their connections open.
	Inspect func(*sched.Task, *node.Node)
	// Exchanges gives the trace's events their requests and responses. The run is the same.
	Exchanges bool
	// Budget, if set, ends a run that takes too much.
	Budget *Budget
}

// Run simulates a scenario. Neither network nor disk takes any time, so each event
// falls at the time that the scenario and Kafka's timers give it.
func Run(s *scenario.Scenario, options Options) (*trace.Trace, error) {
	entries, err := Record(s, options)
	if err != nil {
		return nil, err
	}
	return trace.Build(s.Complete(), options.Seed, entries), nil
}

// Record is Run without the making of a trace.
func Record(s *scenario.Scenario, options Options) ([]diary.Entry, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	spent := &meter{budget: options.Budget}
	world := simhost.New(simhost.Options{Seed: options.Seed, Check: spent.check})
	r := newRun(s.Complete(), world.Start("director"), options.Observer)
	spent.world = world
	spent.run = r
	r.tapping = options.Exchanges
	logs := newMirror(r)
	n, err := r.newBroker(world, func(at time.Time, e event.Event) {
		r.observe(at, e)
		logs.notice(e)
	})
	if err != nil {
		return nil, err
	}
	r.node, r.mirror = n, logs
	var outcome error
	err = world.Run(func(t *sched.Task) {
		outcome = r.reviveBroker(t)
		if outcome != nil {
			return
		}
		t.Scope().Go("mirror", logs.follow)
		outcome = r.play(t, n.Env(t))
		if outcome == nil && options.Inspect != nil {
			options.Inspect(t, n)
		}
	})
	err = cmp.Or(err, outcome)
	if err != nil {
		return nil, fmt.Errorf("scenario %s: %w", s.Name, err)
	}
	return r.entries, nil
}

// RunOn plays a scenario on the broker that env reaches, in real time, and leaves
// its topics and groups there. The scenario must not need control of the broker.
func RunOn(t *sched.Task, env client.Env, s *scenario.Scenario) (*trace.Trace, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	r := newRun(s.Complete(), t.Scope().Host(), nil)
	if err := r.play(t, env); err != nil {
		return nil, err
	}
	return trace.Build(r.scenario, 0, r.entries), nil
}

// run is one playing of a scenario.
type run struct {
	scenario *scenario.Scenario
	host     sched.Host
	observer event.Observer
	node     *node.Node // nil on a real broker
	mirror   *mirror    // likewise
	tapping  bool
	cluster  *cluster // nil unless the scenario has one

	env    client.Env
	scope  *sched.Scope
	admin  *client.Admin
	actors map[string]*actor
	// chores are the actions that wait for the broker, so the timeline need not.
	chores, brokerChores *sched.Queue[scenario.Action]
	// partitions belongs to whichever task does the chores.
	partitions map[string]int

	mu      sched.Mutex
	clock   clock
	ended   bool
	entries []diary.Entry
	counts  map[string]int
}

func newRun(s *scenario.Scenario, host sched.Host, observer event.Observer) *run {
	r := &run{
		scenario: s, host: host, observer: observer, actors: map[string]*actor{}, counts: map[string]int{}, partitions: map[string]int{},
		chores: sched.NewQueue[scenario.Action](scenario.MaxActions), brokerChores: sched.NewQueue[scenario.Action](2 * scenario.MaxActions),
	}
	r.mu.Init(host, sched.RankLeaf+1) // events come from under any lock
	return r
}

func (r *run) play(t *sched.Task, env client.Env) error {
	r.env = env
	r.scope = t.Scope().Child()
	r.admin = client.NewAdmin(t.Scope(), env)
	defer r.admin.Close()
	defer r.scope.Cancel()
	if err := r.setUp(t); err != nil {
		return err
	}
	r.begin()
	r.scope.Go("chores", func(t *sched.Task) { r.doChores(t, r.chores, r.administer) })
	r.scope.Go("broker", func(t *sched.Task) { r.doChores(t, r.brokerChores, r.controlBroker) })
	if err := r.direct(t); err != nil {
		return err
	}
	return r.finish(t)
}

func (r *run) note(e event.Event) { r.observe(r.host.Now(), e) }

func (r *run) observe(at time.Time, e event.Event) {
	r.mu.Lock()
	keep, live := !r.ended, !r.ended
	switch e := e.(type) {
	case diary.Logged, diary.Described:
		keep = true
	case diary.Ended:
		r.ended = true
	case client.Polled:
		keep = keep && len(e.Records) > 0
	}
	if keep {
		r.entries = append(r.entries, diary.Entry{At: min(r.clock.elapsed(at), r.scenario.Duration), Event: e})
	}
	r.mu.Unlock()
	if live {
		r.observer.Emit(at, e)
	}
}

// Count implements app.Stage.
func (r *run) Count(key string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[key]++
	return r.counts[key]
}
