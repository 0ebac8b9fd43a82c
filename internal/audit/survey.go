package audit

import (
	"errors"

	"github.com/weirmq/weir/internal/base/batch"
)

// maxSurveyBytes bounds what is read for one survey.
const maxSurveyBytes = 64 << 20

// Survey is what a span of a log holds. Markers and compaction's holes are in none of its lists.
type Survey struct {
	Live, Aborted []Span
	// Unsure could not be looked at, or lies in a transaction that is still open.
	Unsure []Span
}

var errSurveyOver = errors.New("the survey is over")

// SurveyBatches makes a survey of the batches that scan visits, which begin with the one that reaches
// the first offset. scan must stop at visit's first error, and return it.
func SurveyBatches(offsets Span, stable int64, scan func(visit func(b batch.Batch, isAborted bool) error) error) (found Survey) {
	budget := int64(maxSurveyBytes)
	rest := offsets
	err := scan(func(b batch.Batch, isAborted bool) error {
		if b.BaseOffset() >= offsets.To {
			rest = Span{}
		}
		budget -= b.Size()
		if budget < 0 || rest.Empty() {
			return errSurveyOver
		}
		class := &found.Live
		switch {
		case b.Control():
			class = new([]Span)
		case isAborted:
			class = &found.Aborted
		case b.Transactional() && b.BaseOffset() >= stable:
			class = &found.Unsure
		}
		if err := addRecords(class, b, offsets); err != nil {
			return err
		}
		rest.From = b.NextOffset()
		return nil
	})
	if err != nil {
		found.Unsure = extend(found.Unsure, rest)
	}
	return found
}

// addRecords leaves out the holes that compaction has made in a batch.
func addRecords(to *[]Span, b batch.Batch, within Span) error {
	whole := Span{b.BaseOffset(), b.NextOffset()}
	if int64(b.Count()) == whole.count() {
		*to = extend(*to, whole.Within(within))
		return nil
	}
	return b.Each(func(r *batch.Record) bool {
		*to = extend(*to, Span{r.Offset, r.Offset + 1}.Within(within))
		return true
	})
}

func extend(spans []Span, s Span) []Span {
	last := len(spans) - 1
	switch {
	case s.Empty():
		return spans
	case last >= 0 && spans[last].To == s.From:
		spans[last].To = s.To
		return spans
	default:
		return append(spans, s)
	}
}
