package replica

import (
	"errors"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
)

// maxInboxMessages is where further messages are dropped, which Raft tolerates.
const maxInboxMessages = 4096

var errStopped = errors.New("the replica has been stopped")

// inbox is what has arrived since the group's last round.
type inbox struct {
	messages  []*pb.Message
	frames    []frame // of some of the messages
	proposals []proposal
	requests  []*request
	placement *Placement // nil if there is no new one
}

// empty keeps the memory of the lists that every busy round uses.
func (in *inbox) empty() {
	clear(in.messages)
	clear(in.proposals)
	clear(in.frames)
	*in = inbox{messages: in.messages[:0], proposals: in.proposals[:0], frames: in.frames[:0]}
}

// post adds to the inbox, and wakes the group.
func (g *Group) post(change func(*inbox)) {
	g.mu.Lock()
	change(&g.inbox)
	g.mu.Unlock()
	g.wake.Notify()
}

// moveInbox moves all that has arrived into an empty inbox.
func (g *Group) moveInbox(to *inbox) {
	g.mu.Lock()
	defer g.mu.Unlock()
	to.messages = append(to.messages, g.inbox.messages...)
	to.proposals = append(to.proposals, g.inbox.proposals...)
	to.frames = append(to.frames, g.inbox.frames...)
	to.requests = g.inbox.requests
	to.placement = g.inbox.placement
	g.inbox.empty()
}

// deliver posts a Raft message, unless it is meant for another replica that this node once had.
func (g *Group) deliver(m *pb.Message, encoded []byte) {
	if m.GetTo() != uint64(g.id) {
		return
	}
	g.post(func(in *inbox) {
		if len(in.messages) < maxInboxMessages {
			in.messages = append(in.messages, m)
			if len(encoded) >= peer.PooledBytes && len(m.Entries) > 0 {
				in.frames = append(in.frames, frame{bytes: encoded, lastIndex: m.Entries[len(m.Entries)-1].GetIndex()})
			}
		}
	})
}

// request is work that another task wants done in one of the group's rounds.
type request struct {
	group   *Group
	work    func(*sched.Task) error
	outcome atomic.Pointer[error] // nil until the work has run
	done    sched.Signal
}

// submit has the group run work in its next round.
func (g *Group) submit(work func(*sched.Task) error) *request {
	r := &request{group: g, work: work}
	g.post(func(in *inbox) { in.requests = append(in.requests, r) })
	return r
}

func (r *request) run(t *sched.Task) {
	err := r.work(t)
	r.outcome.Store(&err)
	r.done.Notify()
}

// wait returns the work's error, or errStopped if the group ends first.
func (r *request) wait(t *sched.Task) error {
	withdraw := r.group.scope.OnCancel(r.done.Notify)
	defer withdraw()
	if err := t.Wait(&r.done, sched.Forever); err != nil {
		return err
	}
	outcome := r.outcome.Load()
	if outcome == nil {
		return errStopped
	}
	return *outcome
}
