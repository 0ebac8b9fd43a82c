package replica

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
)

const (
	ticksPerTimeout = 10

	// These bound what a leader sends to one follower ahead of its answers.
	maxMessageBytes     = 1 << 20
	maxInflightMessages = 256
	maxInflightBytes    = 16 << 20
)

// Placement is where a group's replicas should be. Its leader moves it there.
type Placement struct {
	// Version rises with each change, so that a leader with old news undoes nothing.
	Version int32
	// Voters has the preferred leader first.
	Voters, Learners []ID
}

// Spec describes one replica.
type Spec struct {
	Key       Key
	ID        ID
	Partition *partition.Partition
	Placement Placement
	// Founders are the group's first members, which share a serial and begin with the same log.
	// Any other begins with nothing, and waits for a leader. LastEpoch is the leader epoch that
	// the partition had before it was replicated, or -1.
	Founders  []ID
	LastEpoch int32
	// MustResume makes a replica without state an error.
	MustResume bool
	// IsInternal marks the metadata and the coordinators' logs. They are few, and never wait their turn.
	IsInternal bool
	// OnTerm is called, in one of the group's rounds, whenever what Leading returns has changed.
	OnTerm func(leading bool)
}

// Group is this node's replica of one Raft group.
//
// It works in rounds, which the node's scheduler runs one at a time. A round owns Raft and all that belongs
// to it, so none of that needs a lock. Other tasks leave messages, proposals and requests in the inbox, and
// wake the group. A round takes the whole inbox, so the writes that arrive during one share the next one's
// message and journal record.
//
// A round does not wait for the journal. Raft runs with asynchronous storage writes: an append names
// the responses that may be sent once it is synced, and those are queued meanwhile. A leader therefore
// replicates while it syncs, and a slow disk does not keep a replica from hearing the others.
//
// Invariants:
//   - No vote and no acknowledgement of an entry leaves before the journal has synced what it promises.
//   - The partition holds only committed batches, but for those staged past its end. It may be ahead of
//     the applied index, after a restart or a copy from the leader, and entries for what it has are then skipped.
//   - log.compactedIndex ≤ log.applied.index ≤ log.lastIndex().
//   - The journal's records for the group have no gap. After it has refused one, the next holds the
//     whole state (see journalBehind).
//   - A leader takes writes only once it has applied its whole log, including an entry of its own
//     term. The offsets that it gives out then follow all that any earlier leader committed.
type Group struct {
	// These never change.
	node       *Node
	key        Key
	id         ID
	partition  *partition.Partition
	isInternal bool
	onTerm     func(leading bool)
	scope      *sched.Scope

	// Any task may use these.
	leading             atomic.Pointer[partition.Partition]
	mayHandOver         atomic.Bool   // Node.HandOver waits while it is set
	appliedEnd          atomic.Int64  // the offset after the last batch that came as an entry
	isNeededForMajority atomic.Bool   // as of the latest catch-up
	watched             atomic.Uint64 // the nodeSet whose changes wake the group
	wake                runner
	turn                turn
	copyTurn            copyTurn
	mu                  sched.Mutex // guards inbox
	inbox               inbox

	// All the rest belongs to the rounds.
	raft         *raft.RawNode
	log          memoryLog
	placement    Placement
	wakeAt       time.Time // when the next round is due if nothing arrives; zero for never
	askedForTurn bool      // in this round, or else in the last
	arrivalsSeen uint32    // the node's count, as of the last round

	lastRecord    journal.Position
	journalBehind bool          // the journal lacks some of the state, and needs writeFullState
	awaitingSync  []pendingSync // in the journal's order
	unapplied     []*pb.Message // Raft's MsgStorageApply, in order
	applyFailed   bool          // the partition has refused the next entry
	retryAt       time.Time     // when the disk is tried again, after either kind of failure

	frames          []frame
	staging         staging
	mayHavePointers bool // see hasPointers

	election    electionTimer
	leader      *leaderState // nil unless Raft has this replica as the leader
	catchUp     *catchUp     // nil unless it is copying from the leader's segments
	mend        *mend        // nil unless its files are damaged
	lastEmitted event.ReplicaMoved
}

// Open recovers a replica and starts it. It applies what it knows to be committed, unless a tail must be cut first.
func (n *Node) Open(t *sched.Task, spec Spec) (*Group, error) {
	g := &Group{node: n, key: spec.Key, id: spec.ID, partition: spec.Partition, isInternal: spec.IsInternal, onTerm: spec.OnTerm, placement: spec.Placement}
	g.wake = runner{scheduler: n.scheduler, group: g, isRunning: true} // so that no worker takes it yet
	g.arrivalsSeen = n.arrivals.Load()
	g.mu.Init(n.env.Scope.Host(), sched.RankLeaf)
	g.log.nodeBytes = &n.heldBytes
	g.partition.ResupplyFrom(g.resupply)
	found, err := g.recover()
	if err == nil && !found && spec.MustResume {
		err = ErrNoState
	}
	if err != nil {
		name := spec.Partition.Name()
		return nil, fmt.Errorf("recovering the replica of %s-%d: %w; empty the data directory, and the node will copy everything from the others", name.Topic, name.Index, err)
	}
	if !found {
		g.bootstrap(spec)
	}
	hasReadStaged := g.resolvePointers()
	g.raft, err = raft.NewRawNode(g.raftConfig())
	if err != nil {
		return nil, err
	}
	g.scope = n.env.Scope.Child()
	n.register(g) // before its first record, or Release could miss that
	if hasReadStaged {
		g.unstage()
	} else if g.partition.HoldsTail() {
		g.cutTail() // no entry needs it
	}
	g.processReady(t)
	g.log.compactThrough(g.log.applied.index)
	g.partition.Replicate(g.wake.Notify)
	g.wake.start()
	g.wakeSoon()
	return g, nil
}

func (g *Group) raftConfig() *raft.Config {
	return &raft.Config{
		ID:      uint64(g.id),
		Storage: &g.log,
		Applied: g.log.applied.index,
		Logger:  quietLogger{},

		ElectionTick:  ticksPerTimeout,
		HeartbeatTick: 1,

		MaxSizePerMsg:            maxMessageBytes,
		MaxCommittedSizePerReady: maxInflightBytes,
		MaxInflightMsgs:          maxInflightMessages,
		MaxInflightBytes:         maxInflightBytes,

		AsyncStorageWrites:        true,
		PreVote:                   true,
		CheckQuorum:               true,
		ReadOnlyOption:            raft.ReadOnlySafe,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
	}
}

// bootstrap gives a new replica its first state. The founders all begin from the same snapshot,
// at index 1, which stands for whatever the partition held before it was replicated.
func (g *Group) bootstrap(spec Spec) {
	if slices.Contains(spec.Founders, g.id) {
		bounds := g.partition.Bounds()
		first := snapshot{
			index:     1,
			term:      uint64(spec.LastEpoch + firstTerm),
			start:     bounds.Start,
			end:       bounds.HighWatermark,
			placement: g.id.Serial(),
			voters:    sortedRaftIDs(spec.Founders),
		}
		g.log.applied = first
		g.log.hardState = hardState{term: first.term, commit: first.index}
		g.log.resetTo(first.index, first.term)
		g.election.isFirst = true
	}
	g.journalBehind = true // recovery needs the first record to have a snapshot
}

func sortedRaftIDs(ids []ID) []uint64 {
	var numbers []uint64
	for _, id := range ids {
		numbers = append(numbers, uint64(id))
	}
	slices.Sort(numbers)
	return numbers
}

// ID is the replica's.
func (g *Group) ID() ID { return g.id }

// Key names the group.
func (g *Group) Key() Key { return g.key }

// Partition is the replica's log, whoever leads. It is for reading only.
func (g *Group) Partition() *partition.Partition { return g.partition }

// Leader is what this node knows of who leads the group.
func (g *Group) Leader() Leader { return g.node.Leader(g.key) }

// IsFit tells whether a node serves, with a sound replica on a disk that is neither slow nor full.
func (g *Group) IsFit(node int32) bool { return g.fitnessOf(node) == fit }

// Leading returns the partition for the term under way, or nil if this node does not serve it.
func (g *Group) Leading() *partition.Partition { return g.leading.Load() }

// Place tells the replica where the group should be.
func (g *Group) Place(placement Placement) {
	g.mu.Lock()
	if g.inbox.placement == nil || placement.Version >= g.inbox.placement.Version {
		g.inbox.placement = &placement
	}
	g.mu.Unlock()
	g.wakeSoon()
}

// Sync returns once the replica's state is on the disk.
func (g *Group) Sync(t *sched.Task) error {
	var position journal.Position
	err := g.submit(func(*sched.Task) error {
		err := g.writeFullState()
		position = g.lastRecord
		return err
	}).wait(t)
	if err != nil {
		return err
	}
	var moved sched.Signal
	for {
		synced, err := g.node.env.Journal.Await(position, &moved)
		if err != nil || synced {
			return err
		}
		if err := t.Wait(&moved, sched.Forever); err != nil {
			return err
		}
	}
}

// Stop ends the replica. Its id must not be opened again before the next start.
func (g *Group) Stop(t *sched.Task) {
	g.scope.Cancel()
	g.wake.retire(t)
	g.scope.Join(t)
	g.node.mu.Lock()
	defer g.node.mu.Unlock()
	g.node.groups.Delete(g.key.text())
}

// close follows the group's last round.
func (g *Group) close() {
	g.stepDown()
	g.endCopyTurn()
	g.endTurn()
	g.endMend()
	g.log.resetTo(0, 0)
}

// wakeSoon asks for a round that can wait while the node has thousands to do.
func (g *Group) wakeSoon() {
	if g.isInternal {
		g.wake.Notify()
	} else {
		g.wake.notifyPaced()
	}
}

// wakeBy asks for another round no later than at. Each round must ask anew.
func (g *Group) wakeBy(at time.Time) {
	if g.wakeAt.IsZero() || at.Before(g.wakeAt) {
		g.wakeAt = at
	}
}

// takeRound runs a round, and returns when the next is due. in is the worker's room for the inbox.
func (g *Group) takeRound(t *sched.Task, in *inbox) time.Time {
	hadAskedForTurn := g.askedForTurn
	g.askedForTurn = false
	g.wakeAt = time.Time{}
	g.moveInbox(in)
	g.runRound(t, in)
	in.empty()
	if hadAskedForTurn && !g.askedForTurn {
		g.endTurn()
	}
	return g.wakeAt
}

// runRound gives Raft all that has arrived, does what it asks for, and then the duties of the replica's role.
func (g *Group) runRound(t *sched.Task, in *inbox) {
	if in.placement != nil && in.placement.Version >= g.placement.Version {
		g.placement = *in.placement
	}
	for _, r := range in.requests {
		r.run(t)
	}
	for _, m := range in.messages {
		g.step(t, m)
	}
	g.unstageIfSpoiled()
	g.propose(in.proposals)
	g.processReady(t)
	g.advanceCatchUp()
	g.watchMembers()
	arrivals := g.node.arrivals.Load()
	hasNodeArrived := arrivals != g.arrivalsSeen
	g.arrivalsSeen = arrivals
	g.mendIfDamaged(t.Now(), hasNodeArrived)
	if g.leader != nil {
		g.runLeaderDuties(t.Now(), hasNodeArrived)
	} else {
		g.log.compactThrough(g.log.applied.index)
		g.recycleFrames(in.frames)
		g.campaignIfLeaderless(t.Now(), hasNodeArrived)
	}
	if g.raft.HasReady() {
		g.wake.Notify()
	}
	g.emitProgress(t.Now())
}

// emitProgress tells the observer how far the replica has got, if that has changed.
func (g *Group) emitProgress(now time.Time) {
	observer := g.node.env.Observer
	if observer == nil {
		return
	}
	committed := g.partition.Bounds().HighWatermark
	moved := event.ReplicaMoved{Node: g.node.env.Node, Partition: g.partition.Name(), End: max(g.log.endOffset(), committed), Committed: committed}
	if moved != g.lastEmitted {
		g.lastEmitted = moved
		observer(now, moved)
	}
}
