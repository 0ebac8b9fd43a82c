package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/verify/effects"
)

// provisional is what a verdict still depends on, because its run could not rule out stale effects.
//
// A source that lacks an id after the run cannot have brought an effect of it into the run. So
// the verdict stands once each id has been missing from some last reading of each suspect source.
// A source in {dir} shows that at the end of any run with other records. A shared one never does.
type provisional struct {
	trial trial
	ids   []string
	// unproven has the ids that each suspect source has yet to be seen without. No list is empty.
	unproven map[source][]string
	// inconclusive is the result to give if that is never seen.
	inconclusive *Result
}

// makeProvisional marks a verdict that stale effects could have changed. They cannot fake a loss.
// The caller holds the watch's mutex.
func (r *run) makeProvisional(result *Result) {
	lost := r.Expect.forbidsLoss() && len(result.Lost) > 0
	otherDoubt := result.Verdict == Inconclusive && result.Cause != StaleEffects
	if len(r.suspects) == 0 || len(r.written) == 0 || lost || otherDoubt {
		return
	}
	first := r.suspects[0]
	why := "was shared with runs of the same records"
	if first.err != nil {
		why = fmt.Sprintf("failed before the first record (%v)", first.err)
	}
	blind := &halt{StaleEffects, fmt.Sprintf("Another run's effects could hide a loss: %s %s, and was never seen without this run's ids.", first.source, why)}
	result.provisional = &provisional{
		trial: r.trial, ids: r.written.ids(), unproven: map[source][]string{}, inconclusive: r.giveVerdict(blind, nil, nil),
	}
	for _, suspect := range r.suspects {
		result.provisional.unproven[suspect.source] = r.written.ids()
	}
}

// isUnproven reports whether a verdict is still provisional, once the last readings are taken into account.
func (s *suite) isUnproven(result *Result) bool {
	p := result.provisional
	if p == nil {
		return false
	}
	for from, ids := range p.unproven {
		sequences, ok := s.lastReadings.get(from)
		if !ok {
			continue
		}
		found := effects.Find(sequences, p.ids)
		p.unproven[from] = slices.DeleteFunc(ids, func(id string) bool { return found.Counts[id] == 0 })
		if len(p.unproven[from]) == 0 {
			delete(p.unproven, from)
		}
	}
	return len(p.unproven) > 0
}

// confirm proves each provisional verdict, with further runs if need be, or replaces it. No run is under way.
func (s *suite) confirm(ctx context.Context, results []*Result) error {
	if err := s.tryHalves(ctx, results); err != nil {
		return err
	}
	for i, result := range results {
		if !s.isUnproven(result) {
			continue
		}
		p := result.provisional
		final := p.inconclusive
		if s.Input == nil {
			again, err := s.try(ctx, p.trial)
			if err != nil {
				return err
			}
			final = s.chooseBetween(result, again)
		}
		final.provisional = nil
		results[i] = final
		if final.Verdict != result.Verdict {
			s.announce(p.trial, final)
		}
	}
	return nil
}

// chooseBetween takes a provisional result and that of its repeat with other records, and returns the one to report.
func (s *suite) chooseBetween(first, again *Result) *Result {
	if s.isUnproven(again) {
		again = again.provisional.inconclusive
	}
	onlyRepeatFailed := again.Verdict == Fail && first.Verdict != Fail
	if !s.isUnproven(first) && !onlyRepeatFailed {
		return first
	}
	again.Notes = append(again.Notes, "the run was made again with other ids, as the effects could not be read before its first record")
	return again
}

// tryHalves makes a run with each half of --input while a verdict is unproven, as there are no
// other records. Each run shows whether the other half has effects without being written.
// One that fails is reported in place of the run that it repeats.
func (s *suite) tryHalves(ctx context.Context, results []*Result) error {
	middle := len(s.Input) / 2
	if middle == 0 {
		return nil
	}
	for _, half := range [][]Record{s.Input[:middle], s.Input[middle:]} {
		whole := s.resultToProve(results)
		if whole == nil {
			return nil
		}
		t := whole.provisional.trial
		t.only, t.awaitsFirstCommit = half, false
		again, err := s.try(ctx, t)
		if err != nil {
			return err
		}
		if again.Verdict != Fail || whole.Verdict == Fail {
			continue
		}
		if again.provisional != nil { // the same sources are in doubt, for some of the same ids
			again.provisional = whole.provisional
		}
		again.Notes = append(again.Notes, "this run had only half of --input, as it was made to rule out stale effects")
		results[t.index] = again
		s.announce(t, again)
	}
	return nil
}

// resultToProve returns the first unproven result whose run reads every source that is still suspect, or nil.
func (s *suite) resultToProve(results []*Result) (chosen *Result) {
	for _, result := range results {
		if !s.isUnproven(result) {
			continue
		}
		for from := range result.provisional.unproven {
			if from.instance == secondInstance {
				return result
			}
		}
		chosen = cmp.Or(chosen, result)
	}
	return chosen
}
