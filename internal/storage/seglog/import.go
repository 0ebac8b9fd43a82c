package seglog

import (
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/weirmq/weir/internal/base/sched"
)

// ErrBadCopy reports a manifest or a stream that is not what an Export gave.
var ErrBadCopy = errors.New("the copy of the log is unsound")

// StreamReader returns some of an Export's stream from position on, at least one byte.
// They need stay valid only until the next call.
type StreamReader func(t *sched.Task, position int64) ([]byte, error)

type stream struct {
	read     StreamReader
	position int64
	unused   []byte
}

// take returns between one and most bytes.
func (s *stream) take(t *sched.Task, most int64) (taken []byte, err error) {
	if len(s.unused) == 0 {
		s.unused, err = s.read(t, s.position)
		if err != nil {
			return nil, err
		} else if len(s.unused) == 0 {
			return nil, fmt.Errorf("%w: %w at byte %d", ErrBadCopy, io.ErrUnexpectedEOF, s.position)
		}
	}
	n := min(most, int64(len(s.unused)))
	taken = s.unused[:n]
	s.unused = s.unused[n:]
	s.position = s.position + n
	return taken, nil
}

// Import stores a copy of another log beside this one, and returns it once it is what
// a restart would find. The caller then puts it in this log's place and calls Retire.
// After an error this log stands. Imports must come one at a time, with no appends.
func (l *Log) Import(t *sched.Task, m *Manifest, layout Layout, read StreamReader) (*Log, error) {
	if err := l.withdrawCopy(t); err != nil {
		return nil, err
	}
	l.mu.Lock()
	closed := l.closed
	var next *Log
	if closed == nil {
		next = l.home.newLog(l.home.lastCopy.Add(1), l.state)
	}
	l.mu.Unlock()
	if closed != nil {
		return nil, closed
	}
	err := next.receive(t, m, layout, &stream{read: read})
	if err == nil {
		err = l.store.createEmpty(t, path.Join(next.dir, completeFileName))
		if err == nil {
			_, end := next.Range()
			l.home.noteDurable(end)
			return next, nil
		}
		l.mu.Lock()
		l.doubtfulCopy = next
		l.mu.Unlock()
		return nil, errors.Join(err, l.withdrawCopy(t))
	}
	next.close(ErrClosed)
	return nil, err
}

// withdrawCopy undoes an import that failed at its last step. Until it has, a crash
// might leave either log, so this one takes no appends.
func (l *Log) withdrawCopy(t *sched.Task) error {
	l.mu.Lock()
	next := l.doubtfulCopy
	l.mu.Unlock()
	if next == nil {
		return nil
	}
	if err := l.store.fs.RemoveAll(path.Join(next.dir, completeFileName)); err != nil {
		return err
	}
	if err := l.store.fs.SyncDir(t, next.dir); err != nil {
		return err
	}
	l.mu.Lock()
	l.doubtfulCopy = nil
	l.mu.Unlock()
	next.close(ErrClosed)
	return nil
}

// receive fills a log that nobody else knows of yet, and makes it durable.
func (l *Log) receive(t *sched.Task, m *Manifest, layout Layout, in *stream) error {
	if err := errors.Join(l.store.fs.RemoveAll(l.dir), l.store.fs.MkdirAll(l.dir)); err != nil {
		return err
	}
	if len(m.segments) == 0 {
		return l.syncFiles(t, nil, true, true)
	}
	l.start, l.compaction = m.start, m.compaction
	for _, summary := range m.segments {
		s := l.newSegment(summary.ID, isNew)
		l.segments = append(l.segments, s)
		if err := s.receive(t, summary, m.EpochAt, layout, in); err != nil {
			return err
		}
	}
	if l.start > 0 {
		if err := l.storeStart(t, 0, l.start); err != nil {
			return err
		}
	}
	summaries, indexes, err := l.summarize()
	if err != nil {
		return err
	}
	if _, err := l.Sync(t); err != nil {
		return err
	}
	return l.storeCheckpoint(t, &checkpoint{compaction: m.compaction, segments: summaries, state: m.state}, indexes)
}

// receive writes a segment's batches and then verifies them, which also makes their index.
func (s *segment) receive(t *sched.Task, summary segmentSummary, epochAt EpochAt, layout Layout, in *stream) error {
	if err := s.data.truncate(0); err != nil { // even an empty segment has a file
		return err
	}
	for position := int64(0); position < summary.End.Position; {
		data, err := in.take(t, summary.End.Position-position)
		if err == nil {
			err = s.data.writeAt(data, position)
		}
		if err != nil {
			return err
		}
		position += int64(len(data))
	}
	sc := checker{scanner: s.scan(s.end, summary.End.Position, scanChunkBytes), end: summary.End, epochAt: epochAt}
	defer sc.close()
	for sc.more() {
		b, err := sc.next()
		if damage, ok := errors.AsType[*DamageError](err); ok {
			return fmt.Errorf("%w: byte %d of %s: %w", ErrBadCopy, damage.Position, s.fileName(DataSuffix), damage.Cause)
		} else if err != nil {
			return err
		}
		s.note(b, nil, summary.WrittenAt, layout.IndexIntervalBytes)
	}
	if s.end != summary.End {
		return fmt.Errorf("%w: %s is not as the manifest says", ErrBadCopy, s.fileName(DataSuffix))
	}
	s.firstTimestamp = summary.FirstTimestamp
	s.writtenAt = summary.WrittenAt
	s.recent = nil
	return s.receiveAborted(t, summary.AbortedRows, in)
}

func (s *segment) receiveAborted(t *sched.Task, rows int64, in *stream) error {
	sealed := make([]byte, 0, s.aborted.rowBytes())
	for due := s.Base; s.aborted.rows() < rows; {
		data, err := in.take(t, int64(cap(sealed)-len(sealed)))
		if err != nil {
			return err
		}
		sealed = append(sealed, data...)
		if len(sealed) < cap(sealed) {
			continue
		}
		r, err := decodeRow(sealed)
		marker := abortedOf(r).MarkerOffset
		if err != nil || marker < due || marker >= s.end.Offset {
			return fmt.Errorf("%w: row %d of %s", ErrBadCopy, s.aborted.rows(), s.fileName(AbortedSuffix))
		}
		s.aborted.add(r)
		sealed, due = sealed[:0], marker+1
	}
	return nil
}
