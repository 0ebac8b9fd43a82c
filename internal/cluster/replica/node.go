package replica

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/storage/journal"
)

const (
	// maxHeldBytes is up to where applied entries stay in memory for a follower that lags.
	// Past it, that one copies from segments.
	maxHeldBytes = 64 << 20
	// maxEarlyVotes bounds the requests kept for groups that this node has yet to hear of.
	maxEarlyVotes = 16 << 10
)

// ID names one replica, for ever: a node that has lost a replica never uses its id again.
type ID uint64

// NewID returns the id of a node's replica. serial is above 0, and differs each time that the node is given one.
func NewID(node, serial int32) ID { return ID(serial)<<32 | ID(node) }

// Node is where the replica lives.
func (id ID) Node() int32 { return int32(id & math.MaxInt32) }

// Serial is what NewID was given.
func (id ID) Serial() int32 { return int32(id >> 32) }

// Key names a group. That of the metadata is zero.
type Key struct {
	Topic [16]byte `json:"Topic"`
	Index int32    `json:"Index"`
}

func (k Key) inJournal() journal.Key {
	return journal.Key{Kind: journal.KindRaft, Topic: k.Topic, Index: k.Index}
}

func (k Key) isMetadata() bool { return k == Key{} }

func (k Key) text() string { return string(appendKey(nil, k)) }

// Policy is what settings decide.
type Policy struct {
	// MaxLag is how long a live follower may be behind and still count as in sync.
	MaxLag time.Duration
	// Rebalance, unless it is 0, is how long a preferred replica is in sync before it gets to lead.
	Rebalance time.Duration
}

// Env is what the groups of a node share.
type Env struct {
	Scope    *sched.Scope
	Logger   *slog.Logger
	Observer event.Observer
	Node     int32
	Journal  *journal.Journal
	Network  *peer.Network
	// Timeout is the network's.
	Timeout time.Duration
	Policy  Policy
	// UncommittedBytes is the budget for writes that await their commit, over all groups that the node leads.
	UncommittedBytes int64
	// MaxJournaledBytes is the size past which a batch is staged.
	MaxJournaledBytes int
	// Sending and Receiving are Kafka's throttles for leaders and for followers.
	Sending, Receiving Throttle
}

// Node is the groups of one node, and what it knows of who leads all others. It is
// safe for concurrent use.
//
// It holds what groups must share: the way in from the network, the limits on memory, and the table
// of claims, which also covers the groups that have no replica here. It never touches a group's Raft
// state. It posts to the group's inbox, so the network's reader never waits for a group.
//
// Invariants:
//   - A group is registered before it appends its first record, so Release misses none.
//   - The term of the claim to a group never falls, until Forget.
//   - Claims are sent under mu, so each connection carries them in the order in which they were made.
//   - A node's claims lapse when it connects anew, and it then repeats those that still hold.
type Node struct {
	env               Env
	uncommittedBytes  atomic.Int64                        // see Env.UncommittedBytes
	heldBytes         atomic.Int64                        // see maxHeldBytes
	started           atomic.Bool                         // by Started
	leaving           atomic.Bool                         // by HandOver
	yieldsForSlowness atomic.Bool                         // by watchDisk
	trims             atomic.Int32                        // that rounds are applying
	mayStage          atomic.Bool                         // by AllowStaging
	segmentSyncs      struct{ begun, ended atomic.Int64 } // of staged batches
	diskFault         atomic.Pointer[string]              // the last that was logged
	exports           exportTable
	damage            damageTable
	patches           *sched.Semaphore // see maxPatches
	mendingCopies     *sched.Semaphore
	scheduler         *scheduler
	turns             turnQueue
	lanes             *copyLanes
	sending           *limiter
	receiving         *limiter
	arrivals          atomic.Uint32 // counts the times that a node came up, or changed its condition
	changedNodes      atomic.Uint64 // a nodeSet, for wakeConcerned
	nodeNews          sched.Signal

	mu         sched.Mutex // guards all below
	groups     ordered.Map[*Group]
	claims     map[Key]claim
	departing  map[int32]bool // nodes that have said that they are stopping
	earlyVotes map[Key][]byte // the last request for a vote, of each group that is not open yet
	watchers   sched.Watchers
}

// NewNode returns a node without groups.
func NewNode(env Env) *Node {
	n := &Node{env: env, groups: ordered.NewMap[*Group](), claims: map[Key]claim{}, departing: map[int32]bool{}, earlyVotes: map[Key][]byte{}}
	n.mu.Init(env.Scope.Host(), sched.RankReplicas)
	n.exports.open = map[exportKey]*lease{}
	n.exports.mu.Init(env.Scope.Host(), sched.RankLeaf)
	n.turns.mu.Init(env.Scope.Host(), sched.RankLeaf)
	n.damage.replicas = ordered.NewMap[unsoundReplica]()
	n.damage.mu.Init(env.Scope.Host(), sched.RankReplicas)
	n.patches = sched.NewSemaphore(maxPatches)
	n.mendingCopies = sched.NewSemaphore(maxMendingCopies)
	n.scheduler = newScheduler(env.Scope)
	n.lanes = newCopyLanes(env.Scope.Host())
	n.sending = newLimiter(env.Scope.Host(), env.Sending)
	n.receiving = newLimiter(env.Scope.Host(), env.Receiving)
	env.Scope.Go("disk watcher", n.watchDisk)
	env.Scope.Go("node changes", func(t *sched.Task) {
		n.wakeConcerned(t)
		for _, g := range n.allGroups() { // the scope has ended
			g.wake.retire(t)
		}
	})
	return n
}

// Started says that every replica that has run on this disk is open. Any later one is new.
func (n *Node) Started() { n.started.Store(true) }

func (n *Node) group(key Key) *Group {
	n.mu.Lock()
	defer n.mu.Unlock()
	g, _ := n.groups.Get(key.text())
	return g
}

func (n *Node) allGroups() []*Group {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.groups.Values()
}

func (n *Node) register(g *Group) {
	n.mu.Lock()
	n.groups.Set(g.key.text(), g)
	early := n.earlyVotes[g.key]
	delete(n.earlyVotes, g.key)
	n.mu.Unlock()
	_, m, err := decodeMessage(early)
	if err == nil {
		g.deliver(m, early)
	}
}

// Release makes the groups' earlier records in the journal needless: each appends its
// state again, and syncs the segments that this describes.
func (n *Node) Release(t *sched.Task) error {
	const width = 16
	groups := n.allGroups()
	failures := make([]error, len(groups))
	sched.FanOut(t, "release", len(groups), width, func(t *sched.Task, i int) {
		g := groups[i]
		err := g.submit(func(*sched.Task) error { return g.writeFullState() }).wait(t)
		if err == nil {
			err = g.partition.Sync(t)
		}
		isGone := g.scope.Canceled() && !n.env.Scope.Canceled()
		if !isGone {
			failures[i] = err
		}
	})
	return cmp.Or(failures...)
}

// HandOver has other nodes take over what this one leads, and waits for that as long
// as it may help. The node leads nothing new afterwards.
func (n *Node) HandOver(t *sched.Task) {
	const timeouts, timePerGroup = 3, time.Millisecond
	n.leaving.Store(true)
	for _, node := range n.env.Network.Nodes() {
		n.env.Network.Send(node, []byte{departureMessage})
	}
	led := slices.DeleteFunc(n.allGroups(), func(g *Group) bool { return !g.mayHandOver.Load() })
	for _, g := range led {
		g.wakeSoon()
	}
	deadline := t.Now().Add(timeouts*n.env.Timeout + time.Duration(len(led))*timePerGroup)
	for _, g := range led {
		for g.mayHandOver.Load() && t.Now().Before(deadline) {
			if err := t.Sleep(time.Millisecond); err != nil {
				return
			}
		}
	}
}

// Receive is for the network's handler, as are Dialed, Accepted, NodeChanged and Serve.
func (n *Node) Receive(from int32, message []byte) {
	var err error
	switch {
	case len(message) == 0:
	case message[0] == raftMessage:
		err = n.receiveRaft(from, message)
	case message[0] == claimMessage:
		err = n.receiveClaim(from, message)
	case message[0] == soundnessMessage:
		err = n.receiveSoundness(from, message)
	case message[0] == departureMessage:
		n.mu.Lock()
		n.departing[from] = true
		n.mu.Unlock()
	}
	if err != nil {
		n.env.Logger.Error("dropping a message that cannot be read", "node", from, "error", err)
	}
}

func (n *Node) receiveRaft(from int32, message []byte) error {
	key, m, err := decodeMessage(message)
	if err != nil || ID(m.GetFrom()).Node() != from {
		return cmp.Or(err, errMalformed)
	}
	n.mu.Lock()
	g, _ := n.groups.Get(key.text())
	if g == nil && isVoteRequest(m) {
		// The first to hear of a new topic campaigns at once, and need not wait to try again.
		if len(n.earlyVotes) >= maxEarlyVotes {
			clear(n.earlyVotes)
		}
		n.earlyVotes[key] = message
	}
	n.mu.Unlock()
	if g != nil {
		g.deliver(m, message)
	}
	return nil
}

func (n *Node) isAlive(id uint64) bool { return n.env.Network.Alive(ID(id).Node()) }

func (n *Node) isDeparting(node int32) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.departing[node]
}

// jitter draws a duration below limit.
func (n *Node) jitter(limit time.Duration) time.Duration {
	return time.Duration(n.env.Scope.Host().Random() % uint64(max(limit, 1)))
}
