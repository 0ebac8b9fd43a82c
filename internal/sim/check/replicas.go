package check

import (
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/base/event"
)

// The anomalies of a cluster.
const (
	// Diverged is two replicas that differ once nothing more is written.
	Diverged Kind = "diverged"
	// TwoLeaders is two spells of leading one partition in one epoch.
	TwoLeaders Kind = "two-leaders"
)

// Entry is what a replica has at one offset.
type Entry struct {
	Key, Value  string
	LeaderEpoch int32
	// Transient is a tombstone, a marker or a transaction's record, which compaction
	// may remove though no later record has its key.
	Transient bool
}

// Replica is one node's copy of a partition.
type Replica struct {
	Node    int32
	Entries map[int64]Entry
	// State is whatever else the node would go by as the leader.
	State string
}

// Spell is a node's becoming the leader.
type Spell struct {
	event.Partition
	Node, Epoch int32
}

// CompareReplicas wants all copies alike, except that each compacts in its own time.
func CompareReplicas(p event.Partition, compacted bool, replicas []Replica) []Anomaly {
	var r report
	for i, one := range replicas {
		latest := map[string]int64{}
		for offset, entry := range one.Entries { // unordered: it takes the highest
			latest[entry.Key] = max(latest[entry.Key], offset)
		}
		for j, other := range replicas {
			if i < j && one.State != other.State {
				r.add(Diverged, "of %s-%d, node %d knows %s, and node %d %s", p.Topic, p.Index, one.Node, one.State, other.Node, other.State)
			}
			for _, offset := range slices.Sorted(maps.Keys(other.Entries)) {
				theirs := other.Entries[offset]
				if own, held := one.Entries[offset]; held && own != theirs && i < j {
					r.add(Diverged, "%v is %+v on node %d, and %+v on node %d", Place{p, offset}, own, one.Node, theirs, other.Node)
				} else if !held && (!compacted || !theirs.Transient && latest[theirs.Key] < offset && !other.supersedes(offset)) {
					r.add(Diverged, "%v is on node %d, and not on node %d", Place{p, offset}, other.Node, one.Node)
				}
			}
		}
	}
	return r
}

// supersedes reports whether a later entry has the key of this one. That may be a
// tombstone, which another copy has already dropped.
func (r Replica) supersedes(offset int64) bool {
	for later, entry := range r.Entries { // unordered: any one decides
		if later > offset && entry.Key == r.Entries[offset].Key {
			return true
		}
	}
	return false
}

// CompareSpells wants each epoch of a partition led by one node.
func CompareSpells(spells []Spell) []Anomaly {
	var r report
	leaders := map[Spell]int32{}
	for _, s := range spells {
		epoch := Spell{Partition: s.Partition, Epoch: s.Epoch}
		if other, led := leaders[epoch]; led && other != s.Node {
			r.add(TwoLeaders, "nodes %d and %d both led %s-%d in epoch %d", other, s.Node, s.Topic, s.Index, s.Epoch)
		}
		leaders[epoch] = s.Node
	}
	return r
}
