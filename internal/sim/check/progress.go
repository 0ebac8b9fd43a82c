package check

import "slices"

// The anomalies of a cluster while a fault lasts.
const (
	// Stalled is an operation that had a healthy, connected majority, and did not finish within its bound.
	Stalled Kind = "stalled"
	// StaleView is a request that was served as if a change, answered before it was sent, had not been made.
	StaleView Kind = "stale-view"
	// TooFewCopies is a write that was acknowledged with fewer copies than min.insync.replicas.
	TooFewCopies Kind = "too-few-copies"
	// Garbled is a record that was read with other bytes than it was written with.
	Garbled Kind = "garbled"
)

// Health is the faults in force in a cluster, as whoever caused them knows them. From these
// alone it works out what must make progress; no node is asked.
type Health struct {
	// Nodes is every member. There may be a dozen at most.
	Nodes []int32
	// Unwell has the nodes that are dead, or have any trouble with their disks.
	Unwell []int32
	// Broken has the links that are cut or slow, in one direction or both.
	Broken [][2]int32
}

// Core returns the largest set of healthy nodes that are all in touch with each other, and that
// holds a majority of each of some sets of replicas. It is nil if there is none.
func (h Health) Core(replicaSets ...[]int32) (core []int32) {
	healthy := slices.DeleteFunc(slices.Clone(h.Nodes), func(id int32) bool { return slices.Contains(h.Unwell, id) })
	for chosen := range 1 << len(healthy) {
		var nodes []int32
		for i, id := range healthy {
			if chosen>>i&1 == 1 {
				nodes = append(nodes, id)
			}
		}
		lacksMajority := func(replicas []int32) bool { return !isMajority(nodes, replicas) }
		if len(nodes) > len(core) && h.allInTouch(nodes) && !slices.ContainsFunc(replicaSets, lacksMajority) {
			core = nodes
		}
	}
	return core
}

func isMajority(nodes, replicas []int32) bool {
	held := 0
	for _, id := range replicas {
		if slices.Contains(nodes, id) {
			held++
		}
	}
	return 2*held > len(replicas)
}

// allInTouch wants each two of the nodes linked directly, or through a third of them.
func (h Health) allInTouch(nodes []int32) bool {
	for i, one := range nodes {
		for _, other := range nodes[:i] {
			if !slices.ContainsFunc(nodes, func(via int32) bool { return h.linked(one, via) && h.linked(via, other) }) {
				return false
			}
		}
	}
	return true
}

// linked is also true of a node and itself.
func (h Health) linked(one, other int32) bool {
	return !slices.Contains(h.Broken, [2]int32{one, other}) && !slices.Contains(h.Broken, [2]int32{other, one})
}
