package audit

import "slices"

// Span is the offsets from From up to, and without, To.
type Span struct {
	From int64 `json:"From"`
	To   int64 `json:"To"`
}

// Empty tells whether it has no offsets.
func (s Span) Empty() bool { return s.To <= s.From }

// Within returns the offsets that are in both spans.
func (s Span) Within(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

func (s Span) count() int64 { return max(s.To-s.From, 0) }

// hull returns the least span that covers both.
func (s Span) hull(other Span) Span {
	if s.Empty() {
		return other
	}
	if other.Empty() {
		return s
	}
	return Span{min(s.From, other.From), max(s.To, other.To)}
}

// maxSpans bounds a set, which forgets its lowest span to stay within it.
const maxSpans = 64

// spanSet is ascending spans that neither overlap nor touch.
type spanSet []Span

func (set *spanSet) add(s Span) {
	if s.Empty() {
		return
	}
	first := 0
	for first < len(*set) && (*set)[first].To < s.From {
		first++
	}
	last := first
	for ; last < len(*set) && (*set)[last].From <= s.To; last++ {
		s = s.hull((*set)[last])
	}
	*set = slices.Replace(*set, first, last, s)
	if len(*set) > maxSpans {
		*set = slices.Delete(*set, 0, 1)
	}
}

func (set *spanSet) remove(s Span) {
	if len(set.inside(s)) == 0 {
		return
	}
	var kept spanSet
	for _, member := range *set {
		kept.add(Span{member.From, min(member.To, s.From)})
		kept.add(Span{max(member.From, s.To), member.To})
	}
	*set = kept
}

// inside returns the parts of s that are in the set.
func (set spanSet) inside(s Span) (parts []Span) {
	for _, member := range set {
		part := member.Within(s)
		if !part.Empty() {
			parts = append(parts, part)
		}
	}
	return parts
}

// outside returns the parts of s that are not.
func (set spanSet) outside(s Span) (parts []Span) {
	set.split(s, func(part Span, inside bool) {
		if !inside {
			parts = append(parts, part)
		}
	})
	return parts
}

// split cuts s at the set's edges, and visits the parts in rising order.
func (set spanSet) split(s Span, visit func(part Span, inside bool)) {
	for _, covered := range set.inside(s) {
		if covered.From > s.From {
			visit(Span{s.From, covered.From}, false)
		}
		visit(covered, true)
		s.From = covered.To
	}
	if !s.Empty() {
		visit(s, false)
	}
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(element T) bool { return element == unwanted })
}

// appendBounded keeps the last limit elements.
func appendBounded[T any](list []T, element T, limit int) []T {
	if len(list) >= limit {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, element)
}
