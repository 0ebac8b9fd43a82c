package verify

import (
	"slices"

	"github.com/weirmq/weir/internal/sim/trace"
)

// Verdict is the outcome of a run, or of them all.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Cause is why a run did not pass.
type Cause string

// The causes of a failure.
const (
	ResetToLatest               Cause = "reset-to-latest"
	Skipped                     Cause = "skipped"
	CommitBeforeProcessing      Cause = "commit-before-processing"
	CommitAheadOfWorkers        Cause = "commit-ahead-of-workers"
	StoredOffsets               Cause = "stored-offsets"
	SwallowedError              Cause = "swallowed-error"
	AbortWithoutRewind          Cause = "abort-without-rewind"
	AcknowledgeBeforeProcessing Cause = "acknowledge-before-processing"
	Archived                    Cause = "archived"
	NotIdempotent               Cause = "not-idempotent"
	OffsetsOutsideTransaction   Cause = "offsets-outside-transaction"
	ProducerWithoutIdempotence  Cause = "producer-without-idempotence"
	RepeatedEffect              Cause = "repeated-effect"
	OutOfOrder                  Cause = "out-of-order"
)

// The causes of an inconclusive run.
const (
	CannotStart       Cause = "cannot-start"
	SetupFailed       Cause = "setup-failed"
	NeverConnected    Cause = "never-connected"
	NeverRead         Cause = "never-read"
	KeepsExiting      Cause = "keeps-exiting"
	NeverCaughtUp     Cause = "never-caught-up"
	EffectsUnreadable Cause = "effects-unreadable"
	NoEffects         Cause = "no-effects"
	StaleEffects      Cause = "stale-effects"
	TooMuchData       Cause = "too-much-data"
	DidNotStrike      Cause = "did-not-strike"
)

// Report is the result of a verification. docs/verify.md describes its JSON.
type Report struct {
	Verdict Verdict   `json:"verdict"`
	Expect  Guarantee `json:"expect"`
	Runs    []*Result `json:"runs"`
	LeftOut []LeftOut `json:"left_out"`
}

// LeftOut is a disturbance that was not tried.
type LeftOut struct {
	Disturbance string `json:"disturbance"`
	Reason      string `json:"reason"`
}

// Result is the result of one run. None of its lists is nil.
type Result struct {
	Disturbance string  `json:"disturbance"`
	Seed        uint64  `json:"seed"`
	Verdict     Verdict `json:"verdict"`
	Cause       Cause   `json:"cause,omitempty"`
	// Struck is false for the calm run, and for a disturbance whose moment never came.
	Struck  bool `json:"struck"`
	Records int  `json:"records"`
	// Lost and Duplicated are filled in even where the guarantee allows them.
	Lost       []string `json:"lost"`
	Duplicated []string `json:"duplicated"`
	OutOfOrder []string `json:"out_of_order"`
	// Restarts counts the times that the application exited unasked.
	Restarts int     `json:"restarts"`
	Seconds  float64 `json:"seconds"`
	Group    string  `json:"group"`
	Protocol string  `json:"protocol"`
	Client   string  `json:"client"`

	Explanation string   `json:"explanation"`
	Story       []string `json:"story"`
	Fix         string   `json:"fix"`
	// Scenario names the simulator's scenario that shows the cause.
	Scenario string `json:"scenario,omitempty"`
	// Findings are the audit's on the records that failed, as KIND/CAUSE.
	Findings []string `json:"findings"`
	Notes    []string `json:"notes"`
	// Output is the end of the application's output, unless the run passed.
	Output []string `json:"output"`
	Replay string   `json:"replay"`

	// Trace is the run for the playground's player.
	Trace *trace.Trace `json:"-"`

	usage usage
	// provisional is nil unless the verdict has yet to be confirmed.
	provisional *provisional
}

// Worst returns the first run that failed, or else the first that was inconclusive, or else the last.
func (r *Report) Worst() *Result {
	for _, verdict := range []Verdict{Fail, Inconclusive} {
		index := slices.IndexFunc(r.Runs, func(run *Result) bool { return run.Verdict == verdict })
		if index >= 0 {
			return r.Runs[index]
		}
	}
	return r.Runs[len(r.Runs)-1]
}

// Count is the number of runs with a verdict.
func (r *Report) Count(verdict Verdict) int {
	count := 0
	for _, run := range r.Runs {
		if run.Verdict == verdict {
			count++
		}
	}
	return count
}

// conclude gives the verdict. Runs are dropped from the calm run's company only with a reason,
// but a verification whose every disturbance was left out has shown nothing.
func (r *Report) conclude() {
	r.Verdict = r.Worst().Verdict
	if r.Verdict == Pass && len(r.Runs) == 1 && len(r.LeftOut) > 0 {
		r.Verdict = Inconclusive
	}
}

// halt ends a run early, for a reason that lies with the application or the options.
type halt struct {
	cause       Cause
	explanation string
}

func (h *halt) Error() string { return h.explanation }
