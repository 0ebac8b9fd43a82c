package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/audit"
)

// outputLines is how much of the application's output a result holds.
const outputLines = 20

// tally sorts a run's entries by what became of them.
type tally struct {
	// lost have no effect and never will. Those that are owed have none, but would be served again.
	lost, owed entryList
	duplicated entryList
	// overtaken had their first effect after that of a later record of their partition.
	overtaken entryList
}

// judge reads the effects for the last time, and gives the verdict. The application has stopped.
func (r *run) judge(halted *halt) *Result {
	var last readings
	if r.inputCount > 0 {
		last = r.refreshEffects()
	}
	r.lastReadings.put(last)
	audited, _ := r.node.server.Audit(r.ctx, audit.Filter{Topic: r.Topic}) // there are no findings if --set has switched it off

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.escaped {
		halted = &halt{DidNotStrike, "A process outside the command's process group stayed connected, so signals did not reach the application. " +
			"Run the service itself, and not through a container or a daemon."}
	}
	result := r.giveVerdict(r.whyBlind(r.count(), last.failure(), halted), halted, audited.Findings)
	r.makeProvisional(result)
	return result
}

// giveVerdict disregards the effects if there is a reason why the run was blind. The caller holds the watch's mutex.
func (r *run) giveVerdict(blind, halted *halt, findings []audit.Finding) *Result {
	result := &Result{
		Disturbance: r.disturbance.name, Seed: r.seed, Verdict: Pass, Struck: r.strike != nil && !r.escaped, Records: r.inputCount,
		Restarts: r.restarts, Seconds: math.Round(time.Since(r.began).Seconds()*100) / 100,
		Group: r.group, Protocol: string(r.protocol), Client: r.client,
		Story: []string{}, Findings: []string{}, Output: []string{}, Replay: r.replay(r.trial, r.firstNumber), usage: r.usage,
	}
	var t tally
	if blind == nil {
		t = r.count()
	}
	result.Lost = t.lost.ids()
	result.Duplicated = t.duplicated.ids()
	result.OutOfOrder = t.overtaken.ids()

	failed, explain := r.breach(t)
	doubt := cmp.Or(blind, halted, r.whyUnfinished(t))
	switch {
	case len(failed) > 0:
		result.Verdict = Fail
		r.explainFailure(result, failed, explain)
		result.Findings = findingsOn(findings, failed)
	case doubt != nil:
		result.Verdict = Inconclusive
		r.explainDoubt(result, doubt)
	}
	if result.Verdict != Pass {
		result.Output = append(result.Output, r.output.Lines(outputLines)...)
	}
	if len(t.lost) > 0 && len(r.missingFiles) > 0 {
		r.note("the effects file %s did not exist, and counted as empty", r.missingFiles[0])
	}
	result.Notes = append([]string{}, r.notes...)
	result.Trace = r.buildTrace(result, t)
	return result
}

func (r *run) count() tally {
	var t tally
	for _, e := range r.written {
		effects := r.found.Counts[e.ID]
		switch {
		case effects == 0 && !r.gaveUpOnRelay && (r.passedAtStop[e] || r.finished(e)):
			t.lost = append(t.lost, e)
		case effects == 0:
			t.owed = append(t.owed, e)
		case effects > 1:
			t.duplicated = append(t.duplicated, e)
		}
	}
	if r.Ordered {
		t.overtaken = overtaken(r.written, r.found.Order)
	}
	return t
}

// overtaken compares only first effects, as records that are served again repeat their order.
func overtaken(written entryList, orders [][]string) entryList {
	byID := map[string]*entry{}
	for _, e := range written {
		byID[e.ID] = e
	}
	late := map[*entry]bool{}
	for _, order := range orders {
		furthest := map[int32]int64{}
		for _, id := range order {
			e := byID[id]
			late[e] = late[e] || e.offset < furthest[e.partition]
			furthest[e.partition] = max(furthest[e.partition], e.offset)
		}
	}
	return written.where(func(e *entry) bool { return late[e] })
}

// whyBlind says why the effects are no evidence either way, if they are not.
func (r *run) whyBlind(t tally, unreadable error, halted *halt) *halt {
	// An application that was stuck or kept exiting explains the lack of effects better than they do.
	stuck := halted != nil && halted.cause != DidNotStrike && len(t.lost) == 0
	switch {
	case r.inputCount == 0 || stuck && len(r.found.Counts) == 0 && halted.cause != NeverCaughtUp:
		return halted
	case r.node.disk.full():
		return tooMuchData()
	case r.staleID != "":
		return &halt{StaleEffects, fmt.Sprintf("%s had an effect before it was served to the application, so a loss could not be seen.", r.staleID)}
	case unreadable != nil:
		return &halt{EffectsUnreadable, fmt.Sprintf("The effects cannot be read: %v.", unreadable)}
	case len(r.found.Counts) == 0 && len(r.missingFiles) > 0:
		return &halt{EffectsUnreadable, fmt.Sprintf("The effects cannot be read: the file %s does not exist.", r.missingFiles[0])}
	case len(r.found.Counts) == 0:
		return &halt{NoEffects, fmt.Sprintf("None of the %d records had an effect that holds its id, such as %s. The application finished %d of them.",
			r.inputCount, r.written[0].ID, len(r.written.where(r.finished)))}
	}
	return nil
}

func (r *run) whyUnfinished(t tally) *halt {
	if len(t.owed) == 0 {
		return nil
	}
	if r.gaveUpOnRelay {
		return &halt{NeverCaughtUp, fmt.Sprintf("%s had no effect within %v, and the application has unfinished records in another topic that it reads.", listIDs(t.owed), r.Timeout)}
	}
	return &halt{NeverCaughtUp, fmt.Sprintf("The application made no progress for %v. %s had no effect, and %s not committed either.",
		r.Timeout, listIDs(t.owed), plural(len(t.owed), "was", "were"))}
}

// breach returns the entries that break the guarantee, with the worst kind first, and the way to explain each.
func (r *run) breach(t tally) (entryList, func(*entry) diagnosis) {
	switch {
	case r.Expect.forbidsLoss() && len(t.lost) > 0:
		return t.lost, func(e *entry) diagnosis { return r.explainLoss(e, len(t.lost)) }
	case r.Expect.forbidsDuplicates() && len(t.duplicated) > 0:
		return t.duplicated, r.explainDuplicate
	}
	return t.overtaken, r.explainDisorder
}

func findingsOn(findings []audit.Finding, failed entryList) []string {
	names := []string{}
	for _, f := range findings {
		covers := func(e *entry) bool {
			return e.partition == f.Partition && f.FirstOffset <= e.offset && e.offset <= f.LastOffset
		}
		if slices.ContainsFunc(failed, covers) {
			names = append(names, fmt.Sprintf("%s/%s", f.Kind, f.Cause))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
