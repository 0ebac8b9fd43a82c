package witness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// depth says whether an inspection measures the group's logs even if nothing has changed.
type depth bool

const routine, thorough depth = false, true

var errNotMeasured = errors.New("the cluster has not told the proxy of a partition that is assigned")

// inspections is the part of a group that says how well it is seen. One inspection runs at a time.
type inspections struct {
	turn *sched.Semaphore
	// begun counts them. The rest of this group is about the last.
	begun       uint64
	depth       depth
	failure     error
	inspectedAt time.Time

	obstacle event.Obstacle
	// strangers are the members that the coordinator lists, and that have not used the proxy.
	strangers []string
	// hasMissed is set if something is known to have happened out of sight since the obstacle came.
	hasMissed bool
}

// findings is what one inspection has been told.
type findings struct {
	number    uint64
	members   []upstream.Member
	topics    []string
	positions []upstream.Position
	measured  map[string][]int64
}

// inspect asks the cluster about a group, and emits what the wire has not shown. All that it
// learns is from after the call. Callers that wait together share one inspection.
func (w *Witness) inspect(t *sched.Task, g *group, wanted depth) error {
	w.mu.Lock()
	before := g.begun
	w.mu.Unlock()
	if err := g.turn.Acquire(t, 1); err != nil {
		return err
	}
	defer g.turn.Release(1)

	w.mu.Lock()
	if g.begun > before && (g.depth == thorough || wanted == routine) && !errors.Is(g.failure, sched.ErrCanceled) {
		defer w.mu.Unlock()
		return g.failure
	}
	g.begun++
	g.depth = wanted
	found := &findings{number: g.begun}
	protocol := g.protocol
	w.mu.Unlock()

	err := w.ask(t, g, protocol, wanted, found)

	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(err, upstream.ErrNotOfConsumers) {
		g.failure = nil
		w.ignore(g)
		return nil
	}
	g.failure = cmp.Or(t.Err(), err)
	if g.failure == nil {
		g.inspectedAt = t.Now()
		w.apply(g, found)
	}
	return g.failure
}

// inspectOrLoseSight is for the moments at which the audit could misjudge what follows, while a client waits.
// A group that the cluster has just failed to tell of is left to the next poll, and its clients wait for nothing.
func (w *Witness) inspectOrLoseSight(t hold, g *group) {
	if w.cannotAsk(g) {
		return
	}
	if err := t.ask(func(t *sched.Task) error { return w.inspect(t, g, thorough) }); err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.loseSight(g, event.CannotAsk, err)
	}
}

func (w *Witness) cannotAsk(g *group) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return g.obstacle == event.CannotAsk
}

func (w *Witness) ask(t *sched.Task, g *group, protocol event.GroupProtocol, wanted depth, found *findings) error {
	coordinator, err := w.env.Cluster.CoordinatorOf(t, g.id)
	if err != nil {
		return err
	}
	if found.members, err = coordinator.Members(t, protocol); err != nil {
		return err
	}

	var hasNewTopics bool
	found.topics, hasNewTopics = w.topicsOf(g, found.members)
	if hasNewTopics {
		if found.measured, err = w.measurePatiently(t, found.topics); err != nil {
			return err
		}
	}
	// A share group's lag is understood by the bounds from before it was asked for. Without them it tells less.
	if wanted == thorough && !hasNewTopics && protocol == event.ShareProtocol {
		_, _ = w.env.Cluster.Measure(t, found.topics)
	}
	if protocol == event.ShareProtocol {
		found.positions, err = coordinator.ShareStarts(t, found.topics)
	} else {
		found.positions, err = coordinator.Commits(t, found.topics, true)
	}
	if err != nil {
		return err
	}

	// An offset that has moved unseen is judged by its log's bounds. Otherwise those of a log without a leader can wait.
	hasMoved := w.hasMoved(g, found)
	if hasMoved || wanted == thorough && !hasNewTopics && protocol != event.ShareProtocol {
		_, err = w.env.Cluster.Measure(t, found.topics)
	}
	if hasMoved {
		return err
	}
	return nil
}

func (w *Witness) measurePatiently(t *sched.Task, topics []string) (ends map[string][]int64, err error) {
	for giveUpAt := t.Now().Add(leaderPatience); ; {
		ends, err = w.env.Cluster.Measure(t, topics)
		if !kerr.IsRetriable(err) || t.Now().After(giveUpAt) || t.Sleep(leaderRetry) != nil {
			return ends, err
		}
	}
}

// topicsOf lists those that the group has or is being given. It also tells whether the audit, or the proxy, has yet to learn of some.
func (w *Witness) topicsOf(g *group, described []upstream.Member) (topics []string, hasNew bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	names := map[string]bool{}
	add := func(partitions []event.Partition) {
		for _, p := range partitions {
			names[p.Topic] = true
			hasNew = hasNew || !w.isMeasured(g, p) || w.env.Cluster.Topic(upstream.Ref{Name: p.Topic}) == nil
		}
	}
	for _, m := range g.members { // unordered: they go into a map
		add(m.assigned)
	}
	for _, listed := range described {
		if m := g.members[listed.ID]; m != nil && m.isResumed {
			add(listed.Partitions)
		}
	}
	for name, topic := range g.topics { // unordered: they go into a map
		if topic.isSubscribed {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names)), hasNew
}

func (w *Witness) hasMoved(g *group, found *findings) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(found.positions, func(p upstream.Position) bool {
		if !g.wasStill(p.Partition, found) {
			return false
		}
		if g.protocol == event.ShareProtocol {
			return g.sharePartition(p.Partition).hasNews(p.Offset)
		}
		return !p.IsUnstable && p.Offset != g.commitIn(p.Partition)
	})
}

// apply needs the lock, as does the rest of this file. Sight is judged first, so that nobody is blamed for what a stranger did.
func (w *Witness) apply(g *group, found *findings) {
	for name := range found.measured { // unordered: each is changed alike
		g.topic(name).isSubscribed = true
	}
	w.findStrangers(g, found)
	isBypassed := len(g.strangers) > 0
	if g.protocol == event.ShareProtocol {
		w.applyShareStarts(g, found)
	} else if w.applyCommits(g, found) {
		isBypassed = true
	}
	g.forgetMoves(found)

	listed := map[string]upstream.Member{}
	for _, m := range found.members {
		listed[m.ID] = m
	}
	members := g.sortedMembers()
	for _, m := range members {
		if _, isListed := listed[m.MemberID]; isListed {
			g.admit(m, g.protocol)
		} else if m.admittedAt > 0 && m.admittedAt <= found.number {
			w.departUnseen(g, m)
			if m.joins == 0 {
				w.forgetMember(g, m)
			}
		}
	}

	if !isBypassed {
		w.regainSight(g)
	}
	for _, m := range members {
		if described := listed[m.MemberID]; m.isResumed && !m.hasLeft && described.IsSettled && m.admittedAt <= found.number {
			m.assigned = described.Partitions
			m.isOwed = true
			w.tell(g, m)
		}
	}
}

func (w *Witness) findStrangers(g *group, found *findings) {
	unexplained := slices.Clone(g.nameless)
	var strangers []string
	var example upstream.Member
	for _, listed := range found.members {
		if g.members[listed.ID] != nil {
			continue
		}
		at := slices.IndexFunc(unexplained, func(join *namelessJoin) bool { return join.clientID == listed.ClientID })
		if at < 0 {
			strangers = append(strangers, listed.ID)
			example = listed
			continue
		}
		if join := unexplained[at]; join.lostAt > 0 { // its client will never learn this id
			join.lostAt = found.number
			if ghost := w.member(g, event.GroupMember{Group: g.id, MemberID: listed.ID}); ghost != nil {
				ghost.hasLeft = true
			}
		}
		unexplained = slices.Delete(unexplained, at, at+1)
	}
	g.nameless = slices.DeleteFunc(g.nameless, func(join *namelessJoin) bool { return join.lostAt > 0 && join.lostAt <= found.number })

	// One that has since used the proxy had only not reconnected to it.
	slices.Sort(strangers)
	for _, former := range g.strangers {
		_, isStillStranger := slices.BinarySearch(strangers, former)
		g.hasMissed = g.hasMissed || g.members[former] == nil && !isStillStranger
	}
	g.strangers = strangers
	if len(strangers) > 0 {
		w.loseSight(g, event.Bypassed, fmt.Errorf("its member %.200q, with the client id %.200q, has not used the proxy", example.ID, example.ClientID))
	}
}

// loseSight has the audit blame the group for nothing, until an inspection finds all in order.
func (w *Witness) loseSight(g *group, obstacle event.Obstacle, cause error) {
	g.hasMissed = g.hasMissed || obstacle != event.Bypassed
	if g.obstacle == obstacle {
		return
	}
	g.obstacle = obstacle
	w.emit(event.SightLost{Group: g.id, Obstacle: obstacle})
	w.env.Logger.Warn("the audit cannot see a group", "group", g.id, "cause", obstacle, "reason", cause.Error())
}

func (w *Witness) regainSight(g *group) {
	if g.obstacle == "" {
		return
	}
	w.emit(event.SightRegained{Group: g.id, MissedNothing: !g.hasMissed})
	w.env.Logger.Info("the audit can see a group again", "group", g.id)
	g.obstacle = ""
	g.hasMissed = false
}
