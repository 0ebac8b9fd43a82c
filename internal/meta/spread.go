package meta

import (
	"cmp"
	"slices"
)

// defaultReplicas is the least that survives the loss of a node.
const defaultReplicas = 3

// ActiveNodeCount is the most replicas that a partition can be given.
func (im *Image) ActiveNodeCount() int {
	return max(len(slices.Collect(im.ActiveNodes())), 1)
}

// SafeReplicationFactor is that of a topic unless a setting or a request names one.
func (im *Image) SafeReplicationFactor() int { return min(defaultReplicas, im.ActiveNodeCount()) }

// Spread chooses nodes for count new partitions. Leaders go round the nodes, on from
// where the last topic left off, and each round has other followers, so that a lost node's
// load falls on many. Nodes that are down are used only if the rest are too few.
func (im *Image) Spread(count, factor int, isAlive func(node int32) bool) [][]int32 {
	nodes := slices.Collect(im.ActiveNodes())
	if alive := slices.DeleteFunc(slices.Clone(nodes), func(node *Node) bool { return !isAlive(node.ID) }); len(alive) >= factor {
		nodes = alive
	}
	return SpreadOver(nodes, im.partitions-count, count, factor)
}

// SpreadOver is Spread for any nodes, after so many partitions have had their turns.
func SpreadOver(nodes []*Node, turns, count, factor int) [][]int32 {
	ring := alternateRacks(slices.Clone(nodes))
	assignments := make([][]int32, count)
	for i := range assignments {
		turn := turns + i
		first, others := turn%len(ring), len(ring)-1
		chosen := []*Node{ring[first]}
		var candidates []*Node
		for step := range others {
			candidates = append(candidates, ring[(first+1+(step+turn/len(ring))%others)%len(ring)])
		}
		for len(chosen) < min(factor, len(ring)) {
			next := max(slices.IndexFunc(candidates, func(node *Node) bool { return !sharesRack(chosen, node) }), 0)
			chosen = append(chosen, candidates[next])
			candidates = slices.Delete(candidates, next, next+1)
		}
		for _, node := range chosen {
			assignments[i] = append(assignments[i], node.ID)
		}
	}
	return assignments
}

func sharesRack(nodes []*Node, node *Node) bool {
	return node.Rack != "" && slices.ContainsFunc(nodes, func(other *Node) bool { return other.Rack == node.Rack })
}

// alternateRacks lists the first node of each rack, then the second of each, and so on.
func alternateRacks(nodes []*Node) []*Node {
	place, seen := map[int32]int{}, map[string]int{}
	for _, node := range nodes {
		place[node.ID] = seen[node.Rack]
		seen[node.Rack]++
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(place[a.ID], place[b.ID]) })
	return nodes
}

// Refill reassigns a topic's partitions so that none is on a node that is leaving, and each
// has at least factor replicas, as far as there are nodes. load counts each node's replicas.
func (d *Draft) Refill(name string, factor int, load map[int32]int) {
	d.Reassign(name, func(_ int32, p *Placement) []int32 {
		var kept []*Node
		for _, r := range p.Replicas {
			if node := d.Node(r.Node); node != nil && node.State == Active {
				kept = append(kept, node)
			}
		}
		candidates := slices.DeleteFunc(slices.Collect(d.ActiveNodes()), func(node *Node) bool { return slices.Contains(kept, node) })
		for len(kept) < max(factor, len(p.Replicas)) && len(candidates) > 0 {
			cost := func(node *Node) int {
				if sharesRack(kept, node) {
					return load[node.ID] + d.partitions
				}
				return load[node.ID]
			}
			best := slices.MinFunc(candidates, func(a, b *Node) int { return cmp.Compare(cost(a), cost(b)) })
			kept, candidates = append(kept, best), slices.DeleteFunc(candidates, func(node *Node) bool { return node == best })
			load[best.ID]++
		}
		var nodes []int32
		for _, node := range kept {
			nodes = append(nodes, node.ID)
		}
		return nodes
	})
}

// Load counts the replicas on each node, leaving ones included.
func (im *Image) Load() map[int32]int {
	load := map[int32]int{}
	for topic := range im.Topics() {
		for i := range topic.Placements {
			for _, r := range topic.Placements[i].Holders() {
				load[r.Node]++
			}
		}
	}
	return load
}
