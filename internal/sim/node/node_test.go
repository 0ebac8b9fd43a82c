package node_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

func TestATopicOutlivesEachWayDown(t *testing.T) {
	err := node.Play(simhost.Jittery(1), node.Options{}, func(task *sched.Task, n *node.Node) {
		if err := client.NewAdmin(task.Scope(), n.Env(task)).CreateTopic(task, "orders", 2, nil); err != nil {
			t.Fatal(err)
		}
		for _, goDown := range []func() error{
			func() error { n.Kill(); return nil },
			func() error { n.PowerOff(); return nil },
			func() error { return n.Stop(task) },
		} {
			conn := n.Connect(task, "test")
			response, err := rpc.Do[*kmsg.MetadataResponse](task, conn, kmsg.NewPtrMetadataRequest())
			if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 2 {
				t.Fatalf("got %+v, %v", response, err)
			}
			if err := goDown(); err != nil || n.Broker != nil {
				t.Fatalf("going down gave %v", err)
			}
			if _, err := rpc.Do[*kmsg.MetadataResponse](task, conn, kmsg.NewPtrMetadataRequest()); !errors.Is(err, rpc.ErrDisconnected) {
				t.Errorf("a request to the dead broker gave %v", err)
			}
			n.Disk.LosePowerAt(1)
			if err := n.Start(task); !errors.Is(err, node.ErrCrashed) {
				t.Errorf("a start without power gave %v", err)
			}
			if err := n.Start(task); err != nil {
				t.Fatal(err)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
