package audit

import (
	"cmp"
	"log/slog"
	"slices"
)

const (
	// MaxFindingsOfAKind bounds each kind apart, and expected redeliveries apart again,
	// so that a flood of the harmless cannot push out a loss.
	MaxFindingsOfAKind = 2000
	// maxEpisodeFindings is how many runs of offsets one episode reports one by one.
	// The last then grows over the rest, and counts their records.
	maxEpisodeFindings = 32
)

// episode is one incident, whose offsets may come to light over time and in several runs.
type episode struct {
	findings int
	last     *Finding
}

type findingClass struct {
	kind     Kind
	expected bool
}

// ledger is the findings that are kept.
type ledger struct {
	classes map[findingClass][]*Finding // oldest first
	lastID  int64
	dropped int64
	// savedDropped is the count of dropped findings in the store.
	savedDropped int64
}

// add returns the finding that had to make room, if one did.
func (l *ledger) add(f *Finding) (evicted *Finding) {
	if l.classes == nil {
		l.classes = map[findingClass][]*Finding{}
	}
	class := findingClass{f.Kind, f.Expected}
	kept := append(l.classes[class], f)
	if len(kept) > MaxFindingsOfAKind {
		evicted, kept = kept[0], kept[1:]
		l.dropped++
	}
	l.classes[class], l.lastID = kept, max(l.lastID, f.ID)
	return evicted
}

func (l *ledger) holds(f *Finding) bool {
	return l.classes[findingClass{f.Kind, f.Expected}][0].ID <= f.ID
}

func (l *ledger) list(filter Filter) []Finding {
	found := []Finding{}
	for _, class := range l.classes { // unordered: sorted below
		for _, f := range class {
			if filter.matches(f.Group, f.Topic) {
				found = append(found, *f)
			}
		}
	}
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// record makes findings of runs of offsets, or grows the episode's last one.
func (a *Audit) record(s suspicion, runs ...span) {
	for _, run := range runs {
		if run.empty() {
			continue
		}
		f := s.episode.last
		grows := f != nil && f.Cause == s.Cause && f.Certainty == s.Certainty && a.ledger.holds(f) && run.From > f.LastOffset &&
			(run.From == f.LastOffset+1 || s.episode.findings >= maxEpisodeFindings)
		if !grows {
			f = new(s.Finding)
			f.ID, f.FirstOffset = a.nextID(), run.From
			s.episode.last = f
			s.episode.findings++
			if evicted := a.ledger.add(f); evicted != nil {
				a.unsaved[findingKey(evicted.ID)] = nil
			}
		}
		f.LastOffset, f.Records = run.To-1, f.Records+run.To-run.From
		f.explain()
		if a.env.Cluster != nil {
			a.mu.Lock()
			a.relay(item{Finding: new(*f)}, false)
			a.mu.Unlock()
		}
		if a.unsaved[findingKey(f.ID)] = encode(f); !grows {
			a.announce(f)
			a.made.Add(countKey(f.Kind, f.Expected), 1)
		}
	}
}

func (a *Audit) announce(f *Finding) {
	log := a.env.Logger.Warn
	if f.Expected {
		log = a.env.Logger.Debug
	} else if f.Kind == AtRisk {
		log = a.env.Logger.Info
	}
	log("audit: "+string(f.Kind), slog.String("cause", string(f.Cause)), slog.String("certainty", string(f.Certainty)), slog.String("finding", f.Explanation))
}
