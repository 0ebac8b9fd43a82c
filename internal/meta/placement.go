package meta

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Replica is a node's place in a partition. Its serial differs each time that the node is given one.
type Replica struct{ Node, Serial int32 }

// Placement says where a partition of a cluster is kept. It never changes.
type Placement struct {
	// Replicas is where it should be, with the preferred leader first. Version is the serial of their last change.
	Replicas []Replica
	Version  int32
	// While it moves, Before has the nodes that it was on, and Leaving the replicas that are still needed until it has arrived.
	Before  []int32
	Leaving []Replica

	// Founders are the nodes that it began on, each with the serial Born.
	Founders []int32
	Born     int32
	// LastEpoch is its leader epoch from before it was replicated, or -1.
	LastEpoch int32
}

// IsMoving tells whether a reassignment is under way.
func (p *Placement) IsMoving() bool { return len(p.Before) > 0 }

// Holders lists the replicas that exist: those wanted, then those leaving.
func (p *Placement) Holders() []Replica {
	if len(p.Leaving) == 0 {
		return p.Replicas
	}
	return slices.Concat(p.Replicas, p.Leaving)
}

// On returns a node's replica, wanted or leaving.
func (p *Placement) On(node int32) (Replica, bool) {
	holders := p.Holders()
	if i := slices.IndexFunc(holders, func(r Replica) bool { return r.Node == node }); i >= 0 {
		return holders[i], true
	}
	return Replica{}, false
}

// NodesOf lists the nodes of replicas.
func NodesOf(replicas []Replica) []int32 {
	nodes := make([]int32, len(replicas))
	for i, r := range replicas {
		nodes[i] = r.Node
	}
	return nodes
}

// SerialOf is a replica's serial on its node's present disk.
func (im *Image) SerialOf(r Replica) int32 {
	if node := im.Node(r.Node); node != nil {
		return max(r.Serial, node.Since)
	}
	return r.Serial
}

// VersionOf rises with each change of a placement, and when one of its nodes gets a new disk.
func (im *Image) VersionOf(p *Placement) int32 {
	version := p.Version
	for _, r := range p.Replicas {
		version = max(version, im.SerialOf(r))
	}
	return version
}

// MovingPartitions counts the reassignments under way.
func (im *Image) MovingPartitions() int { return im.moving }

func (t *Topic) movingPartitions() (count int) {
	for i := range t.Placements {
		if t.Placements[i].IsMoving() {
			count++
		}
	}
	return count
}

// Place puts a topic's first partitions that have no place on these nodes. On one node it does nothing.
func (d *Draft) Place(name string, assignments [][]int32) {
	if !d.IsCluster() || len(assignments) == 0 {
		return
	}
	topic, serial := *d.Topic(name), d.nextSerial()
	topic.Placements = slices.Clip(topic.Placements)
	for _, nodes := range assignments {
		p := Placement{Version: serial, Founders: nodes, Born: serial, LastEpoch: -1}
		for _, node := range nodes {
			p.Replicas = append(p.Replicas, Replica{node, serial})
		}
		topic.Placements = append(topic.Placements, p)
	}
	d.writeTopic(topic)
}

// Reassign begins to move each partition of a topic for which nodesFor gives nodes.
func (d *Draft) Reassign(name string, nodesFor func(index int32, p *Placement) []int32) {
	var serial int32
	d.replace(name, func(index int32, p Placement) (Placement, bool) {
		nodes := nodesFor(index, &p)
		if nodes == nil || slices.Equal(nodes, NodesOf(p.Replicas)) {
			return p, false
		}
		if serial == 0 {
			serial = d.nextSerial()
		}
		moved := p
		moved.Version, moved.Replicas = serial, nil
		if !p.IsMoving() {
			moved.Before = NodesOf(p.Replicas)
		}
		for _, node := range nodes {
			r, held := p.On(node)
			if !held {
				r = Replica{node, serial}
			}
			moved.Replicas = append(moved.Replicas, r)
		}
		moved.Leaving = slices.DeleteFunc(slices.Clone(p.Holders()), func(r Replica) bool { return slices.Contains(nodes, r.Node) })
		return moved, true
	})
}

// FinishMoves ends the reassignment of each partition of a topic whose group has settled on its present version.
func (d *Draft) FinishMoves(name string, settledVersion func(index int32) int32) {
	d.replace(name, func(index int32, p Placement) (Placement, bool) {
		arrived := p.IsMoving() && settledVersion(index) == d.VersionOf(&p)
		p.Before, p.Leaving = nil, nil
		return p, arrived
	})
}

// replace writes the topic once, however many of its placements change.
func (d *Draft) replace(name string, change func(index int32, p Placement) (Placement, bool)) {
	topic, changed := *d.Topic(name), false
	for i, p := range topic.Placements {
		if next, ok := change(int32(i), p); ok {
			if !changed {
				topic.Placements, changed = slices.Clone(topic.Placements), true
			}
			topic.Placements[i] = next
		}
	}
	if changed {
		d.writeTopic(topic)
	}
}

func appendPlacements(value []byte, placements []Placement) []byte {
	value = kbin.AppendCompactArrayLen(value, len(placements))
	for _, p := range placements {
		value = kbin.AppendInt32(appendReplicas(value, p.Replicas), p.Version)
		value = appendReplicas(appendInt32s(value, p.Before), p.Leaving)
		value = kbin.AppendInt32(kbin.AppendInt32(appendInt32s(value, p.Founders), p.Born), p.LastEpoch)
	}
	return value
}

func readPlacements(value *kbin.Reader) (placements []Placement) {
	for range value.CompactArrayLen() {
		placements = append(placements, Placement{
			Replicas: readReplicas(value), Version: value.Int32(), Before: readInt32s(value), Leaving: readReplicas(value),
			Founders: readInt32s(value), Born: value.Int32(), LastEpoch: value.Int32(),
		})
	}
	return placements
}

func appendReplicas(value []byte, replicas []Replica) []byte {
	value = kbin.AppendCompactArrayLen(value, len(replicas))
	for _, r := range replicas {
		value = kbin.AppendInt32(kbin.AppendInt32(value, r.Node), r.Serial)
	}
	return value
}

func readReplicas(value *kbin.Reader) (replicas []Replica) {
	for range value.CompactArrayLen() {
		replicas = append(replicas, Replica{value.Int32(), value.Int32()})
	}
	return replicas
}
