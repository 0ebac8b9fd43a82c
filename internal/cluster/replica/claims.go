package replica

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
)

// firstTerm is that of a new group's first leader, whose epoch is 0 as in Kafka. The
// group itself begins in the term before, as Raft needs one above 0.
const firstTerm = 2

func epochOf(term uint64) int32 { return int32(term) - firstTerm }

// Leader is what a node knows of who leads a group. It may be out of date.
type Leader struct {
	// Node is -1 if no node that is alive and serves says that it leads. Epoch is then the last one known, or -1.
	Node, Epoch int32
	// Serving is set while the leader takes requests.
	Serving bool
	// InSync must not be changed.
	InSync []int32
	// Settled is the version of the placement that the group's members match, or 0.
	Settled int32
}

// claim is a node's word that it leads a group, or has stopped. It goes to every node, whether that
// has a replica or not, whenever it changes and on each new connection. It stands in for heartbeats,
// and is what Metadata responses are made from. It counts only while its node is alive.
type claim struct {
	node             int32
	term             uint64
	leading, serving bool
	settled          int32
	inSync           []int32
}

func (c claim) equal(other claim) bool {
	return c.term == other.term && c.leading == other.leading && c.serving == other.serving &&
		c.settled == other.settled && slices.Equal(c.inSync, other.inSync)
}

// clone names each field, as a copy of the whole struct would move the caller's inSync to the heap.
func (c claim) clone() claim {
	return claim{node: c.node, term: c.term, leading: c.leading, serving: c.serving, settled: c.settled, inSync: slices.Clone(c.inSync)}
}

func (c claim) encode(key Key) []byte {
	out := appendKey([]byte{claimMessage}, key)
	out = appendNumbers(out, c.term)
	out = kbin.AppendBool(out, c.leading)
	out = kbin.AppendBool(out, c.serving)
	out = kbin.AppendInt32(out, c.settled)
	out = kbin.AppendArrayLen(out, len(c.inSync))
	for _, node := range c.inSync {
		out = kbin.AppendInt32(out, node)
	}
	return out
}

func decodeClaim(from int32, message []byte) (Key, claim, error) {
	in := &kbin.Reader{Src: message[1:]}
	key := readKey(in)
	c := claim{node: from, term: uint64(in.Int64()), leading: in.Bool(), serving: in.Bool(), settled: in.Int32()}
	for range in.ArrayLen() {
		c.inSync = append(c.inSync, in.Int32())
	}
	if !in.Ok() {
		return key, c, errMalformed
	}
	return key, c, nil
}

func (n *Node) receiveClaim(from int32, message []byte) error {
	key, c, err := decodeClaim(from, message)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.noteClaim(key, c)
	return nil
}

// noteClaim needs the lock.
func (n *Node) noteClaim(key Key, c claim) {
	known, isKnown := n.claims[key]
	if isKnown && c.term < known.term {
		return
	}
	if !c.leading && (!isKnown || known.node != c.node) {
		return // a node can withdraw only its own claim
	}
	n.claims[key] = c
	n.watchers.Notify()
	g, ok := n.groups.Get(key.text())
	isNews := !isKnown || !c.leading || !known.leading || c.term != known.term
	if ok && isNews && c.node != n.env.Node {
		g.wakeSoon()
	}
}

// announce sends under the lock, so that no node gets an older claim after a newer one.
func (n *Node) announce(key Key, c claim) {
	message := c.encode(key)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.noteClaim(key, c)
	for _, node := range n.env.Network.Nodes() {
		n.env.Network.Send(node, message)
	}
}

// Dialed tells a node all that this one leads.
func (n *Node) Dialed(node int32) {
	n.repeatSoundness(node)
	n.mu.Lock()
	n.groups.Scan(func(_ string, g *Group) bool {
		c := n.claims[g.key]
		if c.leading && c.node == n.env.Node {
			n.env.Network.Send(node, c.encode(g.key))
		}
		return true
	})
	if n.leaving.Load() {
		n.env.Network.Send(node, []byte{departureMessage})
	}
	n.mu.Unlock()
}

// Accepted forgets what a node has claimed, as it is about to say again.
func (n *Node) Accepted(node int32) {
	n.forgetSoundness(node)
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.departing, node)
	for key, c := range n.claims { // unordered: each is changed alike
		if c.node == node {
			c.leading = false
			n.claims[key] = c
		}
	}
}

// Forget drops what is known of a group that has ended.
func (n *Node) Forget(key Key) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.claims, key)
}

// liveClaim returns the latest claim to a group, as not leading if its node is down.
func (n *Node) liveClaim(key Key) (c claim, known bool) {
	n.mu.Lock()
	c, known = n.claims[key]
	n.mu.Unlock()
	c.leading = c.leading && n.env.Network.Alive(c.node)
	return c, known
}

// Leader says who leads a group, which need have no replica here.
func (n *Node) Leader(key Key) Leader {
	c, known := n.liveClaim(key)
	switch {
	case !known:
		return Leader{Node: -1, Epoch: -1}
	case !c.leading, !key.isMetadata() && n.env.Network.Condition(c.node).Has(peer.NotServing):
		return Leader{Node: -1, Epoch: epochOf(c.term)}
	default:
		return Leader{Node: c.node, Epoch: epochOf(c.term), Serving: c.serving, InSync: c.inSync, Settled: c.settled}
	}
}

// Watch has s notified whenever what Leader returns may have changed.
func (n *Node) Watch(s *sched.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers.Add(s)
}

// Unwatch undoes Watch.
func (n *Node) Unwatch(s *sched.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers.Remove(s)
}
