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
	// maxEpisodeFindings is how many findings one episode gives. The last covers all its remaining offsets.
	maxEpisodeFindings = 32
)

// episode is one incident, whose offsets may come to light over time and in several runs.
// The model only hands it on; the audit's task reads and writes it.
type episode struct {
	findings []*Finding
	// revised is set once the incident has turned out not to be expected.
	revised *revision
}

type findingClass struct {
	kind     Kind
	expected bool
}

func classOf(f *Finding) findingClass { return findingClass{f.Kind, f.Expected} }

// ledger is the findings and blind spots that are kept.
type ledger struct {
	classes map[findingClass][]*Finding // oldest first
	byID    map[int64]*Finding
	lastID  int64
	dropped dropped
}

// dropped says what was forgotten to keep within the limits.
type dropped struct {
	Findings int64
	// Marks has, for each kind of which one that was not expected was dropped, the latest mark that such a one bore.
	Marks map[Kind]int64
}

func (d *dropped) note(class findingClass, mark, count int64) {
	if class.kind != unseen {
		d.Findings += count
	}
	if class.expected {
		return
	}
	if d.Marks == nil {
		d.Marks = map[Kind]int64{}
	}
	d.Marks[class.kind] = max(d.Marks[class.kind], mark)
}

// add returns the finding that had to make room, if one did.
func (l *ledger) add(f *Finding) (evicted *Finding) {
	if l.classes == nil {
		l.classes = map[findingClass][]*Finding{}
		l.byID = map[int64]*Finding{}
	}
	class := classOf(f)
	l.classes[class] = append(l.classes[class], f)
	l.byID[f.ID] = f
	l.lastID = max(l.lastID, f.ID)
	if len(l.classes[class]) <= MaxFindingsOfAKind {
		return nil
	}
	evicted = l.classes[class][0]
	l.remove(evicted)
	l.dropped.note(class, evicted.Mark, 1)
	return evicted
}

func (l *ledger) remove(f *Finding) {
	if l.holds(f) {
		l.classes[classOf(f)] = without(l.classes[classOf(f)], f)
		delete(l.byID, f.ID)
	}
}

func (l *ledger) holds(f *Finding) bool { return l.byID[f.ID] == f }

func (l *ledger) list(filter Filter) (found []Finding) {
	for _, f := range l.byID { // unordered: sorted below
		if (filter.matches(f.Group, f.Topic) || f.Topic == "" && filter.mayConcern(f.Group)) && f.Mark >= filter.Since {
			found = append(found, *f)
		}
	}
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// record makes findings of runs of offsets, or grows the episode's last one.
func (a *Audit) record(s suspicion, runs ...Span) {
	if r := s.episode.revised; r != nil && s.Expected {
		s.revise(*r)
	}
	for _, run := range runs {
		if run.Empty() {
			continue
		}
		f := a.findingToGrow(s, run)
		isNew := f == nil
		if isNew {
			f = new(s.Finding)
			f.ID = a.nextID()
			f.FirstOffset = run.From
			f.Mark = a.mark
			s.episode.findings = appendBounded(s.episode.findings, f, maxEpisodeFindings)
			a.keep(f)
		}
		f.LastOffset = run.To - 1
		f.Records += run.count()
		a.publish(f)
		if isNew {
			a.announce(f)
		}
	}
}

// findingToGrow returns nil if a run needs a finding of its own. None grows across a mark.
func (a *Audit) findingToGrow(s suspicion, run Span) *Finding {
	findings := s.episode.findings
	if len(findings) == 0 {
		return nil
	}
	last := findings[len(findings)-1]
	isAlike := last.Kind == s.Kind && last.Cause == s.Cause && last.Certainty == s.Certainty && last.Mark == a.mark
	follows := run.From == last.LastOffset+1 || run.From > last.LastOffset && len(findings) == maxEpisodeFindings
	if isAlike && follows && a.ledger.holds(last) {
		return last
	}
	return nil
}

// revise makes an episode's findings count, which were taken as expected.
func (a *Audit) revise(r revision) {
	r.episode.revised = &r
	for _, f := range r.episode.findings {
		if !f.Expected {
			continue
		}
		a.ledger.remove(f)
		f.revise(r)
		f.Mark = a.mark
		a.keep(f)
		a.publish(f)
		a.announce(f)
	}
}

func (f *Finding) revise(r revision) {
	f.Expected = false
	f.Cause = r.cause
	if r.inferred {
		f.Certainty = Inferred
	}
}

func (a *Audit) keep(f *Finding) {
	if evicted := a.ledger.add(f); evicted != nil {
		a.unsaved[findingKey(evicted.ID)] = nil
	}
}

// publish has a finding stored and relayed as it now is.
func (a *Audit) publish(f *Finding) {
	f.explain()
	a.unsaved[findingKey(f.ID)] = encode(f)
	if a.env.Cluster != nil {
		a.lockModel()
		a.relay(item{Finding: new(*f)}, prompt)
		a.mu.Unlock()
	}
}

func (a *Audit) announce(f *Finding) {
	if f.Kind == unseen {
		a.env.Logger.Info("audit: a blind spot", slog.String("cause", string(f.Cause)), slog.String("explanation", f.Explanation))
		return
	}
	a.made.Add(countKey(f.Kind, f.Expected), 1)
	log := a.env.Logger.Warn
	if f.Expected {
		log = a.env.Logger.Debug
	} else if f.Kind == AtRisk {
		log = a.env.Logger.Info
	}
	log("audit: "+string(f.Kind), slog.String("cause", string(f.Cause)), slog.String("certainty", string(f.Certainty)), slog.String("finding", f.Explanation))
}
