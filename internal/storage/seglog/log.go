package seglog

import (
	"cmp"
	"path"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
)

// Layout says when a log begins a new segment and how densely it is indexed.
type Layout struct {
	SegmentBytes       int64
	SegmentMillis      int64
	IndexIntervalBytes int64
}

// State is what the log's owner derives from the batches. The log stores it with
// each checkpoint, so that recovery replays only what came after.
type State interface {
	Restore(snapshot []byte) error
	// Replay is given each recovered batch. It returns the transaction that the
	// batch aborts, if any.
	Replay(b batch.Batch) *Aborted
	// Snapshot encodes the state, and calls capture while no Append can intervene.
	Snapshot(capture func()) []byte
	// Resupply visits, in order, whatever copies the owner has of batches that the log
	// has not synced. It is asked only if a failed sync has lost them.
	Resupply(t *sched.Task, visit func(batch.Batch) error) error
	// Epochs covers the batches that have been appended so far.
	Epochs() EpochAt
}

// Log is one partition's batches. It is safe for concurrent use, except that
// appends must come one at a time, and so must compactions.
//
// Its lock covers the list of segments and their contents, and page-cache writes.
// Everything that reads or syncs takes pinned views under the lock and works off it.
// A log that was never written to has no directory.
type Log struct {
	store      *Store
	home       *home
	copyNumber int64
	dir        string
	state      State
	// One for the log until it is deleted, and one for each segment that has files.
	pins     atomic.Int32
	rewrites atomic.Int64

	syncing     *sched.Semaphore // of two overlapping syncs, only one would see an error
	maintaining *sched.Semaphore // checkpoints, trims, swaps and deletion
	syncedFile  *handle
	lastReport  atomic.Pointer[string]
	damage      atomic.Pointer[error]
	condemned   atomic.Bool

	mu           sched.Mutex
	segments     []*segment // ascending; the last takes the appends
	replaced     []*segment // compacted away, but still named by the stored checkpoint
	start        int64
	synced       int64
	dirSynced    bool
	compaction   compactionProgress
	unsaved      unsavedWork
	closed       error // ErrClosed or ErrReplaced
	failedSync   error // until a sync has mended it
	distrusted   bool
	tail         tail
	kept         []*bufpool.Buffer // see Keep
	doubtfulCopy *Log
}

// New returns an empty log that will live in dir. It touches no file.
func New(store *Store, dir string, state State) *Log {
	return newHome(store, dir).newLog(0, state)
}

func (h *home) newLog(copyNumber int64, state State) *Log {
	h.logs.Add(1)
	store, dir := h.store, h.dirOf(copyNumber)
	l := &Log{
		store: store, home: h, copyNumber: copyNumber, dir: dir, state: state,
		syncing: sched.NewSemaphore(1), maintaining: sched.NewSemaphore(1),
		syncedFile: store.handle(path.Join(dir, syncedFileName), false),
	}
	l.mu.Init(store.host, sched.RankLog)
	l.pins.Store(1)
	return l
}

// Range returns the first offset that the log serves and the next that it will take.
func (l *Log) Range() (start, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.start, l.end()
}

// Rewrites counts the times that segments were removed or replaced. Two reads
// between equal counts saw the same log, but for appends.
func (l *Log) Rewrites() int64 { return l.rewrites.Load() }

// Bytes is the size of the data files.
func (l *Log) Bytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return totalBytes(l.segments)
}

func totalBytes(segments []*segment) (total int64) {
	for _, s := range segments {
		total += s.end.Position
	}
	return total
}

func (l *Log) end() int64 {
	if len(l.segments) == 0 {
		return l.start
	}
	return l.active().end.Offset
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

// from returns the segments that end past offset.
func (l *Log) from(offset int64) []*segment {
	return l.segments[sort.Search(len(l.segments), func(i int) bool { return l.segments[i].end.Offset > offset }):]
}

// refusal is why the log takes no appends at present, or nil.
func (l *Log) refusal() error {
	if l.closed == nil && l.doubtfulCopy != nil {
		return errCopyInDoubt
	}
	return cmp.Or(l.closed, l.failedSync)
}

// Append writes a batch that is stamped with the log's end offset, and records the
// transaction that it aborts, if any. After an error the log is as it was.
func (l *Log) Append(now time.Time, b batch.Batch, aborted *Aborted, layout Layout) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refusal(); err != nil {
		return err
	}
	if l.IsCondemned() {
		return errCondemned
	}
	if b.BaseOffset() != l.end() {
		panic("seglog: a batch was not stamped with the log's end offset")
	}
	if len(l.segments) == 0 || l.needsRoll(now, b, layout) {
		if err := l.roll(); err != nil {
			return err
		}
	}
	s := l.active()
	if err := l.writeAtEnd(b); err != nil {
		return err
	}
	s.fresh.note(s.end.Position, now)
	s.note(b, aborted, now.UnixMilli(), layout.IndexIntervalBytes)
	l.unsaved.add(now, b.Size())
	l.store.noteGrowth(b.Size())
	return nil
}

func (l *Log) needsRoll(now time.Time, next batch.Batch, layout Layout) bool {
	return l.active().isFull(now, next, layout) || l.tail.delaysRoll && l.active().end.Position > 0
}

func (s *segment) isFull(now time.Time, next batch.Batch, layout Layout) bool {
	millis := next.MaxTimestamp()
	if millis < 0 {
		millis = now.UnixMilli()
	}
	return s.end.Position > 0 &&
		(s.end.Position+next.Size() > layout.SegmentBytes || millis-s.firstTimestamp > layout.SegmentMillis)
}

// roll begins a new segment at the log's end, or after its tail if it holds one.
func (l *Log) roll() error {
	l.tail.delaysRoll = l.tail.isHeld()
	if l.tail.delaysRoll {
		return nil
	}
	if len(l.segments) == 0 {
		if err := l.store.fs.MkdirAll(l.dir); err != nil {
			return err
		}
	} else if old := l.active(); old.hadFailedWrite {
		if err := old.data.truncate(old.end.Position); err != nil {
			return err
		}
	}
	s := l.newSegment(segmentID{Base: l.end()}, isNew)
	if _, err := s.Borrow(); err != nil {
		s.Unpin()
		return err
	}
	s.Return()
	if len(l.segments) > 0 {
		l.active().recent = nil
		l.active().fresh = freshWrites{}
	}
	l.segments = append(l.segments, s)
	return nil
}

// Delete refuses all further use, and removes the directory once the last reader
// has let go.
func (l *Log) Delete(t *sched.Task) error { return l.closeWhenIdle(t, ErrClosed) }

// Retire is Delete for a log that an import has replaced. The copy's files stay.
func (l *Log) Retire(t *sched.Task) error { return l.closeWhenIdle(t, ErrReplaced) }

func (l *Log) closeWhenIdle(t *sched.Task, reason error) error {
	if err := l.maintaining.Acquire(t, 1); err != nil {
		return err
	}
	defer l.maintaining.Release(1)
	l.close(reason)
	return nil
}

func (l *Log) close(reason error) {
	l.mu.Lock()
	again, doubtful := l.closed != nil, l.doubtfulCopy
	segments := slices.Concat(l.replaced, l.segments)
	l.start, l.closed = l.end(), reason
	l.segments, l.replaced = nil, nil
	l.tail = tail{}
	l.dropKept(l.start) // not to the pool, as a sync may be reading them
	l.rewrites.Add(1)
	l.mu.Unlock()
	if doubtful != nil {
		doubtful.close(reason)
	}
	if !again {
		unpinAll(segments)
		l.unpin()
	}
}

func unpinAll(segments []*segment) {
	for _, s := range segments {
		s.Unpin()
	}
}

func (l *Log) unpin() {
	if l.pins.Add(-1) == 0 {
		l.syncedFile.close()
		l.home.release(l.copyNumber)
	}
}
