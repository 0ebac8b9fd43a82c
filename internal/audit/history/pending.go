package history

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// maxPendingBytes bounds what waits to be stored. At a quarter of it, it is stored without delay.
	maxPendingBytes = 32 << 20
	// What a series and a run are taken to cost, with the slack of the map and the slices that hold them.
	seriesCostBytes = 640
	runCostBytes    = 64
	// maxRunMillis is how long a run may go on growing, and so how exactly the time of a write is known.
	maxRunMillis = 100
	stripeCount  = 16
	// maxKeptBytes bounds the series that a stripe keeps once their runs are stored, as most will have more.
	maxKeptBytes = 256 << 10
	// maxRunsAhead bounds the room that such a series is given at once.
	maxRunsAhead = 64
)

// run is consecutive offsets, with the Unix milliseconds at which the first and the last were reached.
type run struct {
	first, last             int64
	firstMillis, lastMillis int64
}

func runAt(at time.Time, first, last int64) run {
	millis := at.UnixMilli()
	return run{first, last, millis, millis}
}

// seriesKey is one action on one partition, which a client takes over and over.
type seriesKey struct {
	topicID   [16]byte
	partition int32
	group     string
	Action
}

func (k *seriesKey) costBytes() int64 {
	return int64(seriesCostBytes + len(k.group) + len(k.ClientID) + len(k.MemberID) + len(k.TransactionalID) + len(k.LetterTopic))
}

// hint is a cheap hash that mostly tells the series of a stripe apart. A member id ends in random characters.
func (k *seriesKey) hint() uint32 {
	hint := uint32(k.topicID[1]) + uint32(k.partition)/stripeCount + uint32(len(k.Kind))
	hint = hint*31 + uint32(k.ProducerID)
	for i := max(len(k.MemberID)-3, 0); i < len(k.MemberID); i++ {
		hint = hint*31 + uint32(k.MemberID[i])
	}
	return hint
}

// series is the runs of one key, in the order in which they came.
type series struct {
	seriesKey
	runs []run
	// runsBefore is how many it had when they were last taken.
	runsBefore int
}

// extend grows the last run by next, if that loses nothing that a trace shows. Only writes and
// deliveries are joined: a commit's offset, and the order of a share group's steps, must stay exact.
func (s *series) extend(next run) bool {
	if len(s.runs) == 0 || s.Kind != Written && s.Kind != Served {
		return false
	}
	last := &s.runs[len(s.runs)-1]
	if next.first != last.last+1 || next.firstMillis < last.lastMillis || next.lastMillis-last.firstMillis > maxRunMillis {
		return false
	}
	last.last = next.last
	last.lastMillis = next.lastMillis
	return true
}

// pending holds the runs that are not stored yet. Any task may add, and one at a time may take.
//
// A partition always uses the same stripe, so its runs keep their order. bytes is the sum of the
// stripes' costs, and is above 0 whenever there is something to take.
type pending struct {
	stripes [stripeCount]stripe
	bytes   atomic.Int64
	// begun is notified when bytes rises from 0, and filling when it passes a quarter of its limit.
	begun, filling sched.Signal
}

type stripe struct {
	mu sched.Mutex
	// byKey has all series, which cost keyBytes. inOrder has those with runs, which cost costBytes with them.
	byKey               map[seriesKey]*series
	inOrder             []*series
	keyBytes, costBytes int64
	// recent has series that were last used, by their keys' hints. Comparing a key costs far less than hashing it.
	recent [512]*series
	// dropped is the time of the runs for which there was no room.
	dropped Gap
}

func (p *pending) init(host sched.Host) {
	for i := range p.stripes {
		p.stripes[i].mu.Init(host, sched.RankLeaf)
	}
}

func (p *pending) add(key *seriesKey, next run) {
	s := &p.stripes[(uint32(key.topicID[0])+uint32(key.partition))%stripeCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.find(key)
	if found != nil && found.extend(next) {
		return
	}
	cost := int64(runCostBytes)
	isFirst := found == nil || len(found.runs) == 0
	if isFirst {
		cost += key.costBytes()
	}
	if p.bytes.Load()+cost > maxPendingBytes {
		s.dropped.widen(timeOf(next.firstMillis), timeOf(next.lastMillis))
		return
	}
	if found == nil {
		found = s.begin(key)
	}
	if isFirst {
		found.runs = make([]run, 0, min(found.runsBefore, maxRunsAhead))
		s.inOrder = append(s.inOrder, found)
	}
	found.runs = append(found.runs, next)
	s.costBytes += cost
	p.charge(cost)
}

func (s *stripe) find(key *seriesKey) *series {
	recent := &s.recent[key.hint()%uint32(len(s.recent))]
	if *recent == nil || (*recent).seriesKey != *key {
		*recent = s.byKey[*key]
	}
	return *recent
}

func (s *stripe) begin(key *seriesKey) *series {
	if s.byKey == nil {
		s.byKey = map[seriesKey]*series{}
	}
	begun := &series{seriesKey: *key}
	s.byKey[*key] = begun
	s.keyBytes += key.costBytes()
	return begun
}

func (p *pending) charge(cost int64) {
	const hurryBytes = maxPendingBytes / 4
	after := p.bytes.Add(cost)
	before := after - cost
	if before == 0 {
		p.begun.Notify()
	}
	if before < hurryBytes && after >= hurryBytes {
		p.filling.Notify()
	}
}

// take empties the stripes of their runs. The gap is zero unless runs were dropped.
func (p *pending) take() (taken []series, dropped Gap) {
	for i := range p.stripes {
		var gap Gap
		taken, gap = p.takeStripe(taken, &p.stripes[i])
		if !gap.From.IsZero() {
			dropped.widen(gap.From, gap.Until)
		}
	}
	return taken, dropped
}

// takeStripe appends to taken.
func (p *pending) takeStripe(taken []series, s *stripe) ([]series, Gap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken = slices.Grow(taken, len(s.inOrder))
	for _, active := range s.inOrder {
		taken = append(taken, *active)
		active.runsBefore = len(active.runs)
		active.runs = nil
	}
	s.inOrder = nil
	if s.keyBytes > maxKeptBytes {
		s.byKey = nil
		s.keyBytes = 0
		clear(s.recent[:])
	}
	p.bytes.Add(-s.costBytes)
	s.costBytes = 0
	dropped := s.dropped
	s.dropped = Gap{}
	return taken, dropped
}
