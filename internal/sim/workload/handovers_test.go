package workload_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// A client that is told COORDINATOR_LOAD_IN_PROGRESS asks the same node again, and never looks for another.
func TestAnAilingClusterSendsClientsAwayFromACoordinatorThatNeverLoaded(t *testing.T) {
	soak(t, func(random *rand.Rand) trial {
		var onEvent func(event.Event)
		tr := ailing(random, shortBound, func(o *ordeal) error { return o.cutOffNewCoordinator(&onEvent) })
		tr.settings["leader.imbalance.check.interval.seconds"] = "1"
		tr.observer = func(_ *simhost.World, e event.Event) {
			if onEvent != nil {
				onEvent(e)
			}
		}
		return tr
	})
}

// cutOffNewCoordinator moves a group to another node, and cuts that off between the start of its term and its load.
func (o *ordeal) cutOffNewCoordinator(onEvent *func(event.Event)) error {
	group := keyIn(0, "committers")
	shard := shardOf(meta.OffsetsTopic, group)
	former, err := o.cluster.Leader(o.task, shard.Topic, shard.Index)
	if err != nil {
		return err
	}
	order := slices.DeleteFunc(slices.Clone(o.replicas[shard]), func(id int32) bool { return id == former.ID })
	victim := o.member(order[0])
	var isCut sched.Signal
	*onEvent = func(e event.Event) {
		if _, ok := e.(event.LeaderChanged); ok && victim.Broker.Partitions(shard.Topic)[shard.Index] != nil {
			*onEvent = nil
			o.note("node %d is cut off as it begins to lead %v", victim.ID, shard)
			o.atHeal(o.cluster.Isolate(victim))
			isCut.Notify()
		}
	}
	mover := o.task.Scope().Child()
	mover.Go("move", func(t *sched.Task) {
		_ = o.cluster.Place(t, shard.Topic, shard.Index, append(order, former.ID)...) // the cut interrupts it
	})
	err = o.task.Wait(&isCut, o.task.Now().Add(longBound))
	mover.Stop(o.task)
	if err != nil {
		return fmt.Errorf("moving %v to node %d: %w", shard, victim.ID, err)
	}
	o.afflict(victim)
	o.probeFormerCoordinator(victim, group)
	return o.hold(2 * o.bound)
}

// probeFormerCoordinator wants a node to stop saying that it is loading a group. Closing the connection will do.
func (o *ordeal) probeFormerCoordinator(suspect *node.Node, group string) {
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		p.step = "be sent to another node"
		return func() error {
			request := &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
			answer, _ := ask[*kmsg.OffsetFetchResponse](t, suspect, request, rpc.Newest, o.requestTimeout())
			if answer != nil && answer.Groups[0].ErrorCode == kerr.CoordinatorLoadInProgress.Code {
				return kerr.CoordinatorLoadInProgress
			}
			return nil
		}, nil
	}
	o.start(&probe{name: fmt.Sprintf("a client of group %s at node %d", group, suspect.ID), connect: connect, isOwed: func() bool { return true }})
}

// Admin clients send their requests to the controller, at the address that the list of brokers gives.
func TestARemovedNodeIsNotNamedAsTheController(t *testing.T) {
	t.Parallel()
	w := simhost.New(simhost.Jittery(1))
	cluster, err := node.NewCluster(w, 4, node.Options{})
	if err != nil {
		t.Fatal(err)
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(w.Run(func(task *sched.Task) {
		must(cluster.Start(task))
		leaver, witness := cluster.Nodes[0], cluster.Nodes[1]
		router := witness.Broker.Node.Router
		if router.ControllerID() != leaver.ID {
			t.Fatalf("the test needs node %d as the controller, not %d", leaver.ID, router.ControllerID())
		}
		// This leaves time to ask between the removal and the handover.
		w.Slow(node.Machines(leaver), node.Machines(cluster.Nodes...), 50*time.Millisecond)
		must(client.NewAdmin(task.Scope(), witness.Env(task)).Unregister(task, leaver.ID))
		answersBetween := 0
		for deadline := task.Now().Add(longBound); router.ControllerID() == leaver.ID && task.Now().Before(deadline); {
			view, err := ask[*kmsg.MetadataResponse](task, witness, &kmsg.MetadataRequest{}, rpc.Newest, shortBound)
			must(err)
			lists := func(id int32) bool {
				return slices.ContainsFunc(view.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id })
			}
			if !lists(view.ControllerID) {
				t.Fatalf("the controller is node %d, and the brokers are %v", view.ControllerID, view.Brokers)
			}
			if !lists(leaver.ID) && router.ControllerID() == leaver.ID {
				answersBetween++
			}
		}
		if answersBetween == 0 {
			t.Error("no answer came while the removed node led the metadata")
		}
		must(cluster.Stop(task))
	}))
}
