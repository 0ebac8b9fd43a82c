package history

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// storeInterval is how long a run waits to be stored, and so what a crash of the process can lose.
	storeInterval = time.Second
	// A segment ends at this share of the history's size, and at maxSegmentBytes at the latest.
	segmentsPerHistory = 16
	maxSegmentBytes    = 4 << 20
)

// Env is what a history is made of.
type Env struct {
	Host   sched.Host
	Logger *slog.Logger
	Store  Store
	// MaxBytes bounds the store. The oldest segments are removed to keep within it.
	MaxBytes int64
	// TopicID gives the id of the topic that has a name now. It is called for every event, and must not wait or lock.
	TopicID func(name string) (id [16]byte, exists bool)
	// CatchUp has the history told of any events that have been held back for it. It may be nil.
	CatchUp func()
}

// History is what one node has seen. It is safe for concurrent use.
//
// Observers add runs to pending. About once a second, and before each query, all of them are encoded
// as one block and appended to the newest segment. No index is kept, so memory does not grow with the
// store, a start reads one segment, and a query reads them all.
//
// A failure of the store never stops the node. What it loses becomes a Gap, which every answer shows.
type History struct {
	env       Env
	pending   pending
	deletions deletions

	// turn is held to store a block, and guards the fields below.
	turn *sched.Semaphore
	// segments is empty until the store has been listed. The last is written to, and may have no bytes yet.
	segments []Segment
	// numbers has the number of each encoded definition that the last segment is known to hold.
	numbers map[string]int
	// defined counts all of the last segment's definitions.
	defined int
	// unstoredGaps has at most one gap of each cause.
	unstoredGaps []Gap
	// endsInOrder says that the newest block is the last of a run that stopped in order.
	endsInOrder bool
	// failing says that the latest block was lost, which has been logged.
	failing bool
}

// New returns a history that can observe. It touches its store only from Start on.
func New(env Env) *History {
	h := &History{env: env, turn: sched.NewSemaphore(1), numbers: map[string]int{}}
	h.pending.init(env.Host)
	h.deletions.mu.Init(env.Host, sched.RankLeaf)
	return h
}

// Start goes on from what the store holds, and keeps storing until scope is canceled.
func (h *History) Start(t *sched.Task, scope *sched.Scope) {
	h.flush(t, false)
	scope.Go("history", h.keepStoring)
}

// Close stores what is pending, and marks the history as whole up to now. Start's scope must have ended.
func (h *History) Close(t *sched.Task) { h.flush(t, true) }

// Interrupt is for a node that starts without a history. If an earlier run kept one, the time until
// the next Start becomes a gap in it.
func Interrupt(t *sched.Task, env Env) {
	if segments, err := env.Store.List(); err == nil && len(segments) > 0 {
		New(env).flush(t, false)
	}
}

func (h *History) keepStoring(t *sched.Task) {
	for t.Err() == nil {
		if h.pending.bytes.Load() == 0 {
			_ = t.Wait(&h.pending.begun, sched.Forever) // the loop sees a cancellation
		} else if err := t.Wait(&h.pending.filling, t.Now().Add(storeInterval)); !errors.Is(err, sched.ErrCanceled) {
			h.flush(t, false)
		}
	}
}

func (h *History) flush(t *sched.Task, last bool) {
	if h.turn.Acquire(t, 1) != nil {
		return
	}
	defer h.turn.Release(1)
	taken, dropped := h.takePending()
	h.store(t, taken, dropped, last)
}

func (h *History) takePending() (taken []series, dropped Gap) {
	if h.env.CatchUp != nil {
		h.env.CatchUp()
	}
	return h.pending.take()
}

// snapshot stores what is pending. It returns the segments, and the gaps that are in none of them.
func (h *History) snapshot(t *sched.Task) ([]Segment, []Gap, error) {
	if err := h.turn.Acquire(t, 1); err != nil {
		return nil, nil, err
	}
	defer h.turn.Release(1)
	taken, dropped := h.takePending()
	if len(taken) > 0 || !dropped.From.IsZero() {
		h.store(t, taken, dropped, false)
	}
	return slices.Clone(h.segments), slices.Clone(h.unstoredGaps), nil
}

// store writes one block, or notes its loss. The caller has the turn.
func (h *History) store(t *sched.Task, taken []series, dropped Gap, last bool) {
	now := t.Now()
	if !dropped.From.IsZero() {
		h.noteGap(Overloaded, dropped.From, dropped.Until)
	}
	err := h.appendBlock(t, taken, block{last: last, millis: now.UnixMilli()})
	if err != nil {
		clear(h.numbers) // some of them may have been only in the lost block
		h.noteGap(Unwritable, earliest(taken, now), now)
		if !h.failing {
			h.env.Logger.Warn("the history of deliveries cannot be stored, so traces will have a gap", "error", err)
		}
	}
	h.failing = err != nil
}

func earliest(taken []series, now time.Time) time.Time {
	millis := now.UnixMilli()
	for _, s := range taken {
		millis = min(millis, s.runs[0].firstMillis)
	}
	return timeOf(millis)
}

func (h *History) noteGap(cause GapCause, from, until time.Time) {
	i := slices.IndexFunc(h.unstoredGaps, func(gap Gap) bool { return gap.Cause == cause })
	if i < 0 {
		i = len(h.unstoredGaps)
		h.unstoredGaps = append(h.unstoredGaps, Gap{Cause: cause})
	}
	h.unstoredGaps[i].widen(from.UTC(), until.UTC())
}

func (h *History) appendBlock(t *sched.Task, taken []series, b block) error {
	if len(h.segments) == 0 {
		if err := h.resume(t.Now()); err != nil {
			return err
		}
	}
	if h.newest().Bytes >= min(h.env.MaxBytes/segmentsPerHistory, maxSegmentBytes) {
		h.syncNewest(t)
		h.beginSegment(h.newest().Number + 1)
	}
	b.gaps = h.unstoredGaps
	h.fill(&b, taken)
	data := b.encode()
	if err := h.makeRoom(int64(len(data))); err != nil {
		return err
	}
	newest := h.newest()
	if err := h.env.Store.Write(newest.Number, newest.Bytes, data); err != nil {
		return err
	}
	newest.Bytes += int64(len(data))
	h.defined += len(b.definitions)
	h.unstoredGaps = nil
	// The block after a last one is synced too, or a power cut would pass for an orderly stop.
	if b.last || h.endsInOrder {
		h.syncNewest(t)
	}
	h.endsInOrder = b.last
	return nil
}

func (h *History) newest() *Segment { return &h.segments[len(h.segments)-1] }

// syncNewest only logs a failure. If bytes are lost for it, a query finds the segment unreadable, and says so.
func (h *History) syncNewest(t *sched.Task) {
	if err := h.env.Store.Sync(t, h.newest().Number); err != nil && t.Err() == nil {
		h.env.Logger.Warn("the history of deliveries cannot be synced", "error", err)
	}
}

func (h *History) beginSegment(number int64) {
	h.segments = append(h.segments, Segment{Number: number})
	h.numbers = map[string]int{}
	h.defined = 0
}

// fill gives a block its chunks, and the definitions that the segment lacks.
func (h *History) fill(b *block, taken []series) {
	var definition, runs []byte
	for i := range taken {
		s := &taken[i]
		definition = appendDefinition(definition[:0], &s.seriesKey)
		number, known := h.numbers[string(definition)]
		if !known {
			number = h.defined + len(b.definitions)
			h.numbers[string(definition)] = number
			b.definitions = append(b.definitions, slices.Clone(definition))
		}
		runs = appendRuns(runs[:0], b.millis, s.runs)
		b.chunks = appendChunk(b.chunks, number, runs)
	}
}

var errBlockTooLarge = errors.New("one second of it is larger than all that it may keep")

// makeRoom removes the oldest segments until the store can take so many more bytes.
func (h *History) makeRoom(bytes int64) error {
	if h.newest().Bytes+bytes > h.env.MaxBytes {
		return errBlockTooLarge
	}
	for _, segment := range h.segments {
		bytes += segment.Bytes
	}
	for bytes > h.env.MaxBytes {
		oldest := h.segments[0]
		if err := h.env.Store.Remove(oldest.Number); err != nil {
			return err
		}
		bytes -= oldest.Bytes
		h.segments = h.segments[1:]
	}
	return nil
}

// resume finds where the next block goes: after the last sound one, as a crash may have torn what follows.
func (h *History) resume(now time.Time) error {
	segments, err := h.env.Store.List()
	if err != nil {
		return err
	}
	if len(segments) == 0 {
		h.beginSegment(0)
		return nil
	}
	h.segments = segments
	newest := h.newest()
	data, err := h.env.Store.Read(newest.Number)
	if err != nil {
		h.beginSegment(newest.Number + 1) // a query tries it again, and reports it
		return nil
	}
	var lastSound block
	rest := data
	for len(rest) > 0 {
		b, after, err := cutBlock(rest)
		if err != nil {
			break
		}
		lastSound, rest = b, after
		h.defined += len(b.definitions)
	}
	if len(rest) == len(data) {
		h.beginSegment(newest.Number + 1) // it has no time to begin a gap at; a query finds one before it
		return nil
	}
	newest.Bytes = int64(len(data) - len(rest))
	h.endsInOrder = lastSound.last
	if !lastSound.last || len(rest) > 0 {
		h.noteGap(Interrupted, timeOf(lastSound.millis), now)
	}
	return nil
}
