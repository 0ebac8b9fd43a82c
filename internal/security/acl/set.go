package acl

import (
	"cmp"
	"iter"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/ordered"
)

// Set holds ACLs in the order of pattern, then principal. A decision so visits only
// the ACLs that name its resource and its principal, however many others there are.
// Any number of tasks may read a set that none changes.
type Set struct{ tree ordered.Set[stored] }

type stored struct {
	Binding
	network netip.Prefix
}

var afterEveryPrincipal = strings.Repeat("\xff", MaxTextBytes+1)

// NewSet returns an empty set.
func NewSet() Set {
	return Set{ordered.NewSet(func(a, b stored) bool { return compare(&a.Binding, &b.Binding) < 0 })}
}

// Compare is the order in which a set lists ACLs.
func Compare(a, b Binding) int { return compare(&a, &b) }

func compare(a, b *Binding) int {
	switch {
	case a.Pattern.Type != b.Pattern.Type:
		return cmp.Compare(a.Pattern.Type, b.Pattern.Type)
	case a.Pattern.Kind != b.Pattern.Kind:
		return cmp.Compare(a.Pattern.Kind, b.Pattern.Kind)
	case a.Pattern.Name != b.Pattern.Name:
		return strings.Compare(a.Pattern.Name, b.Pattern.Name)
	case a.Entry.Principal != b.Entry.Principal:
		return strings.Compare(a.Entry.Principal, b.Entry.Principal)
	}
	return cmp.Or(strings.Compare(a.Entry.Host, b.Entry.Host), cmp.Compare(a.Entry.Operation, b.Entry.Operation), cmp.Compare(a.Entry.Permission, b.Entry.Permission))
}

// Copy returns a set that can be changed apart from s, and takes constant time. Only the owner of s may call it.
func (s Set) Copy() Set { return Set{ordered.CopySet(s.tree)} }

// Len is the number of ACLs.
func (s Set) Len() int { return s.tree.Len() }

// Add stores an ACL that has passed [Binding.Check].
func (s Set) Add(binding Binding) { s.tree.Set(stored{binding, Network(binding.Entry.Host)}) }

// Remove drops an ACL, if the set has it.
func (s Set) Remove(binding Binding) { s.tree.Delete(stored{Binding: binding}) }

// Has reports whether the set has this very ACL.
func (s Set) Has(binding Binding) bool {
	_, found := s.tree.Get(stored{Binding: binding})
	return found
}

// Matching yields the ACLs that a filter picks, in order.
func (s Set) Matching(filter Filter) iter.Seq[Binding] {
	var first stored
	onePattern := filter.Type != kmsg.ACLResourceTypeAny && filter.Name != nil && (filter.Kind == Literal || filter.Kind == Prefixed)
	if onePattern {
		first.Pattern = Pattern{Resource{filter.Type, *filter.Name}, filter.Kind}
	}
	return func(yield func(Binding) bool) {
		s.tree.Ascend(first, func(next stored) bool {
			return (!onePattern || next.Pattern == first.Pattern) && (!filter.Matches(next.Binding) || yield(next.Binding))
		})
	}
}

// eachPattern visits the patterns that have ACLs and cover a resource.
func (s Set) eachPattern(resource Resource, visit func(Pattern)) {
	for _, name := range [...]string{resource.Name, Wildcard} {
		if pattern := (Pattern{Resource{resource.Type, name}, Literal}); s.lastUpTo(pattern) == pattern {
			visit(pattern)
		}
	}
	s.eachPrefix(resource, visit)
}

// eachPrefix visits the prefixed patterns that cover a resource, longest first. The
// last pattern that sorts before a name either begins it, or shows by what the two
// share how much of the name a shorter pattern can hold.
func (s Set) eachPrefix(resource Resource, visit func(Pattern)) {
	for name := resource.Name; name != ""; {
		found := s.lastUpTo(Pattern{Resource{resource.Type, name}, Prefixed})
		if found.Type != resource.Type || found.Kind != Prefixed {
			return
		}
		shared := 0
		for shared < min(len(name), len(found.Name)) && name[shared] == found.Name[shared] {
			shared++
		}
		if shared == len(found.Name) {
			visit(found)
			shared--
		}
		name = name[:shared]
	}
}

// lastUpTo returns the last pattern with ACLs that does not sort after bound, or zero.
func (s Set) lastUpTo(bound Pattern) (found Pattern) {
	s.tree.Descend(stored{Binding: Binding{bound, Entry{Principal: afterEveryPrincipal}}}, func(next stored) bool {
		found = next.Pattern
		return false
	})
	return found
}

// eachEntry visits the ACLs of a pattern that apply to a subject.
func (s Set) eachEntry(pattern Pattern, subject Subject, visit func(Entry)) {
	for _, principal := range [...]string{subject.Principal, Everyone} {
		s.tree.Ascend(stored{Binding: Binding{pattern, Entry{Principal: principal}}}, func(next stored) bool {
			if next.Pattern != pattern || next.Entry.Principal != principal {
				return false
			}
			if next.appliesAt(subject.Address) {
				visit(next.Entry)
			}
			return true
		})
	}
}

func (s *stored) appliesAt(address netip.Addr) bool {
	return s.Entry.Host == Wildcard || s.network.Contains(plain(address))
}
