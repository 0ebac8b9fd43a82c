package witness

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// This file has the steps of a membership that are the same in every protocol. Each takes the lock itself.

// leaderPatience is how long a first join waits for a topic that has just been created to get its leaders.
const leaderPatience, leaderRetry = 2 * time.Second, 50 * time.Millisecond

// join is a request to join, or to subscribe to other topics, that is in flight.
type join struct {
	who          event.GroupMember
	protocol     event.GroupProtocol
	topics       []string
	pollInterval time.Duration
	// isFresh is set if the member owns nothing. isNameless is set if it will be admitted under an id that only the response has.
	isFresh, isNameless bool

	group    *group  // nil if there is no room for it
	member   *member // nil if it has no id yet
	nameless *namelessJoin
	// unmeasured is why the ends of some topic are not known.
	unmeasured error
	// lacksRoom is set if its topics do not fit, and have been left out.
	lacksRoom bool
}

// beginJoin notes where the topics end before the coordinator hears of the member. A group is owed what is written from then on.
func (w *Witness) beginJoin(t hold, j *join) {
	w.mu.Lock()
	g := w.group(j.who.Group)
	j.group = g
	if g == nil {
		w.mu.Unlock()
		return
	}
	g.joins++
	if !w.makeRoomForTopics(g, j.topics) {
		j.topics = nil
		j.lacksRoom = true
	}
	if j.isNameless {
		j.nameless = &namelessJoin{clientID: j.who.ID}
		g.nameless = append(g.nameless, j.nameless)
	} else if j.who.MemberID != "" {
		j.member = w.member(g, j.who)
	}
	if j.member != nil {
		j.member.joins++
	}
	unmeasured := slices.DeleteFunc(slices.Clone(j.topics), func(name string) bool { return g.topic(name).isSubscribed || g.topic(name).hasEnds })
	w.mu.Unlock()

	var ends map[string][]int64
	switch {
	case len(unmeasured) == 0:
	case w.cannotAsk(g):
		j.unmeasured = errNotMeasured
	default:
		j.unmeasured = t.ask(func(t *sched.Task) (err error) {
			ends, err = w.measurePatiently(t, unmeasured)
			return err
		})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range unmeasured {
		if measured, isMeasured := ends[name]; isMeasured && !g.topic(name).hasEnds {
			g.topic(name).hasEnds = true
			g.topic(name).ends = measured
		}
	}
}

// endJoin takes the id under which the coordinator has accepted the request, or "" if it has not.
func (w *Witness) endJoin(j *join, memberID string, isAnswered bool) *member {
	g := j.group
	if g == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.dropIfUnconfirmed(g)
	defer w.weighTopics(g)
	defer g.leaveJoin(j, isAnswered)
	if memberID == "" {
		if m := j.member; isAnswered && m != nil && m.joins == 1 && m.admittedAt == 0 && m.isResumed {
			w.forgetMember(g, m) // only this request has named it
		}
		return nil
	}

	if j.lacksRoom {
		w.overflow()
	}
	j.who.MemberID = memberID
	m := w.member(g, j.who)
	if m == nil {
		return nil
	}
	if j.isFresh {
		m.startAfresh()
	}
	m.mayHaveLeft = nil
	if j.pollInterval > 0 {
		m.pollInterval = j.pollInterval
	}
	g.protocol = j.protocol
	g.isOfOthers = false
	requested := event.JoinRequested{GroupMember: j.who, Protocol: j.protocol, Ends: map[string][]int64{}}
	for _, name := range j.topics {
		topic := g.topic(name)
		switch {
		case topic.isSubscribed:
		case topic.hasEnds:
			topic.isSubscribed = true
			requested.Topics = append(requested.Topics, name)
			requested.Ends[name] = topic.ends
			if len(topic.ends) == 0 {
				topic.absentAt = w.env.Host.Now()
			}
		case j.unmeasured != nil:
			w.loseSight(g, event.CannotAsk, j.unmeasured)
		}
	}
	w.emit(requested)
	return m
}

// leaveJoin drops what was noted for joins that all came to nothing.
func (g *group) leaveJoin(j *join, isAnswered bool) {
	g.joins--
	if j.member != nil {
		j.member.joins--
	}
	if isAnswered {
		g.nameless = slices.DeleteFunc(g.nameless, func(other *namelessJoin) bool { return other == j.nameless })
	} else if j.nameless != nil {
		j.nameless.lostAt = g.begun + 1
	}
	if g.joins > 0 {
		return
	}
	for name, topic := range g.topics { // unordered: each is changed alike
		topic.hasEnds = false
		topic.ends = nil
		if !topic.isSubscribed && topic.commits == nil && topic.shares == nil {
			delete(g.topics, name)
		}
	}
}

// hear is for a member's request that the coordinator has accepted. A member that was reading before the proxy
// knew of it has its assignment looked up. It returns nil if there is no room.
func (w *Witness) hear(t hold, who event.GroupMember, protocol event.GroupProtocol) (*group, *member) {
	w.mu.Lock()
	g := w.group(who.Group)
	var m *member
	if g != nil && !g.isOfOthers {
		m = w.member(g, who)
	}
	if m == nil {
		w.mu.Unlock()
		return nil, nil
	}
	isNews := m.admittedAt == 0 && m.isResumed && !m.hasLeft
	g.admit(m, protocol)
	m.mayHaveLeft = nil
	w.mu.Unlock()

	if isNews {
		w.inspectOrLoseSight(t, g)
	}
	return g, m
}

// refused is for a member's request that the coordinator has answered with an error.
func (w *Witness) refused(who event.GroupMember, code int16) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteRefusal(who, code)
}

// assign tells the audit what a member is about to learn that it owns.
func (w *Witness) assign(t hold, g *group, m *member, generation int32, partitions, revoking []event.Partition) {
	w.mu.Lock()
	m.generation = generation
	m.assigned = partitions
	m.revoking = revoking
	m.isOwed = !m.hasLeft
	w.mu.Unlock()

	w.inspectOrLoseSight(t, g)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.tell(g, m)
}

// noAnswer stands for the code of a response that never came.
var noAnswer = kerr.NetworkException.Code

// beginLeave returns what ends it, given the code that it was answered with. describe runs under the lock.
func (w *Witness) beginLeave(group string, find func(*group) *member, describe func(*member) event.MemberLeft) (end func(code int16)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var m *member
	if g := w.groups[group]; g != nil {
		m = find(g)
	}
	if m == nil {
		return func(int16) {}
	}
	left := describe(m)
	m.leaving = &left
	return func(code int16) {
		w.mu.Lock()
		defer w.mu.Unlock()
		m.leaving = nil
		if code == 0 {
			w.depart(m, left)
		} else if kerr.IsRetriable(kerr.ErrorForCode(code)) {
			m.mayHaveLeft = &left
		}
	}
}
