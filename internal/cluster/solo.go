package cluster

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// solo is the membership of a node that runs alone. It leads every log from the moment that the log
// is open, and tells its listeners so as a member does after an election.
type solo struct {
	node *Node
	self []int32 // its id, as a list of replicas
}

func (s *solo) Self() int32                             { return s.self[0] }
func (s *solo) Serial() int32                           { return 0 }
func (s *solo) Members(*meta.Image) []int32             { return s.self }
func (s *solo) IsMember(_ *meta.Image, node int32) bool { return node == s.Self() }
func (s *solo) IsAlive(node int32) bool                 { return node == s.Self() }
func (s *solo) HasJoined() bool                         { return true }
func (s *solo) ControllerID() int32                     { return s.Self() }
func (s *solo) FailureTimeout() time.Duration           { return 0 }
func (s *solo) IsServing(node int32) bool               { return node == s.Self() }
func (s *solo) IsCurrent() bool                         { return true }
func (s *solo) AwaitCurrent(*sched.Task) error          { return nil }

func (s *solo) LeaderOf(image *meta.Image, topic *meta.Topic, index int32) replica.Leader {
	return replica.Leader{Node: s.Self(), Epoch: image.LeaderEpoch(topic, index), Serving: true, InSync: s.self}
}

// acceptStored counts this start in the metadata, which gives every partition a new leader epoch.
func (s *solo) acceptStored(t *sched.Task, stored metadataChanges) (metadataChanges, error) {
	n := s.node
	if stored.image.IsCluster() {
		return stored, fmt.Errorf("%s belongs to a node of a cluster; start it with --node-id and --peers", n.env.Disk.Display("."))
	}
	err := n.metadata.writeAlone(t, func(draft *meta.Draft) { draft.StartNode(n.newClusterID()) })
	if err != nil {
		_, failure := n.metadata.log.Committed()
		isUntouched := failure == nil && stored.end > 0 && n.metadata.log.Bounds().End <= stored.end
		if !isUntouched {
			return stored, err
		}
		// Only a running node can apply retention or delete records, and so make room.
		n.env.Logger.Error("the metadata cannot be written, so this start keeps the last one's leader epochs; make room on the disk", "error", err)
	}
	started, err := n.metadata.replay(t)
	stored.image = started.image
	stored.end = started.end
	return stored, err
}

func (s *solo) leadStored(*sched.Task) error {
	s.announce(s.node.Catalog.logs(), true)
	return nil
}

func (s *solo) leadTopic(_ *sched.Task, _ *meta.Image, _ *meta.Topic, _ heldTopic, added []*partition.Partition) error {
	s.announce(added, true)
	return nil
}

func (s *solo) dropTopic(_ *sched.Task, _ *meta.Topic, held heldTopic) { s.announce(held.logs, false) }

func (s *solo) announce(logs []*partition.Partition, isLeading bool) {
	for _, log := range logs {
		s.node.listeners.termChanged(log, isLeading)
	}
}

func (s *solo) resize(held heldTopic, partitions int32) heldTopic {
	return heldTopic{logs: resized(held.logs, partitions)}
}

func (s *solo) locate(_ *meta.Image, topic *meta.Topic, spec *partition.Spec) bool {
	spec.TopicID = topic.ID
	return true
}

func (s *solo) controlledLog() (*partition.Partition, error) { return s.node.metadata.log, nil }

func (s *solo) send(*sched.Task, int32, string, []byte) ([]byte, error) {
	return nil, kerr.BrokerNotAvailable
}

func (s *solo) syncsBeforeCreating() bool { return false }

// The rest concerns other nodes, and there are none.

func (s *solo) Watch(*sched.Signal)                        {}
func (s *solo) Unwatch(*sched.Signal)                      {}
func (s *solo) open() error                                { return nil }
func (s *solo) endRecovery()                               {}
func (s *solo) start()                                     {}
func (s *solo) join(*sched.Task, []Endpoint) error         { return nil }
func (s *solo) handOver(*sched.Task)                       {}
func (s *solo) disconnect(*sched.Task)                     {}
func (s *solo) stopReplicas(*sched.Task)                   {}
func (s *solo) acceptImage(*sched.Task, *meta.Image) error { return nil }
func (s *solo) noteImage(_, _ *meta.Image)                 {}
func (s *solo) catchUp(*sched.Task, time.Time) error       { return nil }
func (s *solo) awaitEverywhere(*sched.Task, int64) error   { return nil }
func (s *solo) place(*meta.Draft, string, int)             {}
func (s *solo) releaseJournal(*sched.Task) error           { return nil }
func (s *solo) collect(*metrics.Scrape)                    {}

func (s *solo) dropMoved(*sched.Task, *meta.Image, *meta.Topic, heldTopic) []*partition.Partition {
	return nil
}
