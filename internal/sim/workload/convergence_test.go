package workload_test

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
	"github.com/weirmq/weir/internal/storage/partition"
)

// askNode is nil unless that very node answers.
func askNode[R kmsg.Response](n *nemesis, member *node.Node, request kmsg.Request) (answer R) {
	conn := member.Connect(n.task, "operator")
	defer conn.Close()
	response, _ := conn.Send(request, rpc.Newest).Wait(n.task, n.task.Now().Add(time.Second))
	answer, _ = response.(R)
	return answer
}

// lists reports whether a node still knows of another, or cannot be asked.
func (n *nemesis) lists(member *node.Node, id int32) bool {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	view := askNode[*kmsg.DescribeClusterResponse](n, member, request)
	return view == nil || slices.ContainsFunc(view.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == id })
}

// awaitHealth goes by what an operator can see: for some time, every node must say that
// all nodes are up, and that every partition has a leader and all its replicas in sync.
func (n *nemesis) awaitHealth() error {
	const steady = 1500 * time.Millisecond
	since := n.task.Now()
	return n.await(func() string {
		for _, member := range n.cluster.Nodes {
			if ailment := n.ailmentSeenBy(member); ailment != "" {
				since = n.task.Now()
				return fmt.Sprintf("node %d %s", member.ID, ailment)
			}
		}
		if n.task.Now().Sub(since) < steady {
			return "the cluster does not stay well"
		}
		return ""
	})
}

func (n *nemesis) ailmentSeenBy(member *node.Node) string {
	view := askNode[*kmsg.MetadataResponse](n, member, kmsg.NewPtrMetadataRequest())
	if view == nil {
		return "does not answer"
	} else if len(view.Brokers) != len(n.cluster.Nodes) {
		return fmt.Sprintf("sees the nodes %+v", view.Brokers)
	}
	for _, topic := range view.Topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) || len(p.Replicas) < replicas {
				return fmt.Sprintf("sees %s as %+v", *topic.Topic, p)
			}
		}
	}
	if moves := askNode[*kmsg.ListPartitionReassignmentsResponse](n, member, kmsg.NewPtrListPartitionReassignmentsRequest()); moves == nil || moves.ErrorCode != 0 || len(moves.Topics) > 0 {
		return fmt.Sprintf("sees the reassignments %+v", moves)
	}
	return ""
}

// compareReplicas waits until each partition is on just the nodes that Metadata names, and
// equally long on all, and then looks at every record.
func (n *nemesis) compareReplicas() (anomalies []check.Anomaly, err error) {
	err = n.await(func() string {
		anomalies = nil
		view := askNode[*kmsg.MetadataResponse](n, n.cluster.Nodes[0], kmsg.NewPtrMetadataRequest())
		if view == nil {
			return "the first node does not answer"
		}
		for _, topic := range view.Topics {
			for _, p := range topic.Partitions {
				name := event.Partition{Topic: *topic.Topic, Index: p.Partition}
				found, missing := n.compareCopies(name, slices.Sorted(slices.Values(p.Replicas)))
				if missing != "" {
					return fmt.Sprintf("%v %s", name, missing)
				}
				anomalies = append(anomalies, found...)
			}
		}
		return ""
	})
	return anomalies, err
}

func (n *nemesis) compareCopies(name event.Partition, nodes []int32) (anomalies []check.Anomaly, missing string) {
	copies, ends := map[int32]*partition.Partition{}, map[int32]int64{}
	for _, member := range n.cluster.Nodes {
		if member.Broker == nil {
			return nil, fmt.Sprintf("cannot be looked at on node %d", member.ID)
		} else if held := member.Broker.Replicas(name.Topic); int(name.Index) < len(held) && held[name.Index] != nil {
			copies[member.ID], ends[member.ID] = held[name.Index], held[name.Index].Bounds().HighWatermark
		}
	}
	if !slices.Equal(slices.Sorted(maps.Keys(copies)), nodes) || len(slices.Compact(slices.Sorted(maps.Values(ends)))) != 1 {
		return nil, fmt.Sprintf("belongs on %v, and its copies end at %v", nodes, ends)
	}
	var all []check.Replica
	for _, id := range nodes {
		replica, err := n.readReplica(copies[id])
		if err != nil || copies[id].Bounds().HighWatermark != ends[id] {
			return nil, fmt.Sprintf("cannot be read at rest on node %d: %v", id, err)
		}
		replica.Node = id
		all = append(all, replica)
	}
	return check.CompareReplicas(name, copies[nodes[0]].Config().Compact, all), ""
}

func (n *nemesis) readReplica(p *partition.Partition) (check.Replica, error) {
	bounds := p.Bounds()
	replica := check.Replica{Entries: map[int64]check.Entry{}, State: fmt.Sprintf("%+v", bounds)}
	if !p.Config().Compact {
		aborted, err := p.AbortedIn(bounds.Start, bounds.HighWatermark)
		if err != nil {
			return replica, err
		}
		replica.State += fmt.Sprintf(", producers %+v, aborted %+v", p.Producers(), aborted)
	}
	return replica, p.Scan(n.task, bounds.Start, func(b batch.Batch) error {
		return b.Each(func(r *batch.Record) bool {
			replica.Entries[r.Offset] = check.Entry{
				Key: string(r.Key), Value: fmt.Sprintf("%08x", crc32.ChecksumIEEE(r.Value)), LeaderEpoch: b.LeaderEpoch(),
				Transient: r.Value == nil || b.Transactional(),
			}
			return true
		})
	})
}
