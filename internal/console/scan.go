package console

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
)

const (
	// scanBudget bounds the work of one request. A batch costs its size, and what it
	// inflates to; each record costs recordCost more.
	scanBudget = 32 << 20
	recordCost = 64
	// markerBudget bounds the search for the markers of a page's transactions.
	markerBudget = 8 << 20
)

// scan collects a page of the records that pass a filter.
type scan struct {
	*partitionLog
	filter filter
	limit  int
	detail detail
}

// readOne returns a page with the record at an offset, or with none if the log holds none there.
func (l *partitionLog) readOne(offset int64, shown detail) (RecordPage, error) {
	s := scan{partitionLog: l, limit: 1, detail: shown}
	return s.forward(offset, offset+1)
}

// each calls found on the records of a batch that pass and lie in a range, until it returns false.
func (s *scan) each(b batch.Batch, from, before int64, found func(*batch.Record) bool) error {
	compressed := b.Codec() != batch.None
	err := s.source.EachRecord(s.ctx, b, func(r *batch.Record) bool {
		s.budget -= recordCost
		if compressed {
			s.budget -= int64(len(r.Key) + len(r.Value) + len(r.Headers))
		}
		switch {
		case r.Offset < from:
			return true
		case r.Offset >= before:
			return false
		case !s.filter.passes(b, r):
			return true
		}
		return found(r)
	})
	if err != nil {
		return fmt.Errorf("the batch at offset %d of %s cannot be read: %w", b.BaseOffset(), s.subject(), err)
	}
	return nil
}

// forward returns the first records from from, below before.
func (s *scan) forward(from, before int64) (page RecordPage, err error) {
	page.FromOffset = from
	page.NextOffset, err = s.walk(from, before, func(b batch.Batch, outcome Outcome) (bool, error) {
		err := s.each(b, from, before, func(r *batch.Record) bool {
			page.Records = append(page.Records, s.detail.show(s.index, b, r, outcome))
			return len(page.Records) < s.limit
		})
		return len(page.Records) < s.limit, err
	})
	if len(page.Records) == s.limit {
		page.NextOffset = page.Records[s.limit-1].Offset + 1
	} else {
		page.ScanLimited = page.NextOffset < before
	}
	return page, err
}

// backward returns the last records below before. A log can only be read forward, so it
// reads ranges that lie ever further back, and grow while the budget allows. The
// first is one batch, so that each request gets somewhere.
func (s *scan) backward(before int64) (RecordPage, error) {
	page := RecordPage{FromOffset: before, NextOffset: before}
	for span := int64(1); page.FromOffset > s.StartOffset && len(page.Records) < s.limit; {
		budgetBefore := s.budget
		start := max(page.FromOffset-span, s.StartOffset)
		records, from, whole, err := s.lastOf(start, page.FromOffset, s.limit-len(page.Records))
		if err != nil {
			return page, err
		}
		if !whole {
			break
		}
		span = page.FromOffset - from
		page.Records = append(records, page.Records...)
		page.FromOffset = from

		// The next range is as long as most of the remaining budget pays for, at this one's cost.
		const margin, maxGrowth = 0.9, 4
		spent := budgetBefore - s.budget + 1
		growth := min(float64(s.budget)/float64(spent)*margin, maxGrowth)
		span = int64(min(float64(span)*growth, float64(page.FromOffset)))
		if span < 1 {
			break
		}
	}
	if len(page.Records) == s.limit {
		page.FromOffset = page.Records[0].Offset
	} else {
		page.ScanLimited = page.FromOffset > s.StartOffset
	}
	return page, nil
}

// lastOf returns the last count records of a range, which it widens to the start of
// its first batch. They are of no use unless the budget lasted for the whole range.
func (s *scan) lastOf(from, before int64, count int) (records []Record, widenedFrom int64, whole bool, err error) {
	widenedFrom = from
	next, err := s.walk(from, before, func(b batch.Batch, outcome Outcome) (bool, error) {
		widenedFrom = min(widenedFrom, max(b.BaseOffset(), s.StartOffset))
		lowest := widenedFrom
		if len(s.filter) == 0 && int64(b.Count()) == b.NextOffset()-b.BaseOffset() {
			lowest = max(lowest, min(b.NextOffset(), before)-int64(count)) // the rest would only be thrown away
		}
		return true, s.each(b, lowest, before, func(r *batch.Record) bool {
			if len(records) == 2*count {
				records = slices.Delete(records, 0, count)
			}
			records = append(records, s.detail.show(s.index, b, r, outcome))
			return true
		})
	})
	return records[max(len(records)-count, 0):], widenedFrom, next == before, err
}
