package peer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	protocolVersion = 1
	// MaxNodes bounds a cluster.
	MaxNodes = 1000
	// idleTimeouts is how many timeouts a silent connection is kept for.
	idleTimeouts = 3
)

var errNotAPeer = errors.New("the other side does not speak Weir's protocol between nodes; check the ports in --peers, and that all nodes have the cluster secret or TLS, or none")

// ErrDistrust marks an error of a connection that tells why TLS did not accept one side.
var ErrDistrust = errors.New("the nodes cannot agree on TLS")

// NeedsProof is the reason given to a node that speaks no TLS to one that insists on it.
const NeedsProof = "the cluster admits only nodes that prove who they are; give this one its secret with --cluster-secret-file or WEIR_CLUSTER_SECRET, " +
	"or its certificates with weir.cluster.tls.enable"

// RefusalFrame is an answer to a greeting that gives a reason, and says nothing of this node.
func RefusalFrame(reason string) []byte {
	body, _ := json.Marshal(greeting{Version: protocolVersion, Refusal: reason}) // strings and numbers cannot fail
	header, _ := frameHeader(helloFrame, [][]byte{body})
	return append(header, body...)
}

// Duplicate is the reason given to a node whose id is that of one which runs.
func Duplicate(node int32) string {
	return fmt.Sprintf("another node with the id %d is running; give each its own --node-id", node)
}

// Hello is what a node says of itself when it dials.
type Hello struct {
	Node    int32  `json:"node"`
	Address string `json:"address"`
	// Cluster is empty until the node belongs to one.
	Cluster string `json:"cluster"`
	Disk    int64  `json:"disk"`
	// HasData marks a node that belongs to no cluster, and has run alone.
	HasData bool `json:"has_data"`
	Locks
	// Level is the highest feature level that the node can follow. A node of level 1 leaves it out.
	Level int `json:"level,omitempty"`
}

// MaxLevel is the highest feature level that the node can follow.
func (h Hello) MaxLevel() int { return max(h.Level, 1) }

// Locks says how a node restricts its clients.
type Locks struct {
	Login bool `json:"login,omitempty"`
	ACLs  bool `json:"acls,omitempty"`
}

// greeting opens a connection, and comes back with a refusal or without.
type greeting struct {
	Hello
	Version int    `json:"version"`
	To      int32  `json:"to"`
	Refusal string `json:"refusal,omitempty"`
	// Generation is that of the dialer's disk. It is nil from a release that has no [Generations].
	Generation *int64 `json:"generation,omitempty"`
	// Onward asks that all which follows be passed on to that node.
	Onward *int32 `json:"onward,omitempty"`
	// Probe, unless it is empty, asks only for the answer. It is padding.
	Probe string `json:"probe,omitempty"`
}

func writeGreeting(t *sched.Task, conn sys.Conn, g greeting) error {
	g.Version = protocolVersion
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	header, _ := frameHeader(helloFrame, [][]byte{body})
	return conn.Write(t, header, body)
}

func readGreeting(frames *frameReader) (g greeting, err error) {
	kind, body, err := frames.next(maxHelloBytes)
	if err != nil {
		return g, err
	}
	if kind != helloFrame {
		return g, errNotAPeer
	}
	if err := json.Unmarshal(body, &g); err != nil {
		return g, errNotAPeer
	}
	return g, nil
}

// startHandshakeTimer cancels a scope unless stop is called in time.
func (n *Network) startHandshakeTimer(scope *sched.Scope) (stop func()) {
	timer := scope.Child()
	timer.Go("greeting timer", func(t *sched.Task) {
		if t.Sleep(idleTimeouts*n.env.Timeout) == nil {
			scope.Cancel()
		}
	})
	return timer.Cancel
}

// answerGreeting is the listener's side of the handshake. It tells whether the node is accepted.
func (n *Network) answerGreeting(t *sched.Task, frames *frameReader) (greeting, bool) {
	stopTimer := n.startHandshakeTimer(t.Scope())
	defer stopTimer()
	theirs, err := readGreeting(frames)
	if err != nil {
		if t.Err() == nil && !errors.Is(err, io.EOF) {
			n.logRefusal("refusing a connection from "+frames.conn.RemoteAddr().Addr().String()+" to the port for nodes", err.Error())
		}
		return theirs, false
	}
	answer := greeting{Hello: *n.self.Load(), To: theirs.Node, Refusal: n.reasonToRefuse(theirs)}
	if answer.Refusal != "" {
		n.logRefusal("refusing a node", answer.Refusal)
	}
	err = writeGreeting(t, frames.conn, answer)
	return theirs, err == nil && answer.Refusal == ""
}

// reasonToRefuse is empty for a node that may connect.
func (n *Network) reasonToRefuse(theirs greeting) string {
	self := n.self.Load()
	present, isAlive := n.Greeting(theirs.Node)
	switch {
	case theirs.Version != protocolVersion:
		return fmt.Sprintf("node %d speaks version %d of the protocol between nodes, and node %d version %d", theirs.Node, theirs.Version, self.Node, protocolVersion)
	case theirs.Cluster != "" && self.Cluster != "" && theirs.Cluster != self.Cluster:
		return fmt.Sprintf("node %d belongs to cluster %.40q, and node %d to cluster %q; correct --peers, or give the stranger an empty data directory",
			theirs.Node, theirs.Cluster, self.Node, self.Cluster)
	case theirs.To != self.Node:
		return fmt.Sprintf("node %d looks for node %d at %s, where node %d is; correct its --peers", theirs.Node, theirs.To, self.Address, self.Node)
	case theirs.Node < 0, theirs.Node == self.Node, isAlive && present.Disk != theirs.Disk:
		return Duplicate(theirs.Node)
	case theirs.Generation != nil && *theirs.Generation < n.generationOf(theirs.Disk):
		return Restored(theirs.Node)
	case int64(theirs.MaxLevel()) < n.requiredLevel.Load():
		return fmt.Sprintf("the cluster is at feature level %d, and node %d can follow only level %d; run a newer Weir on it",
			n.requiredLevel.Load(), theirs.Node, theirs.MaxLevel())
	case n.link(theirs.Node) == nil && len(*n.links.Load()) >= MaxNodes-1:
		return fmt.Sprintf("a cluster has at most %d nodes", MaxNodes)
	}
	return ""
}
