package seglog

import (
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// Span asks for the batches from the one that reaches From, up to those that end
// at or below Before.
type Span struct {
	From, Before int64
	MaxBytes     int64
	// AtLeastOne takes the first batch even if it is larger than MaxBytes.
	AtLeastOne bool
}

// Slice is whole batches of one segment. Its region must be released.
type Slice struct {
	sys.Region
	// NextOffset is where a read that goes on from this one begins.
	NextOffset int64
}

// Read finds a span's bytes, and reads them only if nobody vouches for them; see trust.go.
// Damage ends the slice, or is the error if it comes first.
func (l *Log) Read(span Span) (Slice, error) {
	v, ok, err := l.viewFrom(span.From)
	none := Slice{NextOffset: span.From}
	if !ok {
		return none, err
	}
	from, to, err := v.locate(span)
	if to.Position > from.Position {
		to, err = v.verify(from, to)
	}
	if to.Position <= from.Position {
		v.release()
		return none, err
	}
	region := sys.Region{Source: v.segment, Position: from.Position, Length: to.Position - from.Position}
	return Slice{Region: region, NextOffset: to.Offset}, nil
}

// viewFrom returns the first segment that has a batch reaching offset, if any does.
func (l *Log) viewFrom(offset int64) (view, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed != nil {
		return view{}, false, l.closed
	}
	if offset < l.start || offset > l.end() {
		return view{}, false, ErrOutOfRange
	}
	for _, s := range l.from(offset) {
		if s.end.Position > 0 {
			return s.view(), true, nil
		}
	}
	return view{}, false, nil
}

func (v *view) locate(span Span) (from, to Mark, err error) {
	from, err = v.markBefore(span.From)
	if err != nil || max(from.Offset, span.From) >= span.Before {
		return from, from, err
	}
	to, err = v.lastMark(false, func(m Mark) bool {
		return m.Offset <= span.Before && m.Position-from.Position <= max(span.MaxBytes, 0)
	})
	if err != nil || to.Position > from.Position || !span.AtLeastOne {
		return from, to, err
	}
	sc := v.segment.scan(from, v.end.Position, batch.HeaderBytes)
	defer sc.close()
	header, err := sc.header()
	if err != nil {
		return from, to, err
	}
	if header.NextOffset() <= span.Before {
		return from, from.after(header), nil
	}
	// A damaged header would otherwise keep the reader waiting for offsets that never come.
	_, err = v.verify(from, from.after(header))
	return from, from, err
}

// Scan visits each verified batch that reaches from and ends at or below before.
// The batch is valid only during the call. It reads one snapshot of the log, whatever
// retention and compaction do meanwhile.
func (l *Log) Scan(t *sched.Task, from, before int64, visit func(batch.Batch) error) error {
	l.mu.Lock()
	from = max(from, l.start)
	views := viewsOf(l.from(from))
	l.mu.Unlock()
	defer releaseAll(views)
	return scanViews(t, views, from, before, l.store.paying(t, visit))
}

// paying has visit wait for a turn before each compressed batch, since it may inflate that.
func (s *Store) paying(t *sched.Task, visit func(batch.Batch) error) func(batch.Batch) error {
	return func(b batch.Batch) error {
		return s.Inflating.Afford(t, b, func() error { return visit(b) })
	}
}

func scanViews(t *sched.Task, views []view, from, before int64, visit func(batch.Batch) error) error {
	for i := range views {
		mark, err := views[i].markBefore(from)
		if err != nil {
			return err
		}
		err = views[i].each(t, mark, func(b batch.Batch) error {
			if b.NextOffset() > before {
				return ErrStop
			}
			return visit(b)
		})
		if err != nil {
			return ignoreStop(err)
		}
	}
	return nil
}

// Headers visits the header of each batch in the slice, with the batch's own region,
// which shares the slice's pin. It stops when visit returns false.
func (s Slice) Headers(visit func(header batch.Batch, region sys.Region) bool) error {
	if s.Length == 0 {
		return nil
	}
	sc := s.Source.(*segment).scan(Mark{Position: s.Position}, s.Position+s.Length, walkChunkBytes)
	defer sc.close()
	for sc.more() {
		header, err := sc.peek(batch.HeaderBytes)
		if err != nil {
			return err
		}
		if err := header.CheckHeader(); err != nil {
			return sc.damage(err)
		}
		if !visit(header, sys.Region{Source: s.Source, Position: sc.at.Position, Length: header.Size()}) {
			break
		}
		sc.at = sc.at.after(header)
	}
	return nil
}
