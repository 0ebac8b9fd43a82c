package workload_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/workload"
)

// ailing plays an ordeal on three to five nodes, beside one of the workloads that check safety.
func ailing(random *rand.Rand, bound time.Duration, story func(*ordeal) error) trial {
	tr := choose(random, logTrial, pipelineTrial, queueTrial)(random)
	tr.nodes, tr.noFsync = choose(random, 3, 3, 3, 4, 5), false
	pause := bound / 4 // a run lasts a few bounds, and each write costs time
	switch w := tr.workload.(type) {
	case *workload.Log:
		w.Pause = pause
	case *workload.Queue:
		w.Pause = pause
	case *workload.Pipeline:
		w.Pause = pause
		w.Generation, w.LateRequests = 2, true
	}
	settings := map[string]string{
		"offsets.topic.num.partitions":                 fmt.Sprint(shards),
		"transaction.state.log.num.partitions":         fmt.Sprint(shards),
		"share.coordinator.state.topic.num.partitions": fmt.Sprint(shards),
		"leader.imbalance.check.interval.seconds":      choose(random, "1", "30"),
		"log.retention.check.interval.ms":              "2000",
		"log.flush.offset.checkpoint.interval.ms":      choose(random, "3000", "60000"),
		"group.share.heartbeat.interval.ms":            "1000",
		"log.cleaner.backoff.ms":                       "5000",
		"weir.audit.enable":                            choose(random, "true", "false", "false"),
		"authorizer.class.name":                        choose(random, "", config.StandardAuthorizer),
		"allow.everyone.if.no.acl.found":               "true",
	}
	maps.Copy(settings, tr.settings)
	tr.settings = settings
	tr.ordeal = func(n *nemesis) ([]check.Anomaly, error) {
		return n.undergo(bound, settings["authorizer.class.name"] != "", story)
	}
	return tr
}

// companions are what may come before or after the affliction that a test is about. Half of the seeds have one.
var companions = []affliction{deadNode, deadNode, deadNode, cutLink, oneWayCut, cutOff, brokenDisk, fullDisk, hungDisk, notReady}

// afflicted plays one of some afflictions, alone or with a companion on another node.
func afflicted(choices ...affliction) func(*rand.Rand) trial {
	return func(random *rand.Rand) trial {
		all := []affliction{choose(random, choices...)}
		if companion := choose(random, companions...); random.IntN(2) == 0 && !regexp.MustCompile(*spared).MatchString(companion.name) {
			all = slices.Insert(all, random.IntN(2), companion)
		}
		bound := max(all[0].bound, all[len(all)-1].bound)
		tr := ailing(random, bound, func(o *ordeal) error { return o.suffer(all) })
		for _, a := range all {
			maps.Copy(tr.settings, a.settings)
			if a.fills {
				tr.limitDisks(random)
			}
		}
		return tr
	}
}

func (o *ordeal) suffer(afflictions []affliction) error {
	victims := o.random.Perm(len(o.cluster.Nodes))
	for i, a := range afflictions {
		if a.prepare == nil {
			continue
		} else if err := a.prepare(o, o.cluster.Nodes[victims[i]]); err != nil {
			return fmt.Errorf("preparing %s: %w", a.name, err)
		}
	}
	for i, a := range afflictions {
		victim := o.cluster.Nodes[victims[i]]
		o.note("%s (node %d)", a.name, victim.ID)
		if err := a.inflict(o, victim); err != nil {
			return fmt.Errorf("%s: %w", a.name, err)
		}
		lasts := o.bound + o.bound/2 + shortBound
		if i < len(afflictions)-1 {
			lasts = choose(o.random, 0, o.upTo(2*time.Second), o.bound+time.Second)
		}
		if err := o.hold(lasts); err != nil {
			return err
		}
	}
	return nil
}

func TestAnAilingClusterGoesOnWithoutANode(t *testing.T)   { soak(t, afflicted(deadNode, cutOff)) }
func TestAnAilingClusterGoesRoundABrokenLink(t *testing.T) { soak(t, afflicted(cutLink, oneWayCut)) }
func TestAnAilingClusterGoesOnWithoutADisk(t *testing.T)   { soak(t, afflicted(brokenDisk, fullDisk)) }
func TestAnAilingClusterLeavesASlowDiskBehind(t *testing.T) {
	soak(t, afflicted(slowDisk, slowDisk, hungDisk))
}
func TestAnAilingClusterHidesANodeThatIsNotReady(t *testing.T) { soak(t, afflicted(notReady)) }

func TestAnAilingClusterFreesItsFullDisks(t *testing.T) {
	soak(t, func(random *rand.Rand) trial {
		tr := ailing(random, shortBound, (*ordeal).fillEveryDisk)
		tr.limitDisks(random)
		return tr
	})
}

func TestAnAilingClusterKeepsAStuckPartitionApart(t *testing.T) {
	soak(t, func(random *rand.Rand) trial {
		tr := ailing(random, longBound, (*ordeal).floodStuckPartition)
		tr.segmentBytes, tr.memoryBytes = 1<<20, leastMemoryBytes
		return tr
	})
}

func TestAnAilingClusterPutsAnAnsweredChangeInEffect(t *testing.T) {
	soak(t, func(random *rand.Rand) trial {
		tr := ailing(random, longBound, (*ordeal).changeWhileLagging)
		tr.settings["authorizer.class.name"] = config.StandardAuthorizer
		return tr
	})
}

func TestAnAilingClusterWaitsForMinInSyncReplicas(t *testing.T) {
	soak(t, func(random *rand.Rand) trial {
		a := choose(random, deadNode, deadNode, cutOff, cutLink, brokenDisk, hungDisk)
		return ailing(random, a.bound, func(o *ordeal) error {
			if err := o.probeStrictTopic(); err != nil {
				return err
			}
			return o.suffer([]affliction{a})
		})
	})
}
