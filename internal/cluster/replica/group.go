package replica

import (
	"errors"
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
	// What a leader sends to one follower ahead of its answers.
	maxMessageBytes, maxInflightMessages, maxInflightBytes = 1 << 20, 256, 16 << 20
	maxInboxMessages                                       = 4096
)

var errStopped = errors.New("the replica has been stopped")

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
	// OnTerm is called, from the group's task, whenever what Leading returns has changed.
	OnTerm func(leading bool)
}

// Group is one replica. Its own task alone touches Raft and what belongs to it; others
// leave their business in the inbox.
type Group struct {
	node      *Node
	key       Key
	id        ID
	partition *partition.Partition
	onTerm    func(leading bool)
	scope     *sched.Scope

	leading     atomic.Pointer[partition.Partition]
	mayHandOver atomic.Bool
	appliedEnd  atomic.Int64 // of the last batch that came as an entry
	wake        sched.Signal
	mu          sched.Mutex
	inbox       inbox

	raft      *raft.RawNode
	log       tail
	placement Placement
	wakeAt    time.Time

	recorded   journal.Position
	unrecorded bool // the journal lacks some of the log
	promises   []promise
	unapplied  []*pb.Message
	applyFault bool
	isStalled  bool // a sync is long overdue
	retryAt    time.Time

	election election
	lead     *leadership // nil unless Raft has this replica as the leader
	copying  *copying    // nil unless it is catching up from segments
	shown    event.ReplicaMoved
}

// inbox is what has arrived since the group's task last looked.
type inbox struct {
	messages     []*pb.Message
	proposals    []proposal
	requests     []*request
	linksChanged bool
}

// Open recovers a replica, applies what it knows to be committed, and starts it.
func (n *Node) Open(t *sched.Task, spec Spec) (*Group, error) {
	g := &Group{node: n, key: spec.Key, id: spec.ID, partition: spec.Partition, onTerm: spec.OnTerm, placement: spec.Placement}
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
		g.begin(spec)
	}
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID: uint64(g.id), Storage: &g.log, Applied: g.log.applied.index, Logger: quietLogger{},
		ElectionTick: ticksPerTimeout, HeartbeatTick: 1,
		MaxSizePerMsg: maxMessageBytes, MaxCommittedSizePerReady: maxInflightBytes,
		MaxInflightMsgs: maxInflightMessages, MaxInflightBytes: maxInflightBytes,
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, ReadOnlyOption: raft.ReadOnlySafe,
		DisableProposalForwarding: true, StepDownOnRemoval: true,
	})
	if err != nil {
		return nil, err
	}
	g.scope = n.env.Scope.Child()
	n.register(g) // before its first record, or Release could miss that
	g.advance(t)
	g.log.dropThrough(g.log.applied.index)
	g.scope.Go("replica", g.run)
	return g, nil
}

// begin gives a replica its first state. No record comes before the one that has its base.
func (g *Group) begin(spec Spec) {
	if slices.Contains(spec.Founders, g.id) {
		bounds := g.partition.Bounds()
		first := base{
			index: 1, term: uint64(spec.LastEpoch + firstTerm), start: bounds.Start, end: bounds.HighWatermark,
			placement: g.id.Serial(), voters: sorted(spec.Founders),
		}
		g.log.applied, g.log.votes = first, votes{term: first.term, commit: first.index}
		g.log.restartAt(first.index, first.term)
		g.election.isFirst = true
	}
	g.unrecorded = true
}

func sorted(ids []ID) []uint64 {
	var numbers []uint64
	for _, id := range ids {
		numbers = append(numbers, uint64(id))
	}
	slices.Sort(numbers)
	return numbers
}

// ID is the replica's.
func (g *Group) ID() ID { return g.id }

// Leading returns the partition for the term under way, or nil if this node does not serve it.
func (g *Group) Leading() *partition.Partition { return g.leading.Load() }

// Place tells the replica where the group should be.
func (g *Group) Place(placement Placement) {
	g.ask(func(*sched.Task) error {
		if placement.Version >= g.placement.Version {
			g.placement = placement
		}
		return nil
	})
}

// Sync returns once the replica's state is on the disk.
func (g *Group) Sync(t *sched.Task) error {
	var position journal.Position
	err := g.ask(func(*sched.Task) error {
		err := g.restate()
		position = g.recorded
		return err
	}).wait(t)
	var moved sched.Signal
	for synced := false; err == nil && !synced; {
		if synced, err = g.node.env.Journal.Await(position, &moved); err == nil && !synced {
			err = t.Wait(&moved, sched.Forever)
		}
	}
	return err
}

// Stop ends the replica. Its id must not be opened again before the next start.
func (g *Group) Stop(t *sched.Task) {
	g.scope.Cancel()
	g.scope.Join(t)
	g.node.mu.Lock()
	defer g.node.mu.Unlock()
	g.node.groups.Delete(g.key.text())
}

func (g *Group) post(change func(*inbox)) {
	g.mu.Lock()
	change(&g.inbox)
	g.mu.Unlock()
	g.wake.Notify()
}

func (g *Group) deliver(m *pb.Message) {
	if m.GetTo() == uint64(g.id) {
		g.post(func(in *inbox) {
			if len(in.messages) < maxInboxMessages {
				in.messages = append(in.messages, m)
			}
		})
	}
}

// request is work for the group's task.
type request struct {
	group *Group
	work  func(*sched.Task) error
	err   atomic.Pointer[error]
	done  sched.Signal
}

func (g *Group) ask(work func(*sched.Task) error) *request {
	r := &request{group: g, work: work}
	g.post(func(in *inbox) { in.requests = append(in.requests, r) })
	return r
}

func (r *request) wait(t *sched.Task) error {
	defer r.group.scope.OnCancel(r.done.Notify)()
	if err := t.Wait(&r.done, sched.Forever); err != nil {
		return err
	} else if outcome := r.err.Load(); outcome != nil {
		return *outcome
	}
	return errStopped
}

func (g *Group) run(t *sched.Task) {
	var in inbox
	for {
		g.mu.Lock()
		in, g.inbox = g.inbox, inbox{messages: in.messages[:0], proposals: in.proposals[:0]}
		g.mu.Unlock()
		g.wakeAt = time.Time{}
		g.work(t, &in)
		clear(in.messages)
		clear(in.proposals)
		if errors.Is(t.Wait(&g.wake, g.wakeAt), sched.ErrCanceled) {
			break
		}
	}
	g.stepDown()
	g.log.restartAt(0, 0)
	g.mu.Lock()
	abandoned := g.inbox.proposals
	g.mu.Unlock()
	g.propose(abandoned) // which gives back their room
}

func (g *Group) wakeBy(at time.Time) {
	if g.wakeAt.IsZero() || at.Before(g.wakeAt) {
		g.wakeAt = at
	}
}

func (g *Group) work(t *sched.Task, in *inbox) {
	for _, r := range in.requests {
		r.err.Store(new(r.work(t)))
		r.done.Notify()
	}
	for _, m := range in.messages {
		g.step(t, m)
	}
	g.propose(in.proposals)
	g.advance(t)
	if g.lead != nil {
		g.govern(t.Now(), in.linksChanged)
	}
	if g.lead == nil {
		g.log.dropThrough(g.log.applied.index)
		g.watchLeader(t.Now(), in.linksChanged)
	}
	if g.raft.HasReady() {
		g.wake.Notify()
	}
	g.show(t.Now())
}

func (g *Group) step(t *sched.Task, m *pb.Message) {
	switch kind := m.GetType(); {
	case kind == pb.MsgSnap && !g.holds(baseOf(m.Snapshot)):
		g.catchUp(m)
		return
	case kind == pb.MsgTimeoutNow && !g.isFit(), len(m.Entries) > 0 && g.applyFault:
		return
	case kind == pb.MsgTimeoutNow:
		g.advance(t) // Raft will not campaign while a change of members is unapplied
		g.giveCandidateTime(t.Now())
	case kind == pb.MsgHeartbeat && m.GetCommit() > g.log.last() && m.GetTerm() >= g.log.votes.term:
		g.reportDiskFault(errors.New("it lacks entries that it has acknowledged, as a restored backup would; empty its data directory"))
		return
	case kind == pb.MsgPreVote && g.lead != nil:
		g.lead.owesBeat = true // somebody has missed the news
	}
	_ = g.raft.Step(m) // it refuses only messages from strangers
}

// advance does what Raft asks for, until all that is left waits on others.
func (g *Group) advance(t *sched.Task) {
	for now := t.Now(); ; {
		g.keepPromises(now)
		g.apply(t)
		if !g.raft.HasReady() {
			return
		}
		ready := g.raft.Ready()
		if ready.SoftState != nil || ready.HardState != nil && ready.GetTerm() != g.log.votes.term {
			g.noteRole(now)
		}
		for _, m := range ready.Messages {
			g.route(now, m)
		}
		for _, read := range ready.ReadStates {
			g.confirmed(read.RequestCtx)
		}
	}
}

func (g *Group) route(now time.Time, m *pb.Message) {
	to, network := m.GetTo(), g.node.env.Network
	switch {
	case to == raft.LocalAppendThread:
		g.store(now, m)
	case to == raft.LocalApplyThread:
		g.unapplied = append(g.unapplied, m)
	case to == uint64(g.id):
		_ = g.raft.Step(m)
	case len(m.Entries) > 0 && (!g.node.isAlive(to) || network.IsCongested(ID(to).Node())):
		g.raft.ReportUnreachable(to)
	default:
		if kind := m.GetType(); (kind == pb.MsgVoteResp || kind == pb.MsgPreVoteResp) && !m.GetReject() {
			g.giveCandidateTime(now)
		}
		network.Send(ID(to).Node(), encodeMessage(g.key, m)...)
	}
}

func (g *Group) show(now time.Time) {
	if observer := g.node.env.Observer; observer != nil {
		committed := g.partition.Bounds().HighWatermark
		moved := event.ReplicaMoved{Node: g.node.env.Node, Partition: g.partition.Name(), End: max(g.log.endOffset(), committed), Committed: committed}
		if moved != g.shown {
			g.shown = moved
			observer(now, moved)
		}
	}
}
