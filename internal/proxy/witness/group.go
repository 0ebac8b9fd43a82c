package witness

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const (
	// forgetAfter is how long what no coordinator has confirmed is kept after its last use.
	forgetAfter = time.Minute
	// silenceLimit is how long a member is kept unheard if its group cannot be inspected. Kafka allows no longer session by default.
	silenceLimit = 30 * time.Minute
)

// group is what the wire and the inspections have shown of one. The witness's lock guards it.
//
// A member is known from the first request that names it, which is before the coordinator can list it. It
// stays known until an inspection finds it gone. So a member that is listed and not known bypasses the proxy.
type group struct {
	id string
	// protocol is that of the member that was last accepted. Until there is one, the group may not exist.
	protocol event.GroupProtocol
	// isOfOthers is set while its members are known not to be consumers. They are not followed.
	isOfOthers bool
	members    map[string]*member
	topics     map[string]*groupTopic
	topicBytes int64 // what is charged for them
	generation int32
	usedAt     time.Time

	// joins counts those in flight. nameless has those whose member gets its id only with the response.
	joins    int
	nameless []*namelessJoin
	// moves counts the requests in flight that may move an offset.
	moves     int
	movements map[event.Partition]movement
	// isConfirmed is set once the cluster has accepted a request for it. Until then it is kept only while one is in flight.
	isConfirmed bool
	// loadAgainAt is when to ask again for commits that the cluster would not give.
	loadAgainAt time.Time
	fetches     shareFetches

	inspections
}

// groupTopic is a topic that a group subscribes to or commits in.
type groupTopic struct {
	// isSubscribed is set once the audit knows where the topic ended when the group first asked for it.
	// Until then, ends may hold that for a join in flight.
	isSubscribed, hasEnds bool
	ends                  []int64
	// absentAt is when it was subscribed to, if it did not exist then.
	absentAt time.Time
	// commits is nil until the cluster has been asked for them. It has only the partitions that have one.
	commits map[int32]int64
	shares  map[int32]*sharePartition
}

// member is one that has used this proxy.
type member struct {
	event.GroupMember
	costBytes    int64
	pollInterval time.Duration
	heardAt      time.Time
	joins        int // in flight

	// admittedAt counts the inspections that had begun when the coordinator was first known to have it, plus one.
	admittedAt uint64
	// leaving is set while its own request to leave is in flight, and hasLeft once the audit has been told of its end.
	leaving *event.MemberLeft
	hasLeft bool
	// mayHaveLeft is such a request whose outcome is not known. It stands until the member is heard again.
	mayHaveLeft *event.MemberLeft

	generation         int32
	assigned, revoking []event.Partition
	// isOwed is set while the audit has yet to be told of that assignment. isResumed is set if the
	// member may have been reading under it, or under an earlier one that the audit never had.
	isOwed, isResumed bool
}

// namelessJoin explains one unknown member with its client id.
type namelessJoin struct {
	clientID string
	// lostAt counts the inspections that had begun when its connection closed, plus one. It is 0 until then.
	lostAt uint64
}

// group returns nil if there is no room for another. It needs the lock, as do all of this file's functions.
func (w *Witness) group(id string) *group {
	g := w.groups[id]
	if g == nil {
		if !w.makeRoom(costOf(id)) {
			return nil
		}
		g = &group{id: id, members: map[string]*member{}, topics: map[string]*groupTopic{}, movements: map[event.Partition]movement{}}
		g.turn = sched.NewSemaphore(1)
		w.groups[id] = g
	}
	g.usedAt = w.env.Host.Now()
	return g
}

// dropIfUnconfirmed keeps a client that the cluster refuses from filling the proxy.
func (w *Witness) dropIfUnconfirmed(g *group) {
	if !g.isConfirmed && g.protocol == "" && g.joins == 0 && g.moves == 0 {
		w.forgetGroup(g)
	}
}

func (w *Witness) forgetGroup(g *group) {
	if w.groups[g.id] != g {
		return
	}
	for _, m := range g.sortedMembers() {
		w.forgetMember(g, m)
	}
	w.regainSight(g)
	delete(w.groups, g.id)
	w.trackedBytes -= costOf(g.id) + g.topicBytes
}

func (g *group) topic(name string) *groupTopic {
	if g.topics[name] == nil {
		g.topics[name] = &groupTopic{}
	}
	return g.topics[name]
}

func (g *group) hasMembers() bool { return len(g.members) > 0 }

func (g *group) sortedMembers() (members []*member) {
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		members = append(members, g.members[id])
	}
	return members
}

// member returns nil if there is no room for another. One that is new is taken to have been reading, until it is seen to join afresh.
func (w *Witness) member(g *group, who event.GroupMember) *member {
	m := g.members[who.MemberID]
	if m == nil {
		names := []string{who.MemberID, who.InstanceID, who.ID}
		if !w.makeRoom(costOf(names...)) {
			return nil
		}
		m = &member{GroupMember: who, isResumed: true, costBytes: costOf(names...)}
		m.Group = g.id // and not the request's copy of it
		g.members[who.MemberID] = m
	}
	m.Client = who.Client
	m.heardAt = w.env.Host.Now()
	return m
}

func (w *Witness) forgetMember(g *group, m *member) {
	if g.members[m.MemberID] == m {
		delete(g.members, m.MemberID)
		w.trackedBytes -= m.costBytes
	}
}

// ignore is for a group whose members turn out not to be consumers.
func (w *Witness) ignore(g *group) {
	g.isOfOthers = true
	g.isConfirmed = true
	g.protocol = ""
	for _, m := range g.sortedMembers() {
		w.departUnseen(g, m)
		w.forgetMember(g, m)
	}
	w.regainSight(g)
}

// admit is for a member whose request the coordinator has accepted.
func (g *group) admit(m *member, protocol event.GroupProtocol) {
	g.protocol = protocol
	if m.admittedAt == 0 {
		m.admittedAt = g.begun + 1
	}
}

// startAfresh is for a member that joins with no partitions. It may have been in the group before under its id.
func (m *member) startAfresh() {
	m.hasLeft = false
	m.leaving = nil
	m.mayHaveLeft = nil
	m.admittedAt = 0
	m.isResumed = false
	m.assigned = nil
	m.revoking = nil
}

// depart tells of a member's end, unless that has been done.
func (w *Witness) depart(m *member, left event.MemberLeft) {
	if !m.hasLeft && m.admittedAt > 0 {
		w.emit(left)
	}
	m.hasLeft = true
	m.leaving = nil
	m.isOwed = false
}

// departUnseen is for a member that the coordinator no longer has.
func (w *Witness) departUnseen(g *group, m *member) {
	if asked := cmp.Or(m.mayHaveLeft, m.leaving); asked != nil {
		w.depart(m, *asked)
		return
	}
	left := event.MemberLeft{GroupMember: m.GroupMember, Reason: event.LeftSessionExpired}
	left.Connection = 0
	isSuccessor := func(other *member) bool { return other != m && other.InstanceID == m.InstanceID && !other.hasLeft }
	if m.InstanceID != "" && slices.ContainsFunc(g.sortedMembers(), isSuccessor) {
		left.Reason = event.LeftReplaced
	}
	w.depart(m, left)
}

// noteRefusal sees whether the error with which a member's request was answered says that it is one no longer.
func (w *Witness) noteRefusal(who event.GroupMember, code int16) {
	if code != kerr.UnknownMemberID.Code && code != kerr.FencedInstanceID.Code {
		return
	}
	if g := w.groups[who.Group]; g != nil && g.members[who.MemberID] != nil {
		w.departUnseen(g, g.members[who.MemberID])
	}
}

// sweepMembers forgets those that were never admitted, and those of a group that cannot be inspected.
func (w *Witness) sweepMembers(now time.Time, g *group) {
	for _, m := range g.sortedMembers() {
		silence := now.Sub(m.heardAt)
		if m.joins == 0 && (m.admittedAt == 0 && silence > forgetAfter || g.failure != nil && silence > silenceLimit) {
			w.departUnseen(g, m)
			w.forgetMember(g, m)
		}
	}
	if g.protocol == "" || g.failure != nil {
		g.nameless = slices.DeleteFunc(g.nameless, func(join *namelessJoin) bool { return join.lostAt > 0 })
	}
}

// tell gives the audit a member's assignment, if it is owed one. It holds back one that the audit would misjudge.
func (w *Witness) tell(g *group, m *member) {
	if !m.isOwed {
		return
	}
	m.isOwed = false
	if slices.ContainsFunc(m.assigned, func(p event.Partition) bool { return !w.isMeasured(g, p) }) {
		m.isResumed = true
		w.loseSight(g, event.CannotAsk, errNotMeasured)
		return
	}
	w.emit(event.Assigned{
		GroupMember: m.GroupMember, Generation: m.generation, Partitions: m.assigned, Revoking: m.revoking,
		Restored: m.isResumed, Shared: g.protocol == event.ShareProtocol,
	})
	m.isResumed = false
	if m.generation != g.generation {
		g.generation = m.generation
		w.emit(event.RebalanceCompleted{Group: g.id, Generation: g.generation, Members: len(g.members)})
	}
}

// isMeasured is true too of a topic that is known not to exist, as a classic leader may assign anything.
func (w *Witness) isMeasured(g *group, p event.Partition) bool {
	topic := w.env.Cluster.Topic(upstream.Ref{Name: p.Topic})
	return g.topic(p.Topic).isSubscribed && (topic == nil || topic.Log(p.Index) != nil)
}
