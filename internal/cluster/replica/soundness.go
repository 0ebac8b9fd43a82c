package replica

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/base/sched"
)

// soundness is the state of a replica's files, as far as its node knows.
type soundness int8

const (
	sound soundness = iota
	// damaged replicas replicate as usual, and lead only for want of a sound one.
	damaged
	// unusable replicas vote, but apply nothing and never lead. They wait for a whole copy, or are making one.
	unusable
)

// bestFitness is how well such a replica could lead on a node without troubles.
func (s soundness) bestFitness() fitness {
	switch s {
	case sound:
		return fit
	case damaged:
		return fitButDamaged
	default:
		return unfit
	}
}

// damageTable has the replicas, of all nodes, that are not sound. Like a claim, a replica's soundness goes
// to every node when it changes and on each new connection, and lapses when its node connects anew.
// A release that lacks the message ignores it, and its replicas count as sound. Only the choice of
// leaders and of sources depends on the table, so it may be out of date.
type damageTable struct {
	size atomic.Int64 // so that a node that knows of no damage takes no lock

	mu       sched.Mutex
	replicas ordered.Map[unsoundReplica]
}

type unsoundReplica struct {
	key       Key
	node      int32
	soundness soundness
}

func replicaText(key Key, node int32) string {
	return string(kbin.AppendInt32(appendKey(nil, key), node))
}

func (r unsoundReplica) encode() []byte {
	return append(appendKey([]byte{soundnessMessage}, r.key), byte(r.soundness))
}

// set needs the lock.
func (d *damageTable) set(r unsoundReplica) {
	if r.soundness == sound {
		d.replicas.Delete(replicaText(r.key, r.node))
	} else {
		d.replicas.Set(replicaText(r.key, r.node), r)
	}
	d.size.Store(int64(d.replicas.Len()))
}

// soundnessOf is what a node has last said of its replica in the group.
func (g *Group) soundnessOf(node int32) soundness {
	d := &g.node.damage
	if d.size.Load() == 0 {
		return sound
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	r, _ := d.replicas.Get(replicaText(g.key, node))
	return r.soundness
}

// announceSoundness sends under the lock, so that no node gets older news after newer.
func (n *Node) announceSoundness(key Key, s soundness) {
	r := unsoundReplica{key: key, node: n.env.Node, soundness: s}
	n.damage.mu.Lock()
	defer n.damage.mu.Unlock()
	n.damage.set(r)
	for _, node := range n.env.Network.Nodes() {
		n.env.Network.Send(node, r.encode())
	}
}

// repeatSoundness tells a node, on a new connection, which replicas here are not sound.
func (n *Node) repeatSoundness(to int32) {
	if n.damage.size.Load() == 0 {
		return
	}
	n.damage.mu.Lock()
	defer n.damage.mu.Unlock()
	for _, r := range n.damage.replicas.Values() {
		if r.node == n.env.Node {
			n.env.Network.Send(to, r.encode())
		}
	}
}

// forgetSoundness drops what a node has said, as it is about to say again.
func (n *Node) forgetSoundness(node int32) {
	if n.damage.size.Load() == 0 {
		return
	}
	n.damage.mu.Lock()
	known := n.damage.replicas.Values()
	n.damage.mu.Unlock()
	for _, r := range known {
		if r.node == node {
			n.noteSoundness(unsoundReplica{key: r.key, node: node, soundness: sound})
		}
	}
}

func (n *Node) receiveSoundness(from int32, message []byte) error {
	in := &kbin.Reader{Src: message[1:]}
	r := unsoundReplica{key: readKey(in), node: from, soundness: soundness(in.Int8())}
	if !in.Ok() {
		return errMalformed
	}
	n.noteSoundness(r)
	return nil
}

// noteSoundness takes another node's word. The replica here may now have a successor, or a source.
func (n *Node) noteSoundness(r unsoundReplica) {
	n.damage.mu.Lock()
	n.damage.set(r)
	n.damage.mu.Unlock()
	g := n.group(r.key)
	if g == nil {
		return
	}
	g.submit(func(*sched.Task) error {
		if r.soundness == sound {
			g.mend.hasten()
		}
		return nil
	})
}
