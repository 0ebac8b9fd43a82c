package history

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/sim/workload"
	"github.com/weirmq/weir/test/weirproc"
)

var upgradeFrom = flag.String("upgrade-from", "", "the git revision from which TestRollingUpgrade upgrades")

// A round of writes is acknowledged while each node is down, and another once it is back. Leaders
// soon return, so that both versions lead partitions and coordinate groups and transactions.
func TestRollingUpgrade(t *testing.T) {
	if *upgradeFrom == "" {
		t.Skip("run with `make upgrade`")
	}
	release := weirproc.BinaryAt(t, *upgradeFrom)
	for name, w := range gentle.workloads(time.Second) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := weirproc.StartClusterOf(t, release, 3,
				"--set", "group.share.min.record.lock.duration.ms=1000", "--set", "leader.imbalance.check.interval.seconds=1")
			order := []int{1, 2, 3}
			rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			t.Logf("the nodes are upgraded in the order %v", order)

			letLeadersReturn := func() { time.Sleep(pause) }
			var steps []func()
			for _, id := range order {
				steps = append(steps, cluster.Node(id).Stop, cluster.Node(id).Upgrade, letLeadersReturn)
			}
			gentle.play(t, w, cluster.Addr(), len(steps), func(*workload.Run) {
				steps[0]()
				steps = steps[1:]
			})
		})
	}
}
