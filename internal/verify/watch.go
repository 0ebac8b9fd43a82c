package verify

import (
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// maxMoments bounds the history that is kept for the player. The verdict does not depend on it.
const maxMoments = 50_000

// watch is what the broker has seen of the application in one run.
//
// The broker's tasks write it, through observe and intercept, and the run's goroutine reads it.
// One mutex guards it all, with the incarnations and traps that it refers to. The broker calls in under
// its own locks, so whoever holds this mutex must not call the broker.
type watch struct {
	mu sync.Mutex
	// changed has a token if something happened since the run last looked.
	changed chan struct{}
	began   time.Time

	ledger
	usage

	// current has the latest incarnation of each instance, or nil.
	current [tools]*incarnation
	// connections keeps closed ones too, as a coordinator may report a request after its connection has gone.
	connections map[uint64]*connection
	members     map[memberKey]*member
	transactors map[string]*incarnation // by transactional id
	traps       []*trap

	// activeAt is when the application last read, wrote, committed or changed its effects.
	activeAt time.Time
	moments  []moment
}

// usage is how the application uses Kafka, which decides the disturbances that apply and the cures.
type usage struct {
	group string
	// protocol is empty for an application that assigns itself its partitions.
	protocol event.GroupProtocol
	client   string
	// commits includes a share group's acknowledgements.
	commits, commitsOutsideTransactions bool
	produces, transacts                 bool
}

func (h usage) shares() bool { return h.protocol == event.ShareProtocol }

type connection struct {
	owner *incarnation
	open  bool
}

type memberKey struct{ group, id string }

type member struct {
	owner *incarnation
	// admitted is false for a classic member that has only been told its id.
	admitted bool
	// partitions is what it owns of the input, in the group that is followed.
	partitions []int32
}

// moment is one step of the run's history: an event of the broker's, or one of those in trace.go.
type moment struct {
	at          time.Time
	incarnation *incarnation
	what        any
}

func newWatch(options *Options) *watch {
	w := &watch{
		changed: make(chan struct{}, 1), began: time.Now(), ledger: newLedger(options.Topic, options.Partitions),
		connections: map[uint64]*connection{}, members: map[memberKey]*member{}, transactors: map[string]*incarnation{},
	}
	w.group = options.Group
	return w
}

// locked runs work under the mutex.
func (w *watch) locked(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func (w *watch) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watch) remember(at time.Time, inc *incarnation, what any) {
	w.activeAt = time.Now()
	if len(w.moments) < maxMoments {
		w.moments = append(w.moments, moment{at, inc, what})
	}
}

// ownerOf is nil for a client that is not the application.
func (w *watch) ownerOf(client event.Client) *incarnation {
	c := w.connections[client.Connection]
	if c == nil {
		return nil
	}
	return c.owner
}

// observe is the broker's observer.
func (w *watch) observe(at time.Time, e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.notify()
	w.observeMembers(at, e)
	w.observeLog(at, e)
	w.observeCommits(at, e)
	w.observeShares(at, e)
}

func (w *watch) observeMembers(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Disconnected:
		c := w.connections[e.Connection]
		if c != nil {
			c.open = false
		}
	case event.JoinRequested:
		m := w.enrol(e.GroupMember)
		if m != nil {
			m.owner.joins++
			m.owner.protocols[e.Group] = e.Protocol
		}
	case event.MemberJoined:
		m := w.enrol(e.GroupMember)
		if m != nil {
			m.admitted = true
		}
	case event.Assigned:
		w.assigned(at, e)
	case event.MemberLeft:
		w.left(at, e)
	}
}

// enrol returns nil for a member that is not the application's.
func (w *watch) enrol(who event.GroupMember) *member {
	owner := w.ownerOf(who.Client)
	if owner == nil {
		return nil
	}
	key := memberKey{who.Group, who.MemberID}
	if w.members[key] == nil || w.members[key].owner != owner {
		w.members[key] = &member{owner: owner}
	}
	return w.members[key]
}

// assigned also finds the group to follow, which is the first to be given some of the input.
func (w *watch) assigned(at time.Time, e event.Assigned) {
	m := w.members[memberKey{e.Group, e.MemberID}]
	if m == nil {
		return
	}
	var partitions []int32
	for _, p := range e.Partitions {
		w.partition(p).assigned = true
		if p.Topic == w.topic {
			partitions = append(partitions, p.Index)
		}
	}
	if w.group == "" && len(partitions) > 0 {
		w.group = e.Group
	}
	if e.Group != w.group {
		return
	}
	w.protocol = m.owner.protocols[e.Group]
	// In the classic protocol a member may give up everything and be given it back, with no event between.
	if m.owner.assignments > 0 {
		m.owner.interruptedAt = at
	}
	m.partitions = partitions
	m.owner.assignments++
	w.remember(at, m.owner, assignmentStep{w.ownedBy(m.owner)})
}

func (w *watch) left(at time.Time, e event.MemberLeft) {
	key := memberKey{e.Group, e.MemberID}
	m := w.members[key]
	if m == nil {
		return
	}
	m.partitions = nil
	if e.Reason != event.LeftForNow { // a static member's session runs on
		delete(w.members, key)
	}
	if e.Group == w.group && m.owner.state != stopping {
		m.owner.interruptedAt = at
	}
	if e.Group == w.group {
		w.remember(at, m.owner, e)
	}
}

// ownedBy lists the partitions of the input that an incarnation's members own, in order.
func (w *watch) ownedBy(inc *incarnation) []int32 {
	var owned []int32
	for _, m := range w.members {
		if m.owner == inc {
			owned = append(owned, m.partitions...)
		}
	}
	slices.Sort(owned)
	return slices.Compact(owned)
}

// present lists the incarnations that are running.
func (w *watch) present() []*incarnation {
	var incarnations []*incarnation
	for _, inc := range w.current {
		if inc != nil && inc.state == running {
			incarnations = append(incarnations, inc)
		}
	}
	return incarnations
}

// unread lists the partitions of the input in which no running process has taken up a position.
func (w *watch) unread() []int32 {
	read := map[int32]bool{}
	for _, inc := range w.present() {
		owned := w.ownedBy(inc)
		for index := range int32(w.partitionCount) {
			_, positioned := inc.positions[index]
			if w.shares() {
				positioned = inc.fetches > 0 && w.inputPartition(index).shareStarted
			}
			// With no protocol the application assigns itself its partitions, unless --group says otherwise.
			owns := slices.Contains(owned, index) || w.protocol == "" && len(inc.protocols) == 0
			read[index] = read[index] || positioned && owns
		}
	}
	var unread []int32
	for index := range int32(w.partitionCount) {
		if !read[index] {
			unread = append(unread, index)
		}
	}
	return unread
}

func (w *watch) reading() bool { return len(w.unread()) == 0 }

func (w *watch) readingAny() bool { return len(w.unread()) < w.partitionCount }

// brokerStopped forgets what does not outlast a broker: connections, whose ids start again, and share locks.
func (w *watch) brokerStopped() {
	clear(w.connections)
	for _, p := range w.partitions {
		for _, history := range p.histories {
			history.holder = nil
		}
	}
}
