package workload_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	// shortBound is for faults that a node notices within a failure timeout or two.
	shortBound = 5 * time.Second
	// longBound is for a disk that is slow or hangs, and for recovering once the faults have ended.
	longBound = 20 * time.Second

	lookInterval = 250 * time.Millisecond
)

// An ordeal is faults that last, and the check that the cluster makes progress meanwhile.
//
// Probes are clients that each repeat one operation. The ordeal knows which faults it has caused, and on
// which nodes each partition was placed, so it can tell which probes have a healthy, connected majority
// behind them. Each of those must finish every operation within the bound, counted from when the
// operation began or the faults last changed, whichever is later. Its retries count as part of it.
//
// All of it runs on the world's one thread, so it needs no lock.
type ordeal struct {
	*nemesis
	bound   time.Duration
	hasACLs bool

	health check.Health
	// frozen has the nodes that certainly store nothing new, and silent those that cannot even close a connection.
	frozen, silent []int32
	changedAt      time.Time
	cures          []func()
	// scratch has the topics that are deleted in the end, as they are large or have too few replicas.
	scratch []string
	// aftermath has conditions that must come true once the faults have ended. Each says what is still missing.
	aftermath []func() string

	// clients is the process of the probes, which no fault touches.
	clients  *simhost.Process
	env      client.Env
	admin    *client.Admin
	probes   []*probe
	replicas map[client.Partition][]int32
	// archiveOpensAt holds the archive's reader back.
	archiveOpensAt time.Time

	anomalies []check.Anomaly
}

// A probe repeats an operation until the ordeal ends.
type probe struct {
	name string
	// connect makes clients in t's scope, and returns the operation. After an error it is called again.
	connect func(t *sched.Task, p *probe) (operation func() error, err error)
	// isOwed reports whether the faults in force allow the operation.
	isOwed func() bool

	// doneAt is when the last operation finished, and beginsAt when the next did or will begin.
	doneAt, beginsAt time.Time
	// step and lastErr explain a stall.
	step    string
	lastErr error
}

// undergo starts the probes, plays a story, ends its faults, and sees every probe recover.
func (n *nemesis) undergo(bound time.Duration, hasACLs bool, story func(*ordeal) error) ([]check.Anomaly, error) {
	process, env := n.node.Spawn("probes")
	defer process.Kill()
	o := &ordeal{nemesis: n, bound: bound, hasACLs: hasACLs, clients: process, env: env, admin: n.newAdmin()}
	defer o.admin.Close()
	for _, member := range n.cluster.Nodes {
		o.health.Nodes = append(o.health.Nodes, member.ID)
	}
	for _, step := range []func(*ordeal) error{(*ordeal).startProbes, story, (*ordeal).heal, (*ordeal).clearUp} {
		if err := step(o); err != nil {
			return o.anomalies, err
		}
	}
	return o.anomalies, nil
}

func (o *ordeal) report(kind check.Kind, format string, args ...any) {
	const most = 20 // a probe may meet the same thing again and again
	if len(o.anomalies) == most {
		return
	}
	at := o.node.World.Elapsed().Round(time.Millisecond)
	o.anomalies = append(o.anomalies, check.Anomaly{Kind: kind, Detail: fmt.Sprintf("at %v, %s", at, fmt.Sprintf(format, args...))})
}

func (o *ordeal) start(p *probe) {
	const operationsPerClient = 5 // on average, so that some clients are new while a fault lasts
	o.probes = append(o.probes, p)
	p.beginsAt = o.task.Now()
	o.clients.Go(p.name, func(t *sched.Task) {
		for ok := true; ok; ok = t.Sleep(100*time.Millisecond) == nil {
			life := t.Scope().Child()
			life.Go("life", func(t *sched.Task) {
				defer life.Cancel()
				operation, err := p.connect(t, p)
				for again := true; again && err == nil; again = o.random.IntN(operationsPerClient) > 0 {
					err = operation()
					if err == nil {
						p.doneAt = t.Now()
						p.beginsAt = t.Now().Add(o.upTo(o.bound / 2))
						err = t.Sleep(p.beginsAt.Sub(t.Now()))
					}
				}
				if err != nil {
					p.lastErr = err
				}
			})
			life.Join(t)
		}
	})
}

// settleIn waits for every probe to have worked once, which makes the internal topics, and notes all placements.
func (o *ordeal) settleIn() error {
	o.changedAt = o.task.Now()
	if err := o.await(func() string {
		if late := slices.IndexFunc(o.probes, func(p *probe) bool { return p.doneAt.IsZero() }); late >= 0 {
			return o.probes[late].describe()
		}
		return ""
	}); err != nil {
		return err
	}
	view, err := o.admin.Describe(o.task)
	if err != nil {
		return err
	}
	o.replicas = map[client.Partition][]int32{}
	for _, topic := range view.Topics {
		for _, p := range topic.Partitions {
			o.replicas[client.Partition{Topic: *topic.Topic, Index: p.Partition}] = p.Replicas
		}
	}
	return nil
}

func (p *probe) describe() string {
	return fmt.Sprintf("%s waits to %s (its last error: %v)", p.name, p.step, p.lastErr)
}

// metadataLog stands for the log on which every node votes.
var metadataLog = client.Partition{Topic: "the metadata"}

// core is nil unless healthy, connected nodes hold a majority of each of some partitions.
func (o *ordeal) core(partitions ...client.Partition) []int32 {
	var replicaSets [][]int32
	for _, p := range partitions {
		replicas := o.replicas[p]
		if p == metadataLog {
			replicas = o.health.Nodes
		} else if len(replicas) == 0 {
			panic(fmt.Sprintf("nothing is known of where %v is", p))
		}
		replicaSets = append(replicaSets, replicas)
	}
	return o.health.Core(replicaSets...)
}

// needs is the isOwed of an operation that takes a majority of each of some partitions.
func (o *ordeal) needs(partitions ...client.Partition) func() bool {
	if o.hasACLs {
		// A node that is out of touch with the metadata may have missed the removal of one, and so serves nobody.
		partitions = append(partitions, metadataLog)
	}
	return func() bool { return o.core(partitions...) != nil }
}

// hold keeps the present faults in force for some time, and reports each probe that stalls.
func (o *ordeal) hold(d time.Duration) error {
	until := o.task.Now().Add(d)
	return o.watch(o.bound, func([]*probe) bool { return o.task.Now().After(until) })
}

// awaitProgress holds the present faults until each probe that is owed an operation has finished one.
func (o *ordeal) awaitProgress(bound time.Duration) error {
	return o.watch(bound, func(owed []*probe) bool {
		return !slices.ContainsFunc(owed, func(p *probe) bool { return !p.doneAt.After(o.changedAt) })
	})
}

func (o *ordeal) watch(bound time.Duration, isOver func(owed []*probe) bool) error {
	o.changedAt = o.task.Now()
	owed := slices.DeleteFunc(slices.Clone(o.probes), func(p *probe) bool { return !p.isOwed() })
	o.note("%d of %d probes must make progress", len(owed), len(o.probes))
	for !isOver(owed) {
		if err := o.task.Sleep(lookInterval); err != nil {
			return err
		}
		due := o.task.Now().Add(-bound)
		owed = slices.DeleteFunc(owed, func(p *probe) bool {
			stalled := o.changedAt.Before(due) && p.beginsAt.Before(due)
			if stalled {
				o.report(check.Stalled, "for over %v, %s", bound, p.describe())
			}
			return stalled
		})
	}
	return nil
}

func (o *ordeal) heal() error {
	o.note("healed")
	o.health.Unwell, o.health.Broken = nil, nil
	o.frozen, o.silent = nil, nil
	for _, cure := range o.cures {
		cure()
	}
	o.cures = nil
	return o.awaitProgress(longBound)
}

func (o *ordeal) atHeal(cure func()) { o.cures = append(o.cures, cure) }

func (o *ordeal) clearUp() error {
	for _, missing := range o.aftermath {
		if err := o.await(missing); err != nil {
			return err
		}
	}
	o.admin.SetRequestTimeout(longBound)
	for _, topic := range o.scratch {
		if err := o.admin.DeleteTopic(o.task, topic); err != nil {
			return err
		}
	}
	return nil
}

// member relies on an ordeal's never changing the cluster's members.
func (o *ordeal) member(id int32) *node.Node { return o.cluster.Nodes[id-1] }

// ask sends one request to one node, from a probe.
func ask[R kmsg.Response](t *sched.Task, member *node.Node, request kmsg.Request, version int16, patience time.Duration) (R, error) {
	conn := member.Connect(t, "probe")
	defer conn.Close()
	response, err := conn.Send(request, version).Wait(t, t.Now().Add(patience))
	answer, _ := response.(R)
	return answer, err
}
