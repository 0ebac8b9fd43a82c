// Package journal is the write-ahead journal that all partitions on a disk share, so
// that one sync makes a write to each of them durable. It holds only what has not yet
// been synced elsewhere. docs/storage.md describes the files.
package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	// MaxRecordBytes bounds one record, and also the backlog behind which another is taken.
	MaxRecordBytes = 1 << 30
	// defaultFileBytes is about what a start has to read, and half the most.
	defaultFileBytes = 64 << 20
	// unaskedBytes is how much may wait in memory although nobody awaits it.
	unaskedBytes = 4 << 20
)

// The kinds of Key.
const (
	KindBatches = 1 // one node's record batches
	KindRaft    = 2
)

// ErrClosed is the answer after Close.
var ErrClosed = errors.New("the journal is closed")

// Key says whose a record is.
type Key struct {
	Kind  byte
	Topic [16]byte
	Index int32
}

// Position is the place just after a record. It only rises, and means nothing after a restart.
type Position int64

// Env is what a journal is made of.
type Env struct {
	Scope  *sched.Scope
	Disk   sys.FS
	Logger *slog.Logger
	// FileBytes is the size at which the journal is trimmed; 0 is the default.
	FileBytes int64
	// Release must make needless every record appended before the call, by syncing it
	// elsewhere or by appending it again. Calls never overlap, and one that fails is repeated.
	Release func(*sched.Task) error
}

// Journal is safe for concurrent use.
//
// A fault of the disk passes. While it lasts nothing more is accepted, but what was
// accepted stays in memory and is written again until it is synced, so the records
// never have a gap.
type Journal struct {
	env      Env
	scope    *sched.Scope
	asked    sched.Signal     // wakes the flusher
	grown    sched.Signal     // wakes the trimmer
	trimming *sched.Semaphore // guards rolledAt
	rolledAt Position

	writing *sched.Semaphore // guards files and frame
	files   files
	frame   *bufpool.Buffer // taken from pending and not yet synced
	through Position        // where frame ends

	mu       sched.Mutex
	pending  *bufpool.Buffer // room for a frame's header, then records; nil if there are none
	sizeHint int             // of the last frame, as the next is likely to be alike
	progress
	waiters []waiter
	watcher *sched.Signal // hears of every sync; may be nil
	failure error
	found   *index // nil once started
}

type progress struct {
	appended, wanted, synced Position
	released                 Position // those below it are trimmed; it starts below 0 by what Open found
}

type waiter struct {
	position Position
	signal   Notifier
}

// Notifier is a sched.Signal, or something else that can be told under any lock.
type Notifier interface{ Notify() }

// Open reads what the disk's journal holds, all of which is durable when it returns.
// It ignores a torn tail, and returns a *DamageError for anything else.
func Open(t *sched.Task, env Env) (*Journal, error) {
	if env.FileBytes == 0 {
		env.FileBytes = defaultFileBytes
	}
	j := &Journal{env: env, trimming: sched.NewSemaphore(1), writing: sched.NewSemaphore(1)}
	j.mu.Init(env.Scope.Host(), sched.RankLeaf)
	j.files = files{disk: env.Disk, host: env.Scope.Host(), trimAt: env.FileBytes}
	if err := j.recover(t); err != nil {
		return nil, err
	}
	j.scope = env.Scope.Child()
	j.scope.Go("journal", j.flushWhenAsked)
	return j, nil
}

// Append adds one record, the parts end to end, which a crash keeps or loses whole and
// never without those before it. It is only in memory until a sync; see Await.
func (j *Journal) Append(key Key, parts ...[]byte) (Position, error) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxRecordBytes {
		return 0, fmt.Errorf("a journal record of %d bytes is over the limit of %d", size, MaxRecordBytes)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure != nil {
		return 0, j.failure
	}
	if j.appended-j.synced > MaxRecordBytes {
		return 0, fmt.Errorf("the disk is more than %d bytes behind the journal", MaxRecordBytes)
	}
	j.reserve(recordHeaderBytes + size)
	j.pending.Bytes = appendRecord(j.pending.Bytes, key, size, parts)
	j.appended += Position(recordHeaderBytes + size)
	if len(j.pending.Bytes) >= unaskedBytes {
		j.want(j.appended)
	}
	return j.appended, nil
}

// reserve grows pending through the pool, so that a busy journal makes no garbage.
func (j *Journal) reserve(bytes int) {
	if j.pending == nil {
		j.pending = bufpool.Get(max(frameHeaderBytes+bytes, min(j.sizeHint, unaskedBytes)))
		j.pending.Bytes = j.pending.Bytes[:frameHeaderBytes]
	} else if old := j.pending; len(old.Bytes)+bytes > cap(old.Bytes) {
		j.pending = bufpool.Get(max(len(old.Bytes)+bytes, 2*len(old.Bytes)))
		j.pending.Bytes = append(j.pending.Bytes[:0], old.Bytes...)
		old.Release()
	}
}

func (j *Journal) want(p Position) {
	if p > j.wanted {
		j.wanted = p
		j.asked.Notify()
	}
}

// Await tells whether p is synced. If it is not, a sync is begun, and s is notified once
// when p is synced or the journal fails. After an error, too, s hears when p is synced.
func (j *Journal) Await(p Position, s Notifier) (synced bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if p <= j.synced {
		return true, nil
	}
	// A fault may last long, and those who ask again meanwhile must not pile up.
	if w := (waiter{p, s}); j.failure == nil || !slices.Contains(j.waiters, w) {
		j.waiters = append(j.waiters, w)
	}
	j.want(p)
	return false, j.failure
}

// Synced returns how far the journal is synced.
func (j *Journal) Synced() Position {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.synced
}

// WatchSyncs has s notified after every sync, in place of any earlier signal.
func (j *Journal) WatchSyncs(s *sched.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watcher = s
}

// Sync is Await for a caller that can wait. It does the flusher's work itself.
func (j *Journal) Sync(t *sched.Task, p Position) error {
	for {
		j.mu.Lock()
		synced, failure := p <= j.synced, j.failure
		j.mu.Unlock()
		if synced {
			return nil
		} else if failure != nil {
			return failure
		}
		if err := j.flush(t); err != nil {
			return err
		}
	}
}

// IsCrowded tells those who have another way to use it: the disk or the trimming is far
// behind, and more records would cost memory or slow the next start.
func (j *Journal) IsCrowded() bool {
	const maxBacklogBytes, maxFiles = 32 << 20, 2
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.appended-j.synced > maxBacklogBytes || int64(j.appended-j.released) > maxFiles*j.env.FileBytes
}

// Err is why the journal takes no records at present, or nil.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failure
}

// Close syncs what was appended, and ends the journal's tasks.
func (j *Journal) Close(t *sched.Task) error {
	j.scope.Stop(t)
	err := j.flushAll(t)
	// A caller of Sync may still be writing.
	if j.writing.Acquire(t, 1) == nil {
		defer j.writing.Release(1)
		j.files.close()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.found = nil
	j.fail(ErrClosed)
	return err
}
