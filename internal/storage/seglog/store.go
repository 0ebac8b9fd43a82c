// Package seglog keeps one partition's record batches in segment files, with the
// indexes, recovery, retention and compaction that go with them. It knows nothing
// of producers or of what is committed. docs/storage.md describes the files.
package seglog

import (
	"container/list"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// maxConcurrentSyncs is a bound because each sync holds a thread.
const maxConcurrentSyncs = 64

// maxSearches bounds the searches by time that hold a batch, beside one whose batch inflates far.
const maxSearches = 4

// Store is what the logs on one disk share: above all, a bound on open files.
type Store struct {
	// Inflating pays for every stored batch that is inflated. It may be replaced before a log is opened.
	Inflating *batch.Pool
	// InCluster keeps out of errors the advice that suits only a node that runs alone.
	InCluster atomic.Bool
	// Mends counts the damaged logs that have been made sound.
	Mends struct{ InPlace, ByCopy atomic.Int64 }

	host      sched.Host
	fs        sys.FS
	logger    *slog.Logger
	syncs     *sched.Semaphore
	searching *batch.Pool
	keptBytes atomic.Int64
	// appendedBytes counts towards the next notification of grown.
	appendedBytes atomic.Int64
	grown         sched.Signal
	growthBytes   atomic.Int64

	mu       sched.Mutex
	maxOpen  int
	open     int
	idle     list.List // of *handle: open but not borrowed, least recently used first
	draining bool
}

// NewStore keeps at most maxOpenFiles open, or as many as are in use at one moment.
func NewStore(host sched.Host, fs sys.FS, logger *slog.Logger, maxOpenFiles int) *Store {
	s := &Store{
		Inflating: batch.NewPool(1), host: host, fs: fs, logger: logger, maxOpen: maxOpenFiles,
		syncs: sched.NewSemaphore(maxConcurrentSyncs), searching: batch.NewPool(maxSearches),
	}
	s.mu.Init(host, sched.RankLeaf)
	return s
}

// AwaitGrowth waits until the logs have together taken about so many bytes since it last returned. One task at a time may call it.
func (s *Store) AwaitGrowth(t *sched.Task, bytes int64) error {
	s.growthBytes.Store(bytes)
	for s.appendedBytes.Load() < bytes {
		if err := t.Wait(&s.grown, sched.Forever); err != nil {
			return err
		}
	}
	s.appendedBytes.Store(0)
	return nil
}

func (s *Store) noteGrowth(bytes int64) {
	if s.appendedBytes.Add(bytes) >= s.growthBytes.Load() {
		s.grown.Notify()
	}
}

// Close closes every idle file, and each other one as it falls idle.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draining = true
	s.closeIdle(0)
}

func (s *Store) closeIdle(keep int) {
	for s.open > keep && s.idle.Len() > 0 {
		s.idle.Front().Value.(*handle).closeLocked()
	}
}

// handle is a file that is opened on demand and closed when others need the room.
// The store's lock guards it.
type handle struct {
	store    *Store
	path     string
	exists   bool
	file     sys.File
	borrowed int
	idle     *list.Element

	searched atomic.Int64 // of a table: the row at which the last search ended; only a hint
}

func (s *Store) handle(path string, exists bool) *handle {
	return &handle{store: s, path: path, exists: exists}
}

// borrow opens the file, creating it the first time if it does not exist.
func (h *handle) borrow() (sys.File, error) {
	s := h.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.file == nil {
		s.closeIdle(s.maxOpen - 1)
		open := s.fs.Create
		if h.exists {
			open = s.fs.Open
		}
		file, err := open(h.path)
		if err != nil {
			return nil, err
		}
		h.file, h.exists = file, true
		s.open++
	}
	h.leaveIdle()
	h.borrowed++
	return h.file, nil
}

func (h *handle) giveBack() {
	s := h.store
	s.mu.Lock()
	defer s.mu.Unlock()
	h.borrowed--
	if h.borrowed > 0 {
		return
	}
	if s.draining || s.open > s.maxOpen {
		h.closeLocked()
		return
	}
	h.idle = s.idle.PushBack(h)
}

func (h *handle) leaveIdle() {
	if h.idle != nil {
		h.store.idle.Remove(h.idle)
		h.idle = nil
	}
}

func (h *handle) closeLocked() {
	h.leaveIdle()
	if h.file != nil {
		_ = h.file.Close() // durability rests on Sync, which reports for itself
		h.file = nil
		h.store.open--
	}
}

// close must not meet a borrower.
func (h *handle) close() (existed bool) {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	h.closeLocked()
	return h.exists
}

func (h *handle) remove() {
	if h.close() {
		h.store.remove(h.path)
	}
}

// remove only warns, because the next recovery removes what is left over.
func (s *Store) remove(path string) {
	if err := s.fs.RemoveAll(path); err != nil {
		s.logger.Warn("cannot remove a file that is no longer needed", "error", err)
	}
}

// createEmpty durably makes a file that says all by its name.
func (s *Store) createEmpty(t *sched.Task, name string) error {
	file, err := s.fs.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), s.fs.SyncDir(t, path.Dir(name)))
}

func (h *handle) use(fn func(sys.File) error) error {
	file, err := h.borrow()
	if err != nil {
		return err
	}
	defer h.giveBack()
	return fn(file)
}

func (h *handle) readAt(p []byte, position int64) error {
	file, err := h.borrow()
	if errors.Is(err, fs.ErrNotExist) {
		return &readError{h, position, err}
	} else if err != nil {
		return err
	}
	defer h.giveBack()
	if n, err := file.ReadAt(p, position); n < len(p) {
		return &readError{h, position, err}
	}
	return nil
}

func (h *handle) writeAt(p []byte, position int64) error {
	return h.use(func(file sys.File) error {
		_, err := file.WriteAt(p, position)
		return err
	})
}

func (h *handle) truncate(size int64) error {
	return h.use(func(file sys.File) error { return file.Truncate(size) })
}

// sync returns a *SyncError if the disk itself failed.
func (h *handle) sync(t *sched.Task) error {
	if err := h.store.syncs.Acquire(t, 1); err != nil {
		return err
	}
	defer h.store.syncs.Release(1)
	return h.use(func(file sys.File) error {
		err := file.Sync(t)
		if err != nil && !errors.Is(err, sched.ErrCanceled) {
			return &SyncError{File: h.name(), Cause: err}
		}
		return err
	})
}

func (h *handle) name() string { return h.store.fs.Display(h.path) }
