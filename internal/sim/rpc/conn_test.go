package rpc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

func play(t *testing.T, test func(*sched.Task, *node.Node, *rpc.Conn)) {
	t.Helper()
	if err := node.Play(simhost.Jittery(1), node.Options{}, func(task *sched.Task, n *node.Node) {
		test(task, n, n.Connect(task, "test"))
	}); err != nil {
		t.Fatal(err)
	}
}

func TestAVersionThatIsNotServedFailsOnlyItsOwnCall(t *testing.T) {
	play(t, func(task *sched.Task, _ *node.Node, conn *rpc.Conn) {
		if _, err := rpc.DoVersion[*kmsg.FetchResponse](task, conn, kmsg.NewPtrFetchRequest(), 0); !errors.Is(err, rpc.ErrNotServed) {
			t.Errorf("Fetch v0 gave %v", err)
		}
		if response, err := rpc.DoVersion[*kmsg.MetadataResponse](task, conn, kmsg.NewPtrMetadataRequest(), 5); err != nil || response.Version != 5 {
			t.Errorf("Metadata v5 gave %+v, %v", response, err)
		}
	})
}

func TestOneLateResponseFailsEveryCallInFlight(t *testing.T) {
	play(t, func(task *sched.Task, n *node.Node, conn *rpc.Conn) {
		if _, err := n.Faults.Add(fault.Rule{Action: fault.DelayResponse, Delay: time.Minute, API: "Metadata"}); err != nil {
			t.Fatal(err)
		}
		late, behind := conn.Send(kmsg.NewPtrMetadataRequest(), rpc.Newest), conn.Send(kmsg.NewPtrListGroupsRequest(), rpc.Newest)
		deadline := task.Now().Add(time.Second)
		_, lateErr := late.Wait(task, deadline)
		_, behindErr := behind.Wait(task, sched.Forever)
		if !errors.Is(lateErr, rpc.ErrDisconnected) || !errors.Is(behindErr, rpc.ErrDisconnected) || !task.Now().Equal(deadline) {
			t.Errorf("got %v and %v, %v after the deadline", lateErr, behindErr, task.Now().Sub(deadline))
		}
	})
}
