package seglog

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// Damage is one fault in a log's files.
type Damage struct {
	Path            string
	Position, Bytes int64 // of the bad bytes; there are none where a file is missing or short
	Cause           string
	// Derived is set for a file that can be made again from the segments.
	Derived bool
	// Lost are the offsets of which no sound copy is left, and Spared those that the caller had.
	Lost, Spared []Offsets
}

// Offsets is a run of them, with both ends included.
type Offsets struct{ First, Last int64 }

// Evidence is what is known of a log from outside its directory.
type Evidence struct {
	// Reached is an offset below which the log had been durable.
	Reached int64
	// Spares are sound copies of some of its batches, in order.
	Spares []batch.Batch
	// Staged are batches that may lie past its end, and that a start would read back.
	Staged []Staged
	// OpenTransactions, if it is set, reads from a State's snapshot the first offset of each producer's open transaction.
	OpenTransactions func(snapshot []byte) (map[int64]int64, error)
}

// Examination is the result of reading a whole log that is not open.
type Examination struct {
	Damages []Damage
	// TornTail is what the next start will cut, once it has read back what is staged there; nil if nothing.
	TornTail       *Damage
	Batches, Bytes int64

	log      *recovery
	evidence Evidence
	visit    func(batch.Batch) error
	segments []*examinedSegment
	markers  lostMarkers
	end      int64 // the offset that it has got to
	// stateIsLost means that the checkpoint must go, and the next start scan the whole log.
	stateIsLost bool
}

type examinedSegment struct {
	*segment
	size    int64
	summary *segmentSummary // nil if the checkpoint does not list it
	holes   []hole
	aborts  []Aborted // those that its index still yields
	// badIndex means that the index, or the summary, is not that of the batches.
	badIndex bool
}

// hole is the bad bytes between two sound batches, and the offsets that belong there.
type hole struct {
	position, bytes int64
	from, before    int64
}

// Examine reads every byte of the log in dir, and shows visit each sound batch. It changes nothing.
func Examine(t *sched.Task, store *Store, dir string, evidence Evidence, visit func(batch.Batch) error) (*Examination, error) {
	h := newHome(store, dir)
	copyNumber, entries, err := h.current()
	if err != nil {
		return nil, err
	}
	r := &recovery{Log: h.newLog(copyNumber, nil), sizes: map[string]int64{}}
	e := &Examination{log: r, evidence: evidence, visit: visit, markers: lostMarkers{latest: map[int64]dataBatch{}}}
	r.survey(entries)
	if err := r.readCheckpoint(); err != nil {
		if _, ok := errors.AsType[*DamageError](err); !ok {
			return nil, err
		}
		e.noteDerived(checkpointFileName, 0, causeOf(err))
		e.stateIsLost = true
	}
	due := max(r.checkpointed, r.acknowledged, evidence.Reached)
	e.listSegments(due)
	for i := 0; i < len(e.segments) && e.TornTail == nil; i++ {
		if err := e.examineSegment(t, i, due); err != nil {
			return nil, err
		}
	}
	e.examineStaged()
	return e, nil
}

func (e *Examination) examineStaged() {
	for _, staged := range e.evidence.Staged {
		if staged.Header.BaseOffset() < e.end {
			continue
		}
		if _, err := e.log.ReadStaged(staged.Place, staged.Header); err != nil {
			e.Damages = append(e.Damages, Damage{
				Path:     path.Join(e.log.dir, segmentID{Base: staged.SegmentBase}.fileName(DataSuffix)),
				Position: staged.Position, Bytes: staged.Header.Size(), Cause: "a staged batch: " + causeOf(err),
				Lost: []Offsets{{staged.Header.BaseOffset(), staged.Header.NextOffset() - 1}},
			})
		}
	}
}

func (e *Examination) listSegments(due int64) {
	r := e.log
	listed, later := r.liveSegments()
	add := func(id segmentID, summary *segmentSummary) *examinedSegment {
		return &examinedSegment{segment: r.newSegment(id, r.exists), size: r.sizes[id.fileName(DataSuffix)], summary: summary}
	}
	for i := range listed {
		e.segments = append(e.segments, add(listed[i].ID, &listed[i]))
	}
	for _, id := range later {
		e.segments = append(e.segments, add(id, nil))
	}
	if len(e.segments) > 0 && e.segments[0].Base <= r.start {
		return
	}
	if due == 0 {
		e.segments = nil // nothing was ever synced, and a start takes the log for empty
		return
	}
	e.segments = slices.Insert(e.segments, 0, add(segmentID{Base: r.start}, nil))
}

func (e *Examination) noteDerived(name string, position int64, cause string) {
	e.Damages = append(e.Damages, Damage{Path: path.Join(e.log.dir, name), Position: position, Cause: cause, Derived: true})
}

// examineSegment takes bad bytes for a torn tail only from the offset due on.
func (e *Examination) examineSegment(t *sched.Task, i int, due int64) error {
	s := e.segments[i]
	w := walk{examinedSegment: s, limit: unbounded}
	reaches := due
	if i+1 < len(e.segments) {
		w.limit = e.segments[i+1].Base
		if s.Generation > 0 && s.summary != nil {
			w.limit = s.summary.End.Offset
		}
		reaches = w.limit
	}
	index, err := e.readIndexes(s)
	if err != nil {
		return err
	}
	at, matchesSummary := s.start(), s.summary == nil || s.summary.End == s.start()
	for {
		var cause error
		at, cause, err = w.soundRun(t, at, func(b batch.Batch, after Mark) error {
			e.Batches, e.Bytes = e.Batches+1, e.Bytes+b.Size()
			index.pass(after)
			e.markers.follow(b)
			matchesSummary = matchesSummary || s.summary.End == after
			return e.visit(b)
		})
		if err != nil {
			return err
		}
		e.end = at.Offset
		if cause == nil && (at.Offset >= reaches || s.Generation > 0 && s.summary == nil && w.limit != unbounded) {
			break
		} else if cause == nil && !s.data.exists {
			cause = errFileMissing
		} else if cause == nil {
			cause = errors.New("the file is cut short, or one that follows it is missing")
		}
		if at.Offset >= due && s.Generation == 0 {
			e.TornTail = &Damage{Path: s.data.path, Position: at.Position, Bytes: s.size - at.Position, Cause: cause.Error()}
			e.segments = e.segments[:i+1]
			break
		}
		next, err := w.nextSound(t, at)
		if err != nil {
			return err
		}
		if next.Position == s.size {
			next.Offset = max(at.Offset, min(reaches, due))
		}
		e.noteHole(s, hole{at.Position, next.Position - at.Position, at.Offset, next.Offset}, cause)
		at, e.end = next, next.Offset
		if at.Position == s.size && at.Offset >= reaches {
			break
		}
	}
	if len(s.holes) == 0 && !s.data.exists {
		e.noteHole(s, hole{from: s.Base, before: s.Base}, errFileMissing)
	}
	e.judgeIndex(s, index, matchesSummary)
	return nil
}

func (e *Examination) noteHole(s *examinedSegment, h hole, cause error) {
	s.holes = append(s.holes, h)
	d := Damage{Path: s.data.path, Position: h.position, Bytes: h.bytes, Cause: cause.Error()}
	add := func(runs *[]Offsets, from, before int64) {
		from = max(from, e.log.start)
		if from >= before {
			return
		} else if last := len(*runs) - 1; last >= 0 && (*runs)[last].Last+1 == from {
			(*runs)[last].Last = before - 1
		} else {
			*runs = append(*runs, Offsets{from, before - 1})
		}
	}
	from := h.from
	for _, spare := range e.sparesFor(h) {
		add(&d.Lost, from, spare.BaseOffset())
		e.markers.lose(from, spare.BaseOffset())
		e.markers.follow(spare)
		add(&d.Spared, spare.BaseOffset(), spare.NextOffset())
		from = spare.NextOffset()
	}
	add(&d.Lost, from, h.before)
	e.markers.lose(from, h.before)
	e.Damages = append(e.Damages, d)
}

func (e *Examination) sparesFor(h hole) (spares []batch.Batch) {
	for _, b := range e.evidence.Spares {
		if b.BaseOffset() >= h.from && b.NextOffset() <= h.before {
			spares, h.from = append(spares, b), b.NextOffset()
		}
	}
	return spares
}

// indexCheck matches the rows that a checkpoint counts against the boundaries of the batches.
type indexCheck struct {
	rows    []Mark
	matched int
	fault   error // of the row after them
}

func (c *indexCheck) pass(boundary Mark) {
	if c.matched < len(c.rows) && c.rows[c.matched] == boundary {
		c.matched++
	}
}

// readIndexes finds no fault in a missing or short index, which a power cut can leave and a start rebuilds.
func (e *Examination) readIndexes(s *examinedSegment) (*indexCheck, error) {
	var c indexCheck
	if s.summary == nil {
		return &c, nil
	}
	read := func(tb *table, rows int64) ([]byte, error) {
		if !tb.file.exists {
			return nil, nil
		}
		data, err := sys.ReadFile(e.log.store.fs, tb.file.path)
		return data[:min(rows, int64(len(data))/tb.rowBytes())*tb.rowBytes()], err
	}
	data, err := read(&s.index, s.summary.IndexRows)
	if err != nil {
		return nil, err
	}
	c.rows, c.fault = DecodeIndex(data)
	data, err = read(&s.aborted, s.summary.AbortedRows)
	if err != nil {
		return nil, err
	}
	s.aborts, err = DecodeAborted(data)
	if err != nil {
		e.noteDerived(s.fileName(AbortedSuffix), int64(len(s.aborts))*s.aborted.rowBytes(), checksum.ErrMismatch.Error())
		e.stateIsLost = true
	}
	return &c, nil
}

func (e *Examination) judgeIndex(s *examinedSegment, c *indexCheck, matchesSummary bool) {
	name := s.fileName(IndexSuffix)
	switch {
	case c.fault != nil:
		e.noteDerived(name, int64(len(c.rows))*s.index.rowBytes(), checksum.ErrMismatch.Error())
	case len(s.holes) > 0:
		return
	case !matchesSummary:
		e.noteDerived(checkpointFileName, 0, fmt.Sprintf("it does not describe %s as that is now", s.fileName(DataSuffix)))
	case c.matched < len(c.rows):
		e.noteDerived(name, int64(c.matched)*s.index.rowBytes(), "the row is no boundary between batches")
	default:
		return
	}
	s.badIndex = true
}
