package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/sched"
)

// idsPerNode keeps the ids of different nodes' findings apart.
const idsPerNode = 1_000_000_000

func copyKey(id int64) string { return fmt.Sprintf("%s%019d", copyPrefix, id) }

func (a *Audit) nextID() int64 {
	if a.env.Cluster == nil {
		return a.ledger.lastID + 1
	}
	return max(a.ledger.lastID, int64(a.env.Cluster.Serial())*idsPerNode) + 1
}

// keepCopies stores other nodes' findings, or what they have grown to.
func (a *Audit) keepCopies(t *sched.Task, findings []Finding) error {
	if err := a.flushing.Acquire(t, 1); err != nil {
		return err
	}
	defer a.flushing.Release(1)
	for _, f := range findings {
		known := a.copies.find(&f)
		switch {
		case f.ID == 0 || a.ledger.find(&f) != nil || known != nil && known.LastOffset >= f.LastOffset:
			continue
		case known != nil:
			*known = f
		default:
			if evicted := a.copies.add(&f); evicted != nil {
				a.unsaved[copyKey(evicted.ID)] = nil
			}
		}
		a.unsaved[copyKey(f.ID)] = encode(f)
	}
	return a.store(t)
}

func (l *ledger) find(like *Finding) *Finding {
	class := l.classes[findingClass{like.Kind, like.Expected}]
	if i := slices.IndexFunc(class, func(f *Finding) bool { return f.ID == like.ID }); i >= 0 {
		return class[i]
	}
	return nil
}

// Merge joins the reports of the live nodes, this one's among them. It stores what they
// hold first, so that this node can show it again without them.
func (a *Audit) Merge(t *sched.Task, reports []Report) (Report, error) {
	merged := Report{Findings: []Finding{}}
	var all []Finding
	for _, r := range reports {
		all, merged.Dropped = append(all, r.Findings...), merged.Dropped+r.Dropped
	}
	if err := a.keepCopies(t, all); err != nil {
		return Report{}, err
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(b.LastOffset, a.LastOffset) }) // the furthest grown is kept
	seen := map[int64]bool{}
	for _, f := range all {
		if f.ID == 0 || !seen[f.ID] {
			seen[f.ID], merged.Findings = true, append(merged.Findings, f)
		}
	}
	slices.SortStableFunc(merged.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(min(b.ID, 1), min(a.ID, 1)), a.At.Compare(b.At), cmp.Compare(a.ID, b.ID))
	})
	return merged, nil
}
