package seglog

import (
	"errors"
	"fmt"
	"sort"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
)

const (
	scanChunkBytes = 256 << 10
	// walkChunkBytes covers the default distance between index marks in one read.
	walkChunkBytes = 8 << 10
)

// scanner steps through the batches of a data file.
type scanner struct {
	segment    *segment
	at         Mark  // the boundary before the next batch
	limit      int64 // the position to stop at
	chunkBytes int64
	buffer     *bufpool.Buffer
	bufferAt   int64
}

func (s *segment) scan(from Mark, limit, chunkBytes int64) scanner {
	return scanner{segment: s, at: from, limit: limit, chunkBytes: chunkBytes}
}

func (sc *scanner) more() bool { return sc.at.Position < sc.limit }

func (sc *scanner) close() {
	if sc.buffer != nil {
		sc.buffer.Release()
		sc.buffer = nil
	}
}

// peek returns the next size bytes, valid until the next call.
func (sc *scanner) peek(size int64) (batch.Batch, error) {
	position := sc.at.Position
	if position < 0 || position > sc.limit || size > sc.limit-position {
		return nil, sc.damage(batch.ErrIncomplete)
	}
	if sc.buffer == nil || position+size > sc.bufferAt+int64(len(sc.buffer.Bytes)) {
		sc.close()
		// A batch that fills a chunk comes with the next header, or a whole chunk would be read for that alone.
		wanted := max(size+batch.HeaderBytes, sc.chunkBytes)
		sc.buffer, sc.bufferAt = bufpool.Get(int(min(wanted, sc.limit-position))), position
		if err := sc.segment.data.readAt(sc.buffer.Bytes, position); err != nil {
			sc.close()
			return nil, err
		}
	}
	return sc.buffer.Bytes[position-sc.bufferAt:][:size], nil
}

// header returns the next batch's header without moving on. It checks the offsets
// too, which the checksum does not cover.
func (sc *scanner) header() (batch.Batch, error) {
	b, err := sc.peek(batch.HeaderBytes)
	if err != nil {
		return nil, err
	}
	if err := b.CheckHeader(); err != nil {
		return nil, sc.damage(err)
	}
	holesAllowed := sc.segment.Generation > 0
	if b.BaseOffset() < sc.at.Offset || b.BaseOffset() > sc.at.Offset && !holesAllowed {
		return nil, sc.damage(fmt.Errorf("the batch begins at offset %d where %d is due", b.BaseOffset(), sc.at.Offset))
	}
	if sc.at.Position+b.Size() > sc.limit {
		return nil, sc.damage(batch.ErrIncomplete)
	}
	return b, nil
}

// next returns a whole, verified batch, valid until the next call.
func (sc *scanner) next() (batch.Batch, error) {
	header, err := sc.header()
	if err != nil {
		return nil, err
	}
	b, err := sc.peek(header.Size())
	if err != nil {
		return nil, err
	}
	if err := b.CheckCRC(); err != nil {
		return nil, sc.damage(err)
	}
	sc.at = sc.at.after(b)
	return b, nil
}

func (sc *scanner) damage(cause error) error {
	return sc.segment.data.damage(sc.at.Position, cause, false)
}

// ErrStop ends a scan early, and is not passed on.
var ErrStop = errors.New("stop scanning")

func ignoreStop(err error) error {
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

// each visits the view's batches from a boundary on.
func (v *view) each(t *sched.Task, from Mark, visit func(batch.Batch) error) error {
	sc := v.checker(from, scanChunkBytes)
	defer sc.close()
	for sc.more() {
		if err := t.Err(); err != nil {
			return err
		}
		b, err := sc.next()
		if err != nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}

// lastMark finds the last boundary that is within, which must hold for the
// segment's start and, once false, stay so. With an error it returns how far it got.
//
// It steps over batches by their headers. With verifies it also checks each of those batches, for a
// caller whom a damaged header would otherwise lead past the one that it wants.
func (v *view) lastMark(verifies bool, within func(Mark) bool) (Mark, error) {
	if within(v.end) {
		return v.end, nil
	}
	if len(v.recent) > 0 && within(v.recent[0]) {
		return v.recent[sort.Search(len(v.recent), func(i int) bool { return !within(v.recent[i]) })-1], nil
	}
	from := v.segment.start()
	count, last, err := v.index.search(func(r row) bool { return within(markOf(r)) })
	if err != nil {
		v.segment.log.Report(err) // it only makes the walk longer
	}
	if count > 0 {
		from = markOf(last)
	}
	sc := v.segment.scan(from, v.end.Position, walkChunkBytes)
	defer sc.close()
	for {
		header, err := sc.header()
		if err != nil || !within(sc.at.after(header)) {
			return sc.at, err
		}
		if !verifies {
			sc.at = sc.at.after(header)
		} else if _, err := sc.next(); err != nil {
			return sc.at, err
		}
	}
}

// markBefore finds the boundary before the first batch that reaches offset.
func (v *view) markBefore(offset int64) (Mark, error) {
	offset = max(offset, v.segment.Base)
	hasHoles := v.segment.Generation > 0 // otherwise the next header gives a wrong one away
	return v.lastMark(hasHoles, func(m Mark) bool { return m.Offset <= offset })
}
