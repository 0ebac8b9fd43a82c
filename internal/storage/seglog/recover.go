package seglog

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

var errFileMissing = errors.New("the file is missing")

// recovery is one attempt to open a log. It changes no data file until it knows
// that the log is sound.
type recovery struct {
	*Log
	layout Layout
	sizes  map[string]int64
	found  []segmentID // of data files, ascending
	saved  *checkpoint // nil if there is none
	// Offsets below checkpointed must all be there. Those below acknowledged were
	// synced too, so bad bytes among them are damage and not a torn tail.
	checkpointed, acknowledged int64
	// keepsTail leaves a torn tail for CutTail, as it may hold staged batches.
	keepsTail bool
}

// Open recovers the log in dir, giving state the last checkpoint and each batch
// after it. It cuts a torn tail, and returns a *DamageError for anything else.
// What it recovered may be only in the page cache until the next Sync.
func Open(t *sched.Task, store *Store, dir string, state State, layout Layout) (*Log, error) {
	r := recovery{layout: layout, sizes: map[string]int64{}}
	if err := r.run(t, newHome(store, dir), state); err != nil {
		return nil, err
	}
	return r.Log, nil
}

// OpenOrCondemn is Open, but for damage it returns an empty log that is condemned. What state has been given is then void.
// It is for replicas, so it also leaves a torn tail to CutTail.
func OpenOrCondemn(t *sched.Task, store *Store, dir string, state State, layout Layout) (*Log, error) {
	r := recovery{layout: layout, sizes: map[string]int64{}, keepsTail: true}
	err := r.run(t, newHome(store, dir), state)
	if _, isDamage := errors.AsType[*DamageError](err); isDamage || damagedFile(err) != nil {
		return r.giveUp(err), nil
	} else if err != nil {
		return nil, err
	}
	return r.Log, nil
}

func (r *recovery) run(t *sched.Task, h *home, state State) error {
	copyNumber, entries, err := h.current()
	if err != nil {
		return err
	}
	r.Log = h.newLog(copyNumber, state)
	r.survey(entries)
	if err := r.readCheckpoint(); err != nil {
		return err
	}
	firstUnscanned, err := r.adoptSegments()
	if err != nil {
		return err
	}
	if err := r.scanFrom(t, firstUnscanned); err != nil {
		return err
	}
	if err := errors.Join(r.removeLeftovers(t, entries), h.keepOnly(t, copyNumber)); err != nil {
		return err
	}
	// Until keepOnly has synced an imported copy's name, a power cut could bring back the shorter log.
	h.noteDurable(min(max(r.checkpointed, r.acknowledged), r.end()))
	return nil
}

func (r *recovery) exists(name string) bool {
	_, ok := r.sizes[name]
	return ok
}

func (r *recovery) survey(entries []sys.Entry) {
	for _, entry := range entries {
		r.sizes[entry.Name] = entry.Size
		switch id, suffix, ok := parseFileName(entry.Name); {
		case ok && suffix == DataSuffix:
			r.found = append(r.found, id)
		case ok && suffix == startSuffix:
			r.start = max(r.start, id.Base)
		}
	}
	slices.SortFunc(r.found, func(a, b segmentID) int {
		return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(a.Generation, b.Generation))
	})
	r.syncedFile.exists = r.exists(syncedFileName)
	r.checkpointed = r.start
	r.acknowledged = max(r.readSynced(), r.home.inventoried)
}

func (r *recovery) readCheckpoint() error {
	if !r.exists(checkpointFileName) {
		return nil
	}
	sealed, err := sys.ReadFile(r.store.fs, path.Join(r.dir, checkpointFileName))
	if err != nil {
		return err
	}
	r.saved, err = decodeCheckpoint(sealed, 1)
	if err != nil {
		return r.damage(checkpointFileName, 0, err)
	}
	r.compaction = r.saved.compaction
	r.checkpointed = max(r.start, r.saved.end())
	return nil
}

func (r *recovery) damage(name string, position int64, cause error) error {
	file := r.store.fs.Display(path.Join(r.dir, name))
	return &DamageError{File: file, Position: position, Cause: cause, Derived: name == checkpointFileName, inCluster: r.store.InCluster.Load()}
}

// liveSegments lists the segments of the checkpoint and those begun after it,
// less those that lie wholly below the start.
func (r *recovery) liveSegments() (listed []segmentSummary, later []segmentID) {
	lastBase := int64(-1)
	if r.saved != nil {
		listed = r.saved.segments
		lastBase = listed[len(listed)-1].ID.Base
	}
	for _, id := range r.found {
		// Of several generations that no checkpoint names, only the first is sure to be whole.
		if id.Base > lastBase {
			later, lastBase = append(later, id), id.Base
		}
	}
	for len(later) > 1 && later[1].Base <= r.start {
		later = later[1:]
	}
	for len(listed) > 1 && listed[1].ID.Base <= r.start {
		listed = listed[1:]
	}
	if len(later) > 0 && later[0].Base <= r.start {
		listed = nil
	}
	return listed, later
}

// adoptSegments fills the log's list, and returns the first one to scan.
func (r *recovery) adoptSegments() (int, error) {
	listed, later := r.liveSegments()
	// Retention on a full disk can outrun the checkpoint, whose state is then no use.
	resume := r.saved != nil &&
		(len(listed) > 0 || later[0].Base == r.saved.end())
	for i, summary := range listed {
		name := summary.ID.fileName(DataSuffix)
		switch size := r.sizes[name]; {
		case !r.exists(name):
			return 0, r.damage(name, 0, errFileMissing)
		case size < summary.End.Position, size > summary.End.Position && i < len(listed)-1:
			return 0, r.damage(name, min(size, summary.End.Position), fmt.Errorf("it has %d bytes, and had %d", size, summary.End.Position))
		}
		s := r.newSegment(summary.ID, r.exists)
		r.segments = append(r.segments, s)
		if resume && (r.lacksRows(&s.index, summary.IndexRows) || r.lacksRows(&s.aborted, summary.AbortedRows)) {
			r.store.logger.Warn("rebuilding the indexes of a log, as one is missing or short", "segment", s.data.name())
			resume = false
		}
	}
	for _, id := range later {
		r.segments = append(r.segments, r.newSegment(id, r.exists))
	}
	if !resume {
		return 0, nil
	}
	for i, summary := range listed {
		r.segments[i].restore(summary)
	}
	if len(listed) > 0 && len(later) > 0 {
		r.segments[len(listed)-1].hadFailedWrite = true // it may have, and been killed before the cut was synced
	}
	if err := r.state.Restore(r.saved.state); err != nil {
		return 0, r.damage(checkpointFileName, 0, err)
	}
	r.synced, r.dirSynced = r.checkpointed, true
	return max(len(listed)-1, 0), nil
}

func (r *recovery) lacksRows(tb *table, rows int64) bool {
	return r.sizes[path.Base(tb.file.path)] < rows*tb.rowBytes()
}

func (s *segment) restore(summary segmentSummary) {
	s.end = summary.End
	s.firstTimestamp = summary.FirstTimestamp
	s.writtenAt = summary.WrittenAt
	s.index.stored, s.aborted.stored = summary.IndexRows, summary.AbortedRows
	s.index.synced, s.aborted.synced = summary.IndexRows, summary.AbortedRows
	s.durable = summary.End
	s.unverified = summary.End.Position
	s.nameSynced = true
}

// removeLeftovers removes the files of an interrupted compaction or trim.
func (r *recovery) removeLeftovers(t *sched.Task, entries []sys.Entry) error {
	live := map[segmentID]bool{}
	for _, s := range r.segments {
		live[s.segmentID] = true
	}
	var leftovers []string
	for _, entry := range entries {
		id, suffix, ok := parseFileName(entry.Name)
		ofSegment := suffix == DataSuffix || suffix == IndexSuffix || suffix == AbortedSuffix
		if ok && (ofSegment && !live[id] || suffix == startSuffix && id.Base < r.start) {
			leftovers = append(leftovers, path.Join(r.dir, entry.Name))
		}
	}
	if len(leftovers) == 0 {
		return nil
	}
	// The names that make these files needless may not be durable yet.
	if err := r.store.fs.SyncDir(t, r.dir); err != nil {
		return err
	}
	for _, name := range leftovers {
		r.store.remove(name)
	}
	return nil
}
