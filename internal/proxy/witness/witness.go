package witness

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const (
	// PollInterval is how often each group that has members is inspected, besides at its assignments.
	PollInterval = 10 * time.Second
	// maxInspections run at once, in a poll or for a report.
	maxInspections = 8
)

// Env is what a witness is made of.
type Env struct {
	Host     sched.Host
	Logger   *slog.Logger
	Cluster  *upstream.Cluster
	Observer event.Observer
	// MemoryBytes bounds the groups with their members and topics. Transactional ids may take as much.
	MemoryBytes int64
	// Inflating is where batches are digested. If it is nil, none is.
	Inflating *batch.Pool
}

// Witness is safe for concurrent use.
type Witness struct {
	env Env

	// mu guards the rest, and all that it leads to. Events of groups are emitted under it, which keeps their order.
	mu           sched.Mutex
	groups       map[string]*group
	transactions map[string]*transaction
	// trackedBytes is the cost of groups, members and topics. hasOverflowed is set once one has been left out for lack of room.
	trackedBytes, transactionBytes int64
	hasOverflowed                  bool
}

// New returns a witness that knows of no group.
func New(env Env) *Witness {
	w := &Witness{env: env, groups: map[string]*group{}, transactions: map[string]*transaction{}}
	w.mu.Init(env.Host, sched.RankRegistry)
	return w
}

func (w *Witness) emit(e event.Event) { w.env.Observer.Emit(w.env.Host.Now(), e) }

// Poll is a task that finds what happens to groups between their assignments.
func (w *Witness) Poll(t *sched.Task) {
	for t.Sleep(PollInterval) == nil {
		groups := w.chooseGroups(func(g *group) bool { return g.hasMembers() || g.obstacle != "" })
		// To miss a poll is to learn a little later. What must not be missed is asked at the next assignment.
		sched.FanOut(t, "poll", len(groups), maxInspections, func(t *sched.Task, i int) { _ = w.inspect(t, groups[i], routine) })
		w.sweep(t.Now())
	}
}

// CatchUp inspects a group, or all for "", before a report. It returns those that the cluster would not tell of.
func (w *Witness) CatchUp(t *sched.Task, id string) (unseen []string) {
	groups := w.chooseGroups(func(g *group) bool { return id == "" || g.id == id })
	failures := make([]error, len(groups))
	sched.FanOut(t, "catch up", len(groups), maxInspections, func(t *sched.Task, i int) {
		failures[i] = w.inspect(t, groups[i], thorough)
		w.settleShares(t, groups[i])
	})

	w.mu.Lock()
	defer w.mu.Unlock()
	for i, g := range groups {
		if failures[i] != nil && g.obstacle == "" {
			unseen = append(unseen, g.id)
		}
	}
	return unseen
}

// chooseGroups picks among those that have had a member whose protocol is followed.
func (w *Witness) chooseGroups(isWanted func(*group) bool) (chosen []*group) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(w.groups)) {
		if g := w.groups[id]; g.protocol != "" && isWanted(g) {
			chosen = append(chosen, g)
		}
	}
	return chosen
}

// Resume is for a group that an earlier run followed in a topic, so that a report finds what has become of it since.
func (w *Witness) Resume(id, topic string, isShared bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g := w.group(id)
	if g == nil {
		return
	}
	g.protocol = event.ClassicProtocol
	if isShared {
		g.protocol = event.ShareProtocol
	}
	g.topic(topic).isSubscribed = true
}

// sweep forgets what has long been idle. A group that the audit follows is kept while there is room.
func (w *Witness) sweep(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	isCrowded := w.trackedBytes > w.env.MemoryBytes/2
	for _, id := range slices.Sorted(maps.Keys(w.groups)) {
		g := w.groups[id]
		w.sweepMembers(now, g)
		w.sweepTopics(now, g)
		isIdle := len(g.members) == 0 && g.joins == 0 && g.moves == 0 && now.Sub(g.usedAt) > forgetAfter
		if isIdle && (isCrowded || g.protocol == "" && g.obstacle == "") {
			w.forgetGroup(g)
		}
	}
	if w.trackedBytes > w.env.MemoryBytes {
		w.overflow()
	} else if w.hasOverflowed && !isCrowded {
		w.hasOverflowed = false
		w.emit(event.SightRegained{})
	}
	for id, x := range w.transactions { // unordered: each is judged alone
		if x.isStale(now) {
			delete(w.transactions, id)
			w.transactionBytes -= costOf(id)
		}
	}
}

// TopicDeleted is told of a topic that the cluster no longer has.
func (w *Witness) TopicDeleted(topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, g := range w.groups { // unordered: each is changed alike
		delete(g.topics, topic)
	}
	w.emit(event.TopicDeleted{Topic: topic})
}
