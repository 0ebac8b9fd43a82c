package verdict

import (
	"fmt"
	"math"

	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/scenario"
)

type why struct{ cause, explanation string }

func because(cause, format string, values ...any) why {
	return why{cause, fmt.Sprintf(format, values...)}
}

// life is one run of an actor's process.
type life struct {
	name          string
	gone, crashed bool
	// evictions counts the times that its group went on without it.
	evictions, evictionsAtPoll int
	held                       []*fate
}

// release forgets the records that the application had in hand.
func (l *life) release() {
	for _, f := range l.held {
		if f.holder == l {
			f.holder = nil
		}
	}
	l.held = nil
}

// fate is what one group has done with one record.
type fate struct {
	// processed does not count a pipeline's work, which its output shows.
	processed int
	// holder has the record in hand; reader is the last that had.
	holder, reader *life
	// worker is the last to process it.
	worker *life
	// evictions is the worker's count at the poll that gave it the record.
	evictions int
	failure   string
	// settled is set once a share group will not deliver it again.
	settled bool
	// returned says why a share group last took it back.
	returned       why
	lost, repeated why
}

// cursor is one group's standing in one partition.
type cursor struct {
	first, commit, position int64
	// reset is where auto.offset.reset last went.
	reset int64
	// trimmedBelow is the log's start when the group was last found to be behind it.
	trimmedBelow int64
	// setByHand is true while the commit is an administrator's, and removedCommit
	// from its expiry or deletion until a consumer finds that out.
	setByHand, removedCommit bool
	owner                    *life
	// moved is the cause of the last jump, and jumps are those that passed records.
	moved client.PositionCause
	jumps []jump
}

type jump struct {
	to int64
	why
}

type group struct {
	name   string
	topics []string
	share  bool
	// endsAtJoin is nil until the first request to join.
	endsAtJoin map[client.Partition]int64
	cursors    map[client.Partition]*cursor
	fates      map[Place]*fate
}

func newGroup(s *scenario.Scenario, spec scenario.Group) *group {
	g := &group{name: spec.Name, cursors: map[client.Partition]*cursor{}, fates: map[Place]*fate{}}
	g.topics, g.share = s.Reads(spec.Name)
	for _, commit := range spec.Committed {
		c := g.cursor(client.Partition{Topic: commit.Topic, Index: int32(commit.Partition)})
		c.first, c.commit = int64(commit.Offset), int64(commit.Offset)
	}
	return g
}

func (g *group) cursor(p client.Partition) *cursor {
	if g.cursors[p] == nil {
		g.cursors[p] = &cursor{first: math.MaxInt64, commit: -1, position: -1, reset: -1}
	}
	return g.cursors[p]
}

func (c *cursor) begin(offset int64) {
	if c.first == math.MaxInt64 {
		c.first = offset
	}
}

func (g *group) fate(place Place) *fate {
	if g.fates[place] == nil {
		g.fates[place] = &fate{}
	}
	return g.fates[place]
}

func (g *group) owes(place Place) bool {
	return place.Offset >= g.cursor(place.In()).first || g.endsAtJoin != nil && place.Offset >= g.endsAtJoin[place.In()]
}

// passed reports whether the group, left to itself, will never come to the record.
func (g *group) passed(place Place) bool {
	c := g.cursor(place.In())
	if c.owner != nil && !c.owner.gone && c.position >= 0 {
		return place.Offset < c.position
	}
	return place.Offset < max(c.commit, c.reset) || g.fate(place).settled
}

func (g *group) whyLost(place Place, r *record) why {
	f, c := g.fate(place), g.cursor(place.In())
	switch {
	case f.lost != why{}:
		return f.lost
	case f.failure == scenario.ThenDeadLetter:
		return because("dead-lettered", "%s could not process them, and wrote them to its dead-letter topic", f.reader.name)
	case f.failure == scenario.ThenReject && f.settled:
		return because("rejected", "%s could not process them, and rejected them", f.reader.name)
	case f.failure == scenario.ThenSkip:
		return because("failed", "%s could not process them, and went on", f.reader.name)
	case f.reader == nil && r.compacted:
		return because("compacted", "compaction removed them before the group read them; their keys have later records")
	case f.reader == nil && c.trimmedBelow > place.Offset:
		return because("removed-before-read", "retention or a deletion removed them before the group read them")
	}
	for _, jump := range c.jumps {
		if place.Offset < jump.to && (f.reader == nil || jump.cause == resetCause) {
			return jump.why
		}
	}
	switch {
	case f.reader == nil:
		return because("skipped", "the group moved past them without being given them")
	case f.reader.gone && f.worker == nil:
		return because("committed-before-processing", "they were committed or acknowledged while %s had yet to process them, and then it died", f.reader.name)
	case f.worker != nil && f.processed == 0:
		return because("output-failed", "%s processed them, but the output was never written, and it went on", f.worker.name)
	}
	return because("failed", "%s could not process them, and its next poll or commit passed them", f.reader.name)
}

const resetCause = "reset-to-latest"

// whyRepeated explains the second processing of a record, as it happens.
func (g *group) whyRepeated(f *fate, c *cursor, by *life) why {
	const evicted = "%s processed them, but the group went on without it before it could commit"
	switch {
	case g.share && f.worker.crashed:
		return because("crash-before-acknowledgement", "%s processed them, and died before its acknowledgement was sent", f.worker.name)
	case g.share && f.returned != why{}:
		return f.returned
	case g.share:
		return because("not-acknowledged", "%s processed them, but the broker had no acknowledgement in time", f.worker.name)
	case c.moved == client.FromSeek:
		return because("seek", "the application sought back to them")
	case f.worker.crashed && c.moved != byRemoval && c.moved != byAdministrator:
		return because("crash-before-commit", "%s processed them, and died before a commit covered them", f.worker.name)
	case c.moved == byRemoval:
		return because("offsets-removed", "the group's commit had expired or been deleted, so auto.offset.reset applied again")
	case c.moved == byAdministrator:
		return because("offsets-reset", "the group's offsets were set back")
	case f.worker.evictions > f.evictions:
		return because("evicted-before-commit", evicted, f.worker.name)
	case by.evictions > by.evictionsAtPoll:
		return because("evicted-before-commit", evicted, by.name)
	}
	return because("not-committed", "%s processed them, and no commit covered them when the partition was next read from the group's offset", f.worker.name)
}

// Two causes of a jump that the client cannot tell from the ordinary ones.
const (
	byAdministrator client.PositionCause = "administrator"
	byRemoval       client.PositionCause = "removal"
)
