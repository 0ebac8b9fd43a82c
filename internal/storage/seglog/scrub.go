package seglog

import (
	"cmp"
	"errors"
	"io/fs"
	"path"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// scrubStepBytes is about how much is verified between two pauses.
const scrubStepBytes = 1 << 20

// Scrub verifies all that the log held when it was called, and reports the damage that it finds.
// After each step it calls pace with the bytes that it has read, and stops if that fails. It pins
// nothing meanwhile, so a slow scrub keeps no deleted file on the disk. An empty log takes no step.
func (l *Log) Scrub(t *sched.Task, pace func(bytes int64) error) error {
	start, end := l.Range()
	if start == end {
		return nil
	}
	var current *segment
	var at Mark
	for offset := start; offset < end; {
		v, ok := l.viewPast(offset)
		if !ok {
			break
		}
		if v.segment != current {
			current = v.segment
			at = current.start()
		}
		from := at.Position
		var err error
		at, err = v.checkBetween(at, from+scrubStepBytes)
		bytes := at.Position - from
		if err == nil && (at.Position == v.end.Position || at.Offset >= end) {
			err = v.checkTables()
			bytes += v.index.storedBytes() + v.aborted.storedBytes()
		}
		offset = max(offset, at.Offset)
		if err != nil {
			l.Report(err)
			offset = v.end.Offset // whoever mends the segment verifies the rest of it
		}
		v.release()
		if err := pace(bytes); err != nil {
			return err
		}
	}
	l.scrubCheckpoint(t)
	return nil
}

// viewPast returns the first segment that has a batch which ends past offset, if any does.
func (l *Log) viewPast(offset int64) (view, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.from(offset) {
		if s.end.Position > 0 {
			return s.view(), true
		}
	}
	return view{}, false
}

func (v *view) checkTables() error {
	_, indexErr := v.index.firstBadRow(0)
	_, abortedErr := v.aborted.firstBadRow(0)
	return cmp.Or(abortedErr, indexErr)
}

// scrubCheckpoint has a damaged checkpoint written again, as memory holds all that it says.
func (l *Log) scrubCheckpoint(t *sched.Task) {
	name := path.Join(l.dir, checkpointFileName)
	sealed, err := sys.ReadFile(l.store.fs, name)
	if err == nil {
		_, err = decodeCheckpoint(sealed, 1)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	l.store.logger.Warn("writing a damaged checkpoint again", "file", l.store.fs.Display(name), "error", err)
	l.mu.Lock()
	l.unsaved.add(t.Now(), 0)
	l.mu.Unlock()
	if err := l.Checkpoint(t); err != nil && t.Err() == nil && !errors.Is(err, ErrClosed) {
		l.Report(err)
	}
}

// Verify reads the export up to its first damage, which it reports to the log.
func (e *Export) Verify(t *sched.Task) {
	for i := range e.views {
		v := &e.views[i]
		var err error
		for at := v.segment.start(); at.Position < v.end.Position && err == nil; {
			if t.Err() != nil {
				return
			}
			at, err = v.checkBetween(at, at.Position+scrubStepBytes)
		}
		if err == nil {
			_, err = v.aborted.firstBadRow(0)
		}
		if err != nil {
			v.segment.log.Report(err)
			return
		}
	}
}
