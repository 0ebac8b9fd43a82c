package replica

import (
	"errors"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/sched"
)

// maxInboxMessages is where further messages are dropped, which Raft tolerates.
const maxInboxMessages = 4096

var errStopped = errors.New("the replica has been stopped")

// inbox is what has arrived since the group's task last looked.
type inbox struct {
	messages     []*pb.Message
	proposals    []proposal
	requests     []*request
	linksChanged bool // some node has come up or gone down
}

// post adds to the inbox, and wakes the group's task.
func (g *Group) post(change func(*inbox)) {
	g.mu.Lock()
	change(&g.inbox)
	g.mu.Unlock()
	g.wake.Notify()
}

// takeInbox returns the inbox, and leaves an empty one that reuses the memory of spent.
func (g *Group) takeInbox(spent inbox) inbox {
	g.mu.Lock()
	defer g.mu.Unlock()
	full := g.inbox
	g.inbox = inbox{messages: spent.messages[:0], proposals: spent.proposals[:0]}
	return full
}

// deliver posts a Raft message, unless it is meant for another replica that this node once had.
func (g *Group) deliver(m *pb.Message) {
	if m.GetTo() != uint64(g.id) {
		return
	}
	g.post(func(in *inbox) {
		if len(in.messages) < maxInboxMessages {
			in.messages = append(in.messages, m)
		}
	})
}

// request is work that another task wants the group's task to do.
type request struct {
	group   *Group
	work    func(*sched.Task) error
	outcome atomic.Pointer[error] // nil until the work has run
	done    sched.Signal
}

// submit has the group's task run work in its next round.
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
