package audit

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
)

// idsPerNode keeps the ids of different nodes' findings apart.
const idsPerNode = 1_000_000_000

func (a *Audit) nextID() int64 {
	if a.env.Cluster == nil {
		return a.ledger.lastID + 1
	}
	return max(a.ledger.lastID, int64(a.env.Cluster.Serial())*idsPerNode) + 1
}

// compareVersions orders two states of one finding. It can only grow, or cease to be expected.
func compareVersions(a, b Finding) int {
	if a.Expected != b.Expected {
		if a.Expected {
			return -1
		}
		return 1
	}
	return cmp.Compare(a.LastOffset, b.LastOffset)
}

// keepCopies stores other nodes' findings, or what they have become.
func (a *Audit) keepCopies(t *sched.Task, findings []Finding) error {
	if err := a.flushing.Acquire(t, 1); err != nil {
		return err
	}
	defer a.flushing.Release(1)
	for _, f := range findings {
		known := a.copies.byID[f.ID]
		if f.ID == 0 || a.ledger.byID[f.ID] != nil || known != nil && compareVersions(*known, f) >= 0 {
			continue
		}
		if known != nil {
			a.copies.remove(known)
		}
		if evicted := a.copies.add(&f); evicted != nil {
			a.unsaved[copyKey(evicted.ID)] = nil
		}
		a.unsaved[copyKey(f.ID)] = encode(f)
	}
	return a.store(t)
}

// Merge joins the reports of the live nodes, this one's among them. It stores their
// findings first, so that this node can show them again without them.
func (a *Audit) Merge(t *sched.Task, reports []Report, down []int32) (Report, error) {
	if len(reports) == 1 && len(down) == 0 {
		return reports[0], nil
	}
	merged := Report{BlindSpots: []BlindSpot{}}
	var all []Finding
	var coverages []Coverage
	for _, r := range reports {
		all = append(all, r.Findings...)
		coverages = append(coverages, r.Covered)
		merged.Dropped += r.Dropped
		for _, spot := range r.BlindSpots {
			if !slices.ContainsFunc(merged.BlindSpots, spot.isSameAs) {
				merged.BlindSpots = append(merged.BlindSpots, spot)
			}
		}
	}
	if err := a.keepCopies(t, all); err != nil {
		return Report{}, err
	}
	for _, node := range down {
		merged.BlindSpots = append(merged.BlindSpots, blindSpotOfNode(node))
	}
	merged.Covered = mergeCoverage(coverages)
	merged.Findings = latestVersions(all)
	return merged, nil
}

// latestVersions returns each finding once, in the order of events, with present states last.
func latestVersions(all []Finding) []Finding {
	slices.SortStableFunc(all, func(a, b Finding) int { return compareVersions(b, a) })
	latest := []Finding{}
	seen := map[int64]bool{}
	for _, f := range all {
		if f.ID == 0 || !seen[f.ID] {
			seen[f.ID] = true
			latest = append(latest, f)
		}
	}
	slices.SortStableFunc(latest, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(min(b.ID, 1), min(a.ID, 1)), a.At.Compare(b.At), cmp.Compare(a.ID, b.ID))
	})
	return latest
}
