package audit

import "slices"

// span is the offsets from From up to, and without, To.
type span struct{ From, To int64 }

func (s span) empty() bool { return s.To <= s.From }

func (s span) within(other span) span { return span{max(s.From, other.From), min(s.To, other.To)} }

// maxSpans bounds a set. Forgetting the lowest span can only hide a finding.
const maxSpans = 64

// spanSet is ascending spans that neither overlap nor touch.
type spanSet []span

func (set *spanSet) add(s span) {
	if s.empty() {
		return
	}
	first := 0
	for first < len(*set) && (*set)[first].To < s.From {
		first++
	}
	last := first
	for ; last < len(*set) && (*set)[last].From <= s.To; last++ {
		s = span{min(s.From, (*set)[last].From), max(s.To, (*set)[last].To)}
	}
	if *set = slices.Replace(*set, first, last, s); len(*set) > maxSpans {
		*set = slices.Delete(*set, 0, 1)
	}
}

// inside returns the parts of s that are in the set.
func (set spanSet) inside(s span) (parts []span) {
	for _, member := range set {
		if part := member.within(s); !part.empty() {
			parts = append(parts, part)
		}
	}
	return parts
}

// outside returns the parts of s that are not.
func (set spanSet) outside(s span) (parts []span) {
	for _, covered := range set.inside(s) {
		if covered.From > s.From {
			parts = append(parts, span{s.From, covered.From})
		}
		s.From = covered.To
	}
	if !s.empty() {
		parts = append(parts, s)
	}
	return parts
}
