package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
)

// On a busy machine a Raft group can elect its leader and settle before the task that opened it goes on.
func TestAClusterFormsThoughItsGroupsOutrunTheTaskThatOpensThem(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			options := simhost.Jittery(1)
			options.MaxTime = 10 * time.Minute
			options.HeadStart = func(task string) time.Duration {
				return map[string]time.Duration{"replica": 5 * time.Second}[task]
			}
			withMachinesIn(t, simhost.New(options), size, node.Options{}, func(r *clusterRig) {
				r.ok(r.cluster.Start(r.task))
				if forming, _ := r.node.Broker.Image().Forming(); forming {
					t.Error("the cluster is still forming")
				}
			})
		})
	}
}
