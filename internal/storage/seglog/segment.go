package seglog

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sys"
)

// The files of a segment.
const (
	DataSuffix    = ".log"
	IndexSuffix   = ".index"
	AbortedSuffix = ".txnindex"

	indexColumns   = 3
	abortedColumns = 4
	// maxRecentMarks is how many batches at the tail are found without a read.
	maxRecentMarks = 128
)

// Mark is the boundary after a run of batches in a segment. No field ever falls
// along a segment, so one index of marks serves searches by offset, size and time.
type Mark struct {
	Offset       int64 // one past the last offset before the boundary
	Position     int64
	MaxTimestamp int64 // of every record before the boundary
}

func (m Mark) after(b batch.Batch) Mark {
	// A batch that compaction has emptied keeps its time, but a search must not be led to it.
	if b.Count() > 0 {
		m.MaxTimestamp = max(m.MaxTimestamp, b.MaxTimestamp())
	}
	return Mark{b.NextOffset(), m.Position + b.Size(), m.MaxTimestamp}
}

func (m Mark) row() row { return row{m.Offset, m.Position, m.MaxTimestamp} }
func markOf(r row) Mark { return Mark{r[0], r[1], r[2]} }

// segmentID names a segment's files. Each compaction raises the generation, so
// that old and new files can stand side by side.
type segmentID struct {
	Base       int64
	Generation int64
}

func (id segmentID) fileName(suffix string) string {
	if id.Generation == 0 {
		return fmt.Sprintf("%020d%s", id.Base, suffix)
	}
	return fmt.Sprintf("%020d.%d%s", id.Base, id.Generation, suffix)
}

func parseFileName(name string) (id segmentID, suffix string, ok bool) {
	suffix = path.Ext(name)
	base, generation, _ := strings.Cut(strings.TrimSuffix(name, suffix), ".")
	id.Base, _ = strconv.ParseInt(base, 10, 64)
	id.Generation, _ = strconv.ParseInt(generation, 10, 64)
	return id, suffix, id.Base >= 0 && id.Generation >= 0 && id.fileName(suffix) == name
}

func (id segmentID) start() Mark { return Mark{Offset: id.Base, MaxTimestamp: batch.NoTimestamp} }

// contents is the part of a segment that grows. The log's lock guards it, and a
// copy is a snapshot, since its slices are only ever appended to.
type contents struct {
	end     Mark
	index   table
	aborted table
	durable Mark // all before it is known to be on the disk
	// Bytes below unverified were written by an earlier run and not scanned since, or met
	// a failed sync. They are checked as they are read.
	unverified int64
	fresh      freshWrites
	suspicion  *suspicion // nil unless damage has been reported
	recent     []Mark     // the start of each of the latest batches
	// Unix milliseconds: the first batch's time, by which the segment rolls, and the
	// broker's time of the last write, by which records without a time expire.
	firstTimestamp, writtenAt int64
}

// segment is a data file and its indexes. The log holds one pin on it, and each
// reader another; its files go with the last pin.
type segment struct {
	segmentID
	contents
	log  *Log
	data *handle
	pins atomic.Int32

	indexedAt  int64 // the position of the last mark in the index
	nameSynced bool
	// hadFailedWrite means that bytes may lie past the end, if only on the disk itself.
	hadFailedWrite bool
	checked        checkedRun // the latest run of unverified bytes that passed
}

func (l *Log) newSegment(id segmentID, exists func(name string) bool) *segment {
	file := func(suffix string) *handle {
		name := id.fileName(suffix)
		return l.store.handle(path.Join(l.dir, name), exists(name))
	}
	s := &segment{segmentID: id, log: l, data: file(DataSuffix)}
	s.end, s.durable = id.start(), id.start()
	s.index = table{file: file(IndexSuffix), columns: indexColumns}
	s.aborted = table{file: file(AbortedSuffix), columns: abortedColumns}
	s.pins.Store(1)
	l.pins.Add(1)
	return s
}

func isNew(string) bool { return false }

// note accounts for a batch that now lies at the end of the data file.
func (s *segment) note(b batch.Batch, aborted *Aborted, nowMillis, indexIntervalBytes int64) {
	if s.end.Position == 0 {
		s.firstTimestamp = b.MaxTimestamp()
		if s.firstTimestamp < 0 {
			s.firstTimestamp = nowMillis
		}
	}
	if s.end.Position-s.indexedAt > indexIntervalBytes {
		s.index.add(s.end.row())
		s.indexedAt = s.end.Position
	}
	if aborted != nil {
		s.aborted.add(aborted.row())
	}
	if len(s.recent) == maxRecentMarks {
		s.recent = append(make([]Mark, 0, maxRecentMarks), s.recent[maxRecentMarks/2:]...)
	}
	s.recent = append(s.recent, s.end)
	s.end, s.writtenAt = s.end.after(b), nowMillis
}

// latestMillis is the time by which retention and compaction judge the segment.
func (c *contents) latestMillis() int64 {
	if c.end.MaxTimestamp < 0 {
		return c.writtenAt
	}
	return c.end.MaxTimestamp
}

func (s *segment) Borrow() (sys.File, error) { return s.data.borrow() }
func (s *segment) Return()                   { s.data.giveBack() }

func (s *segment) Unpin() {
	if s.pins.Add(-1) > 0 {
		return
	}
	for _, file := range []*handle{s.index.file, s.aborted.file, s.data} {
		file.remove()
	}
	s.log.unpin()
}

// view is a pinned snapshot of a segment, to be read without the log's lock.
type view struct {
	contents
	segment *segment
}

func (s *segment) view() view {
	s.pins.Add(1)
	return view{contents: s.contents, segment: s}
}

func (v *view) release() { v.segment.Unpin() }

func viewsOf(segments []*segment) []view {
	views := make([]view, len(segments))
	for i, s := range segments {
		views[i] = s.view()
	}
	return views
}

func releaseAll(views []view) {
	for i := range views {
		views[i].release()
	}
}
