package audit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// Filter chooses what a report is about. An empty field matches all.
type Filter struct {
	Group string `json:"Group"`
	Topic string `json:"Topic"`
	// Since is a mark. What the audit found before it was set is left out.
	Since int64 `json:"Since,omitempty"`
}

func (f Filter) matches(group, topic string) bool {
	return (f.Group == "" || f.Group == group) && f.matchesTopic(topic)
}

func (f Filter) matchesTopic(topic string) bool { return f.Topic == "" || f.Topic == topic }

// Report is the answer to a query. None of its lists is nil.
type Report struct {
	// Findings are in the order of their discovery, with present states last.
	Findings   []Finding   `json:"findings"`
	Covered    Coverage    `json:"covered"`
	BlindSpots []BlindSpot `json:"blind_spots"`
	// Dropped counts the findings that were forgotten to keep within the limits.
	Dropped int64 `json:"dropped"`
	// IsForProxysLogin is set if the asker looks through a proxy's own login. Restrict then hides the names
	// in a blind spot that the cluster refuses to that login, but not that there is one.
	IsForProxysLogin bool `json:"-"`
}

// BlindSpot is something that the audit could not see, so that findings may be missing.
type BlindSpot struct {
	Cause Cause `json:"cause"`
	// Kinds are those of the findings that may be missing.
	Kinds []Kind `json:"kinds"`
	// Group and Topic are empty if it concerns all.
	Group string `json:"group"`
	Topic string `json:"topic"`
	// Offsets is nil if it concerns no partition in particular, or its topic is gone.
	Offsets *BlindOffsets `json:"offsets,omitempty"`
	// Node is set for a node that is down, or keeps no audit.
	Node        *int32 `json:"node,omitempty"`
	Explanation string `json:"explanation"`
	Fix         string `json:"fix"`
}

// BlindOffsets is where a blind spot lies.
type BlindOffsets struct {
	Partition   int32 `json:"partition"`
	FirstOffset int64 `json:"first_offset"`
	LastOffset  int64 `json:"last_offset"`
}

// kindsOfAnOwner are the kinds that are found by following a partition's owner.
var kindsOfAnOwner = []Kind{Skipped, Redelivered}

func (s BlindSpot) isSameAs(other BlindSpot) bool { return s.Explanation == other.Explanation }

func (s BlindSpot) withoutNames() BlindSpot {
	return BlindSpot{
		Cause: s.Cause, Kinds: s.Kinds, Fix: s.Fix,
		Explanation: fmt.Sprintf("A group or a topic that the proxy's own login may not describe has the blind spot %s, so findings of the kinds %v may be missing.", s.Cause, s.Kinds),
	}
}

func blindSpotOf(f Finding) BlindSpot {
	spot := BlindSpot{Cause: f.Cause, Kinds: kindsOfAnOwner, Group: f.Group, Topic: f.Topic, Explanation: f.Explanation, Fix: f.Fix}
	switch f.Cause {
	case Interrupted:
		spot.Kinds = []Kind{Skipped, Redelivered, AbortedRead, Archived}
	case Bypassed, CannotAsk, UnknownProtocol, TooManyMembers:
		spot.Kinds = kindsOfAGroup
	case deletedUnchecked, unreadable:
		spot.Cause = Interrupted
		spot.Kinds = []Kind{AbortedRead}
	case WritesUnseen:
		spot.Kinds = []Kind{DuplicateWrite}
	}
	if !f.TopicDeleted {
		spot.Offsets = &BlindOffsets{f.Partition, f.FirstOffset, f.LastOffset}
	}
	return spot
}

func blindSpotOfNode(node int32) BlindSpot {
	return BlindSpot{
		Cause: NodeDown, Kinds: Kinds, Node: &node,
		Explanation: fmt.Sprintf("Node %d is down, so findings in the partitions that it led may be missing.", node),
		Fix:         "Start the node, or remove it from the cluster.",
	}
}

// BlindSpotOfSwitchedOff is for a node of a cluster that keeps no audit.
func BlindSpotOfSwitchedOff(node int32) BlindSpot {
	return BlindSpot{
		Cause: SwitchedOff, Kinds: Kinds, Node: &node,
		Explanation: fmt.Sprintf("The audit is off on node %d, so findings in the partitions that it leads are missing.", node),
		Fix:         "Start it without weir.audit.enable=false.",
	}
}

var blindSpotOfSkippedRun = BlindSpot{
	Cause: SwitchedOff, Kinds: Kinds, Fix: fixMark,
	Explanation: "A node has run with the audit off, so findings from that time are missing.",
}

func blindSpotOfDropped(kind Kind) BlindSpot {
	spot := BlindSpot{
		Cause: Dropped, Kinds: []Kind{kind}, Fix: fixMark,
		Explanation: fmt.Sprintf("Some findings of the kind %s were dropped to keep within the audit's limits.", kind),
	}
	if kind == unseen {
		spot.Kinds = kindsOfAnOwner
		spot.Explanation = "Some blind spots were dropped to keep within the audit's limits."
	}
	return spot
}

// Names returns the groups and the topics that a report mentions.
func (r Report) Names() (groups, topics []string) {
	groupSet, topicSet := map[string]bool{}, map[string]bool{}
	r.Restrict(func(group, topic string) bool {
		groupSet[group] = true
		topicSet[topic] = true
		return true
	})
	delete(groupSet, "")
	delete(topicSet, "")
	return slices.Sorted(maps.Keys(groupSet)), slices.Sorted(maps.Keys(topicSet))
}

// Restrict leaves out what concerns a group or topic that is not allowed. Either name may be empty.
func (r *Report) Restrict(isAllowed func(group, topic string) bool) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool { return !isAllowed(f.Group, f.Topic) })
	var nameless []BlindSpot
	r.BlindSpots = slices.DeleteFunc(r.BlindSpots, func(s BlindSpot) bool {
		if isAllowed(s.Group, s.Topic) {
			return false
		}
		if spot := s.withoutNames(); r.IsForProxysLogin && !slices.ContainsFunc(nameless, spot.isSameAs) {
			nameless = append(nameless, spot)
		}
		return true
	})
	r.BlindSpots = append(r.BlindSpots, nameless...)
	r.Covered.Readers = slices.DeleteFunc(r.Covered.Readers, func(c ReaderCoverage) bool { return !isAllowed(c.Group, c.Topic) })
	r.Covered.Topics = slices.DeleteFunc(r.Covered.Topics, func(c TopicCoverage) bool { return !isAllowed("", c.Topic) })
	r.Covered.addUp()
}

// Report covers every request that was answered before the call, for which it may
// wait half a second, or closingTime, and in a proxy markerPatience more. The findings that it returns with an id have been stored.
func (a *Audit) Report(t *sched.Task, filter Filter) (Report, error) {
	if err := a.judgeAll(t); err != nil {
		return Report{}, err
	}
	if err := a.flushing.Acquire(t, 1); err != nil {
		return Report{}, err
	}
	defer a.flushing.Release(1)
	if err := a.store(t); err != nil { // another flush may have come between, and failed
		return Report{}, err
	}
	a.lockModel()
	present := a.model.presentStates(filter)
	covered := a.model.coverage(filter)
	outOfSight := a.model.groupsOutOfSight(filter)
	a.mu.Unlock()

	for _, topic := range a.env.Logs.Topics() {
		if filter.matchesTopic(topic.Name) {
			covered.Topics = append(covered.Topics, TopicCoverage{Topic: topic.Name, DuplicateWrites: topic.DigestsWrites})
		}
	}
	report := Report{Findings: []Finding{}, BlindSpots: outOfSight, Covered: mergeCoverage([]Coverage{covered}), Dropped: a.ledger.dropped.Findings}
	for _, f := range slices.Concat(a.ledger.list(filter), a.copies.list(filter), a.presentFindings(t, present)) {
		topicID := a.env.Logs.TopicID(f.Topic)
		f.TopicDeleted = topicID == "" || f.TopicID != "" && f.TopicID != topicID
		if f.Kind == unseen {
			report.BlindSpots = append(report.BlindSpots, blindSpotOf(f))
		} else {
			report.Findings = append(report.Findings, f)
		}
	}
	report.BlindSpots = append(report.BlindSpots, a.blindSpotsOfOpenReads(filter)...)
	for _, kind := range slices.Sorted(maps.Keys(a.ledger.dropped.Marks)) {
		if a.ledger.dropped.Marks[kind] >= filter.Since {
			report.BlindSpots = append(report.BlindSpots, blindSpotOfDropped(kind))
		}
	}
	if a.offAtMark != nil && *a.offAtMark >= filter.Since {
		report.BlindSpots = append(report.BlindSpots, blindSpotOfSkippedRun)
	}
	return report, nil
}

// judgeAll waits until all that has happened can be judged, and stores the result.
func (a *Audit) judgeAll(t *sched.Task) error {
	a.catchUpWithNodes(t)
	a.lockModel()
	settled := a.model.settledAt()
	a.mu.Unlock()
	if settled.After(t.Now()) {
		if err := t.Sleep(settled.Sub(t.Now())); err != nil {
			return err
		}
	}
	if _, err := a.flush(t, true); err != nil {
		return err
	}
	return a.settleOpenReads(t)
}

// presentStates lists what holds now, and goes when a commit or an owner's next step mends it.
func (m *model) presentStates(filter Filter) (present []suspicion) {
	m.eachProgress(func(p *progress) {
		t := p.tenure
		if t == nil || !filter.matches(p.Group, p.Topic) || m.obstacleTo(p.Group) != "" {
			return
		}
		if p.setBack != nil {
			present = append(present, *p.setBack)
		}
		if t.settlesAt.IsZero() {
			present = append(present, m.openDoubts(t)...)
		}
		if p.Committed < 0 && t.askedOver != 0 && !t.startsAtEarliest {
			present = append(present, m.newSuspicion(AtRisk, NoCommit, p.Group, p.Partition, Span{p.Floor, unbounded}, t.since, t.asMember()))
		}
	})
	// An owner that has done nothing since a mark is some earlier test's.
	return slices.DeleteFunc(present, func(s suspicion) bool {
		return filter.Since > 0 && s.Kind != unseen && s.At.UnixMilli() < filter.Since && m.progressOf(s.Group, partitionOf(&s.Finding)).tallySince(filter.Since) == tally{}
	})
}

func (a *Audit) presentFindings(t *sched.Task, present []suspicion) (findings []Finding) {
	add := func(s suspicion, offsets Span) {
		s.FirstOffset = offsets.From
		s.Records = offsets.count()
		s.LastOffset = offsets.From + cmp.Or(s.Records, 1) - 1
		s.explain()
		findings = append(findings, s.Finding)
	}
	for _, s := range present {
		if s.Cause != NoCommit {
			a.checkAgainstLog(t, s, func(s suspicion, runs ...Span) {
				for _, run := range slices.DeleteFunc(runs[:min(len(runs), maxEpisodeFindings)], Span.Empty) {
					add(s, run)
				}
			})
		} else if log := a.logOf(&s.Finding); log != nil {
			bounds := log.Bounds()
			add(s, s.offsets.Within(Span{bounds.Start, bounds.HighWatermark}))
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return findings
}

// ErrUnknownMark is the answer to a mark that this broker never set.
var ErrUnknownMark = errors.New("this broker has set no such mark; get one with `weir audit --mark`")

const markPrefix = "mark-"

// FormatMark returns a mark as users see it.
func FormatMark(mark int64) string { return markPrefix + strconv.FormatInt(mark, 10) }

// ParseMark undoes FormatMark.
func ParseMark(text string) (int64, error) {
	digits, hasPrefix := strings.CutPrefix(strings.TrimSpace(text), markPrefix)
	mark, err := strconv.ParseInt(digits, 10, 64)
	if !hasPrefix || err != nil || mark <= 0 {
		return 0, fmt.Errorf("%q is no mark; get one with `weir audit --mark`", text)
	}
	return mark, nil
}

// Mark returns the last mark that was set, or 0.
func (a *Audit) Mark() int64 {
	a.lockModel()
	defer a.mu.Unlock()
	return a.model.mark
}

// NextMark returns a mark above the last. Marks follow the clock where they can, so
// that those of a broker that has been replaced are not taken for its successor's.
func NextMark(last int64, now time.Time) int64 { return max(last+1, now.UnixMilli()) }

// SetMark judges all that has happened, and then has what follows bear a mark.
func (a *Audit) SetMark(t *sched.Task, mark int64) error {
	if err := a.judgeAll(t); err != nil {
		return err
	}
	a.lockModel()
	a.model.mark = max(a.model.mark, mark)
	a.mu.Unlock()
	_, err := a.flush(t, false)
	return err
}
