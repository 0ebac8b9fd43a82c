package workload_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/workload"
)

// clustered plays a plan's workload on three to five nodes. Each seed leaves some kinds of
// harm out, so that the others come often enough to meet.
func clustered(plan func(*rand.Rand) trial) func(*rand.Rand) trial {
	return func(random *rand.Rand) trial {
		tr := plan(random)
		tr.nodes, tr.noFsync = choose(random, 3, 3, 3, 4, 5), false
		harms := slices.Concat(nodeDeaths, upheavals, lostMessages[:3], clientCrashes)
		// The load is lighter, as a run is longer and every write is made thrice.
		pause, late := choose(random, load.Pause, 3*load.Pause, 5*load.Pause), true
		switch w := tr.workload.(type) {
		case *workload.Log:
			w.Pause = pause
		case *workload.Queue:
			w.Pause = pause
		case *workload.Pipeline:
			late = w.Generation == 2
			if w.Pause, w.LateRequests = pause, late; !late {
				w.RequestTimeout = time.Minute // so that no request is still there when its sender has given up
			}
		}
		if late {
			harms = slices.Concat(harms, silences, silences, []harm{failingDisk})
		}
		tr.harms = slices.DeleteFunc(harms, func(harm) bool { return random.IntN(3) == 0 })
		if tr.settings == nil {
			tr.settings = map[string]string{}
		}
		tr.settings["leader.imbalance.check.interval.seconds"] = choose(random, "1", "30")
		return tr
	}
}

func (n *nemesis) conductInCluster(tr trial) (anomalies []check.Anomaly, err error) {
	n.calm = tr.ordeal != nil
	n.supervisors = n.task.Scope().Child()
	for _, member := range n.cluster.Nodes {
		if tr.diskBytes > 0 {
			member.Disk.Files().SetCapacity(tr.diskBytes)
			member.Disk.Files().SetBlockSize(tr.blockBytes)
		}
		n.supervise(member)
	}
	if n.run, err = workload.Start(n.task, n.task.Scope(), tr.workload, n.node.Env(n.task), n.spawn); err != nil {
		return nil, err
	}
	if tr.ordeal != nil {
		anomalies, err = tr.ordeal(n)
	} else {
		err = n.rageInCluster(tr.harms, harmCount())
	}
	if err != nil {
		return anomalies, err
	}
	unsafe, err := n.run.Finish(n.task)
	anomalies = append(anomalies, unsafe...)
	if err != nil {
		return anomalies, err
	}
	if err := n.awaitHealth(); err != nil {
		return anomalies, err
	}
	diverged, err := n.compareReplicas()
	n.supervisors.Cancel()
	return slices.Concat(anomalies, diverged, check.CompareSpells(n.spells)), errors.Join(err, n.cluster.Stop(n.task))
}

func TestAClusterKeepsWritesAndCommits(t *testing.T)      { soak(t, clustered(logTrial)) }
func TestAClusterKeepsAPipelineExactlyOnce(t *testing.T)  { soak(t, clustered(pipelineTrial)) }
func TestAClusterSettlesEveryRecordOfAQueue(t *testing.T) { soak(t, clustered(queueTrial)) }
