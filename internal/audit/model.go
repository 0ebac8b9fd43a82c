package audit

import (
	"container/list"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// Limits on what the model keeps. Past one it forgets, which can hide a finding but
// never makes one up. It leaves a blind spot where that matters to a gate.
const (
	MaxTracked    = 100_000 // pairs of a group and a partition, and of a group and a topic
	trackedBytes  = 1300    // what each of those takes
	maxStreams    = 1 << 20
	maxSuspicions = 10_000 // of the unexpected, and as many of the expected
	maxAborters   = 10_000
	maxLeavers    = 10_000
)

// model is what the audit knows of groups and readers. It has no lock, clock or I/O.
type model struct {
	maxTracked int

	topicID   func(topic string) string
	inCluster bool
	inProxy   bool
	// mark is the last one that was set. Findings and counts bear it.
	mark int64
	// crashedAt is when the node started, if its last run did not stop in order.
	crashedAt time.Time

	logs    map[event.Partition]*logModel
	members map[memberKey]*member
	// assignees has, in a cluster, the members that each partition is assigned to, wherever it is led.
	assignees     map[event.Partition][]*member
	connections   map[uint64]*connection
	subscriptions map[subscriptionKey]*subscription
	// orphans has the members that owned a partition when its topic was deleted.
	orphans map[event.Partition][]*member
	// tracked holds each *progress and *subscription, least recently changed first.
	tracked list.List
	streams int
	// rememberedWrites counts the records in every log's recentWrites.
	rememberedWrites int

	// leavers holds, by connection, the departures that a rejoin would show to be overruns.
	leavers     map[uint64][]*departure
	aborts      map[int64]aborts // by producer id
	lastAbortAt time.Time
	// obstacles has, behind a proxy, why some groups cannot be seen now.
	obstacles map[string]Cause

	// What the next review must look at.
	settling []*tenure
	advanced []*stream
	stalled  []*departure
	waiting  []*progress // each has something that falls due

	yield   yield
	changed map[tracked]bool // false is a removal
	urgent  bool             // a change must not wait for saveInterval
}

// yield is what the model has for the audit's task.
type yield struct {
	suspicions []suspicion
	expected   int // how many of them are
	revisions  []revision
	reads      []uncommittedRead
	deliveries []event.Delivered
	dropped    map[findingClass]int64
}

func newModel(topicID func(string) string) model {
	return model{
		topicID:       topicID,
		maxTracked:    MaxTracked,
		logs:          map[event.Partition]*logModel{},
		members:       map[memberKey]*member{},
		assignees:     map[event.Partition][]*member{},
		orphans:       map[event.Partition][]*member{},
		connections:   map[uint64]*connection{},
		subscriptions: map[subscriptionKey]*subscription{},
		leavers:       map[uint64][]*departure{},
		aborts:        map[int64]aborts{},
		obstacles:     map[string]Cause{},
		changed:       map[tracked]bool{},
	}
}

// logModel is all that concerns one partition.
type logModel struct {
	name    event.Partition
	groups  map[string]*progress
	readers map[identity]*namesakes
	writes  recentWrites
	// digestedAtMark is the model's mark when a write was last compared with them.
	digestedAtMark int64
	// hasForgottenSharer is set once a proved one has had to make room. Any identity may then be that one.
	formerSharers      []formerSharer
	hasForgottenSharer bool
	// outsiders are the last readers that went without having been any group's.
	outsiders []outsider
	// referrals are the last readers that were sent to followers.
	referrals []referral
	// hasHadZombie spares most logs the search for one.
	hasHadZombie bool

	// known is the log's offsets when last seen. Its real start and end are no lower.
	known Span
	// servedTo is where all that this node has served to anybody ends.
	servedTo int64
	// servedAtMark is the model's mark when records were last served.
	servedAtMark int64

	// In a cluster: whether this node leads it, and where it ended when that began.
	isLed      bool
	endWhenLed int64
	// takenOverAt is when it began, if the log had records.
	takenOverAt time.Time
}

func (m *model) log(name event.Partition) *logModel {
	log := m.logs[name]
	if log == nil {
		log = &logModel{name: name, groups: map[string]*progress{}, readers: map[identity]*namesakes{}}
		m.logs[name] = log
	}
	return log
}

func (log *logModel) add(p *progress) {
	log.groups[p.Group] = p
	p.log = log
	log.hasHadZombie = log.hasHadZombie || p.Zombie != nil
}

func (log *logModel) learn(offsets Span) {
	log.known = Span{max(log.known.From, offsets.From), max(log.known.To, offsets.To)}
}

// holds tells whether a consumer could start at an offset.
func (log *logModel) holds(offset int64) bool {
	return log.known.From <= offset && offset <= log.known.To
}

// sighting is what comes with an event. The logs are read before the audit is locked.
type sighting struct {
	at time.Time
	// origin is the node that saw the event.
	origin int32
	// ends has the end offsets of each topic that a join or an assignment names.
	ends map[string][]int64
	// offsets are those of the log that an OffsetFetch or a tool's commit names.
	offsets Span
}

// fold takes any event but a fetch.
func (m *model) fold(seen sighting, e event.Event) {
	switch e := e.(type) {
	case event.OutOfRange:
		m.log(e.Partition).learn(Span{From: e.LogStart})
	case event.OffsetListed:
		m.offsetListed(seen.at, e)
	case event.Referred:
		m.referred(seen.at, e)
	case event.FetchSessionClosed:
		m.sessionClosed(e.Connection)
	case event.Disconnected:
		m.disconnected(seen.at, e.Connection)
	case event.JoinRequested:
		m.subscribe(e.Group, e.Topics, seen.ends)
		m.rejoined(e)
	case event.Assigned:
		m.assigned(seen, e)
	case event.MemberLeft:
		m.memberLeft(seen, e)
	case event.OffsetFetched:
		m.offsetFetched(seen, e)
	case event.Committed:
		m.committed(seen, e)
	case event.CommitRefused:
		m.commitRefused(seen, e)
	case event.CommitDecided:
		m.commitDecided(seen, e)
	case event.OffsetRemoved:
		m.offsetRemoved(seen, e)
	case event.TransactionDecided:
		m.transactionDecided(seen.at, e)
	case event.Written:
		m.written(seen.at, e)
	case event.WriteInDoubt:
		m.remember(m.log(e.Partition), writtenBatch{e.Digests, e.ProducerID})
	case event.TopicDeleted:
		m.forgetTopic(seen.at, e.Topic)
	case event.SightLost:
		m.obstacles[e.Group] = Cause(e.Obstacle)
	case event.SightRegained:
		m.regainSight(seen.at, e)
	case event.CommitFound:
		m.commitFound(seen, e)
	default:
		m.foldShare(seen.at, e)
	}
}

// review judges the owners that have had time to settle, and what has been served since the last review.
func (m *model) review(now time.Time) {
	for _, t := range m.settling {
		if !now.Before(t.settlesAt) {
			m.settle(now, t)
		}
	}
	m.settling = slices.DeleteFunc(m.settling, func(t *tenure) bool {
		t.isListed = !t.settlesAt.IsZero()
		return !t.isListed
	})
	advanced := m.advanced
	m.advanced = make([]*stream, 0, len(advanced))
	m.yield.deliveries = slices.Grow(m.yield.deliveries, len(advanced))
	m.yield.reads = slices.Grow(m.yield.reads, len(advanced))
	for _, s := range advanced {
		s.advanced = false
		m.reviewStream(s)
	}
	m.reviewStalled(now)
	m.waiting = slices.DeleteFunc(m.waiting, func(p *progress) bool {
		m.reviewUnseen(now, p)
		m.reviewSetBack(now, p)
		p.isWaiting = p.setBack != nil || !p.unseenDueAt.IsZero()
		return !p.isWaiting
	})
}

// await has reviews look at a progress until nothing of it is due any more.
func (m *model) await(p *progress) {
	if !p.isWaiting {
		p.isWaiting = true
		m.waiting = append(m.waiting, p)
	}
}

// hasWorkDue tells whether a later review will have work, even if no event comes.
func (m *model) hasWorkDue() bool {
	return len(m.changed) > 0 || len(m.settling) > 0 || len(m.waiting) > 0 || len(m.stalled) > 0
}

// settledAt is when all that has happened so far can be judged, or the zero time.
func (m *model) settledAt() (at time.Time) {
	if !m.lastAbortAt.IsZero() {
		at = m.lastAbortAt.Add(settleTime)
	}
	for _, t := range m.settling {
		at = later(at, t.settlesAt)
	}
	for _, d := range m.stalled {
		if d.mayRejoin {
			at = later(at, d.hangsUpBy)
		}
	}
	for _, p := range m.waiting {
		at = later(at, p.unseenDueAt)
	}
	return at
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
