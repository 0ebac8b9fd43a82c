package audit

import (
	"slices"
	"time"
)

// KafkaJS seeks by committing an offset and then fetching there. A partition's leader or a proxy may
// see the fetch before the commit, and would take the one for a rewind and the other for a backward
// commit that no fetch followed. So a tenure keeps its last seeks, to pair them with commits that come late.

// maxSeeks bounds those of one tenure.
const maxSeeks = 64

// seek is a candidate's jump to an offset.
type seek struct {
	*repeat
	offset int64
	// gaps is the progress's count of them at that time.
	gaps int
}

type recentSeeks struct {
	seeks []seek
	// forgotten is the last that had to make room. It stands for a seek to any offset.
	forgotten *seek
}

// mayAwaitCommit tells whether a commit that was made before a seek may be arriving only now.
// After a gap in a coordinator's events, it may be late by any time.
func (p *progress) mayAwaitCommit(now time.Time, s seek) bool {
	return now.Sub(s.at) <= setBackPatience || s.gaps != p.gaps
}

// noteSeek sees a stream begin that is about to become a candidate.
func (t *tenure) noteSeek(c *candidate) {
	p := t.progress
	p.noteFetchAt(c.start)
	jumps := slices.ContainsFunc(t.candidates, func(old *candidate) bool { return old.next != c.start })
	if !jumps && !c.repeat.isBelowCommit {
		return
	}
	t.seeks = slices.DeleteFunc(t.seeks, func(s seek) bool { return !p.mayAwaitCommit(c.repeat.at, s) })
	if len(t.seeks) == maxSeeks {
		t.forgotten = new(t.seeks[0])
		t.forgotten.excuse()
	}
	t.seeks = appendBounded(t.seeks, seek{c.repeat, c.start, p.gaps}, maxSeeks)
}

// hasSought tells whether the owner may just have gone to an offset.
func (t *tenure) hasSought(now time.Time, offset int64) bool {
	p := t.progress
	if t.forgotten != nil && p.mayAwaitCommit(now, *t.forgotten) {
		return true
	}
	return slices.ContainsFunc(t.seeks, func(s seek) bool { return s.offset == offset && p.mayAwaitCommit(now, s) })
}

// excuseSeeks takes the late news of a backward commit, which the owner's last seeks may have overtaken.
func (t *tenure) excuseSeeks(now time.Time, commit int64) {
	for _, s := range t.seeks {
		if s.offset >= commit && t.progress.mayAwaitCommit(now, s) {
			s.excuse()
		}
	}
}

// excuse makes a refetch of a rewind, unless that has been confirmed.
func (r *repeat) excuse() {
	if r.isBelowCommit && !r.isConfirmed {
		r.cause = Refetch
		r.isBelowCommit = false
	}
}
