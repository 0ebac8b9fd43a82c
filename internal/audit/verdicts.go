package audit

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const unbounded = math.MaxInt64

// verdict is what holds if a candidate is the owner's stream.
type verdict struct {
	// passage is what the owner skipped to get there. It is emptied once it has been judged.
	passage passage
	// repeat is why the owner would be served records again.
	repeat *repeat
}

// passage is owed offsets that a reader went past.
type passage struct {
	offsets Span
	cause   Cause
	at      time.Time
	members []Member
	// inferred is set if the reader was not seen to move. isUnexplained is set if it may have been
	// served those offsets where the audit could not see, so that they are a blind spot and no skip.
	inferred, isUnexplained bool
}

// passageOfStart is what an owner skipped if it starts at an offset after an assignment.
func (m *model) passageOfStart(at time.Time, t *tenure, start int64) passage {
	p := t.progress
	search := t.search
	// What an earlier owner was served, an application that seeks may have its own record of.
	passed := passage{offsets: Span{max(p.Floor, p.High), start}, cause: Seek, at: at, members: t.members()}
	listed := search.listingOf(start)
	switch {
	case search.hasAsked && start == search.told:
		passed.cause = CommitPastServed
	case !search.mustReset, listed == nil && search.told < 0 && p.Removed == "":
	default:
		passed.offsets.From = p.Floor
		passed.cause = p.causeOfReset(listed)
	}
	return passed
}

// causeOfReset names the reason for which an owner had no usable commit.
func (p *progress) causeOfReset(listed *listing) Cause {
	switch {
	case p.Removed != "":
		return p.Removed
	case listed == nil || listed.timestamp != latestTimestamp:
		return Seek
	case !p.Started && p.Previous == nil:
		return p.firstCause()
	default:
		return ResetToLatest
	}
}

// passageOfMove is what a reader skipped by going forward to an offset.
func (m *model) passageOfMove(at time.Time, t *tenure, old *candidate, to int64) passage {
	passed := passage{offsets: Span{old.next, to}, cause: ResetToLatest, at: at, members: []Member{t.asMember()}}
	if old.wentOutOfRange {
		passed.offsets.From = 0
		// A commit of what it was served may still be on its way from the coordinator.
		passed.inferred = m.inCluster && old.next > t.progress.Floor
	} else if old.next >= t.peers.log.known.From {
		passed.cause = Seek
		passed.offsets.From = max(old.next, old.servedBefore)
	}
	passed.offsets.From = max(passed.offsets.From, t.progress.Floor)
	return passed
}

// replacePassage is for a reader that skips again before its last skip could be judged.
func (m *model) replacePassage(t *tenure, c *candidate, next passage) {
	if !next.offsets.Empty() {
		m.blindSpot(t.progress, t.reasonForDoubt(), c.passage.offsets, c.passage.at)
		c.passage = next
	}
}

// passages returns what every candidate passed, and the span of what any of them did.
func (t *tenure) passages() (common passage, hull Span) {
	for i, c := range t.candidates {
		hull = hull.hull(c.passage.offsets)
		if i == 0 || c.passage.offsets.To < common.offsets.To {
			common = c.passage
		}
	}
	for _, c := range t.candidates {
		common.offsets = common.offsets.Within(c.passage.offsets)
		common.inferred = common.inferred || c.passage.inferred || c.guessed
		common.isUnexplained = common.isUnexplained || c.passage.isUnexplained || t.interrupted
	}
	return common, hull
}

// judgeMove reports what the owner skipped to get where it is.
func (m *model) judgeMove(t *tenure, level doubt) {
	if len(t.candidates) == 0 {
		return
	}
	p := t.progress
	common, hull := t.passages()
	var certain spanSet
	if level < stray && !common.isUnexplained {
		m.skip(p, common.offsets, common.cause, common.at, common.inferred || level == likely, common.members...)
		certain.add(common.offsets)
	}
	reason := t.reasonForDoubt()
	if common.isUnexplained {
		reason = Interrupted
	}
	for _, part := range certain.outside(hull) {
		m.blindSpot(p, reason, part, t.candidates[0].startedAt)
		p.High = max(p.High, part.To)
	}
	for _, c := range t.candidates {
		c.passage = passage{}
	}
	if level < stray && t.search != nil && t.search.reason != reconnection {
		m.noteStart(t, common, level == noDoubt && !common.inferred)
	}
	m.followCommit(p)
}

// noteStart records the position that an owner has found after an assignment.
func (m *model) noteStart(t *tenure, passed passage, isSure bool) {
	p := t.progress
	search := t.search
	lowest := slices.MinFunc(t.candidates, byFrom)
	if search.reason == assignment {
		if isSure && !p.Started && p.Previous == nil {
			// A group is owed all from its first position on, which is no later than this.
			first := slices.MaxFunc(t.candidates, byFrom).from
			for _, l := range m.unusedListings(t) {
				first = max(first, l.offset)
			}
			p.oweFrom(first, t.servedTo())
			for _, c := range t.candidates {
				c.servedBefore = min(c.servedBefore, p.High)
			}
		}
		if passed.cause != Seek && !passed.offsets.Empty() {
			p.Floor = max(p.Floor, passed.offsets.To)
		}
		p.inherited = false
		p.Removed = ""
	}
	if search.mustReset && len(t.candidates) == 1 {
		listed := search.listingOf(lowest.from)
		t.startsAtEarliest = listed != nil && listed.timestamp == earliestTimestamp
	}
	m.urgent = m.urgent || !p.Started
	p.Started = true
	t.hasStarted = true
	p.count(m.mark, tally{Starts: 1})
}

func byFrom(a, b *candidate) int { return cmp.Compare(a.from, b.from) }

// servedTo is where all that the candidates have been served ends.
func (t *tenure) servedTo() (end int64) {
	for _, c := range t.candidates {
		end = max(end, c.servedUpTo())
	}
	return end
}

// startAtCommit judges the commit that an owner who is not reading has been told of.
func (m *model) startAtCommit(at time.Time, t *tenure, told int64) {
	p := t.progress
	if told < 0 || told > t.peers.log.known.To {
		return
	}
	if !p.Started && p.Previous == nil {
		p.oweFrom(told, 0)
		p.Started = true
		return
	}
	m.skip(p, Span{max(p.Floor, p.High), told}, CommitPastServed, at, false, t.members()...)
}

// conclude judges all that is open in a tenure, as no more evidence will come.
func (m *model) conclude(at time.Time, t *tenure) {
	p := t.progress
	t.doubtRecentResets(at)
	m.settle(at, t)
	level := t.greatestDoubt()
	if level == likely && m.mayNotHaveRead(at, t) {
		level = stray
	}
	m.judgeMove(t, level)
	m.account(t)
	for _, c := range t.candidates {
		m.blindSpot(p, t.reasonForDoubt(), Span{c.countedTo, c.next}, at)
		c.countedTo = c.next
	}
	if len(t.candidates) == 0 {
		m.blindSpot(p, t.reasonForDoubt(), t.unclaimed, at)
		p.High = max(p.High, t.unclaimed.To)
	}
	t.unclaimed = Span{}
	m.giveUpOnLookalike(at, t)
	if t.interrupted {
		p.High = max(p.High, t.peers.servedTo)
	}
	t.remember()
}

// mayNotHaveRead tells whether an owner that stops now may never have begun, so that a namesake's start is no skip of its own.
func (m *model) mayNotHaveRead(at time.Time, t *tenure) bool {
	if t.search == nil || t.search.reason != assignment || !t.peers.areSeveral() {
		return false
	}
	_, passed := t.passages()
	return !passed.Empty() && (at.Sub(t.search.since) <= startWindow || len(m.unusedListings(t)) > 0)
}

// doubtRecentResets is for an owner that stops just after it has listed the end of the log. A client
// that announces its readers lists both ends wherever it is going, so it may have been about to go back.
// If there is still no commit, the next owner's reset shows what is skipped.
func (t *tenure) doubtRecentResets(at time.Time) {
	for _, c := range t.candidates {
		if c.passage.inferred && c.wasAnnounced() && at.Sub(c.passage.at) <= startWindow {
			c.passage = passage{}
		}
	}
}

// concludeAll judges all that is open in a progress that this node is about to stop following.
func (m *model) concludeAll(at time.Time, p *progress) {
	if p.tenure != nil {
		m.conclude(at, p.tenure)
	}
	for _, zombie := range p.zombies {
		m.account(zombie)
	}
	m.reportSetBack(p)
	m.declareUnseen(at, p)
}

// openDoubts returns what a tenure's doubts stand for at present: an inferred skip, or a blind spot.
func (m *model) openDoubts(t *tenure) (open []suspicion) {
	p := t.progress
	common, unsure := t.passages()
	if len(t.candidates) == 0 {
		unsure = t.unclaimed
	}
	if t.greatestDoubt() < stray && !common.isUnexplained && !common.offsets.Empty() {
		for _, part := range p.Reported.outside(common.offsets) {
			open = append(open, m.suspicionOf(p, Skipped, common.cause, part, common.at, common.members...).inferredIf(true))
		}
		if common.offsets == unsure {
			unsure = Span{}
		}
	}
	for _, c := range t.candidates {
		if t.doubtOf(c) == stray {
			unsure = unsure.hull(Span{c.countedTo, c.next})
		}
	}
	unsure = unsure.hull(t.lookalike.offsets())
	if !unsure.Empty() {
		open = append(open, m.newSuspicion(unseen, t.reasonForDoubt(), p.Group, p.Partition, unsure, t.since))
	}
	return open
}
