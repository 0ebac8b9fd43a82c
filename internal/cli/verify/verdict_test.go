package verify_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/verify"
)

func TestCorrectServicesPassEveryDisturbanceThatApplies(t *testing.T) {
	transactions := []string{"kill-in-transaction", "kill-after-transaction", "lost-end-txn-answer"}
	consumer := append([]string{"lost-produce-answer", "locks-lapse"}, transactions...)
	earliest := self(t) + " weir configs --bootstrap-server {bootstrap} --alter --group billing --add-config share.auto.offset.reset=earliest"
	for _, c := range []struct {
		kind, protocol string
		flags, leftOut []string
	}{
		{"classic", "classic", []string{"--ordered"}, consumer},
		{"848", "consumer", nil, consumer},
		{"transactional", "classic", []string{"--effects-topic", "invoices", "--ordered"}, []string{"locks-lapse"}},
		{"share", "share", []string{"--setup", earliest}, append([]string{"lost-produce-answer", "refused-commit"}, transactions...)},
	} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			report := check(t, verify.Pass, "--kind "+c.kind, append(c.flags, "--expect", "exactly-once", "--jobs", "3")...)
			var leftOut []string
			for _, left := range report.LeftOut {
				leftOut = append(leftOut, left.Disturbance)
			}
			if !slices.Equal(slices.Sorted(slices.Values(leftOut)), slices.Sorted(slices.Values(c.leftOut))) {
				t.Errorf("left out %v, want %v", leftOut, c.leftOut)
			}
			if len(report.Runs)+len(leftOut) != len(verify.Disturbances()) {
				t.Errorf("%d runs and %d left out do not make up the list", len(report.Runs), len(leftOut))
			}
			for _, run := range report.Runs {
				if run.Struck != (run.Disturbance != "none") || run.Group != "billing" || run.Protocol != c.protocol || run.Client != "franz-go" {
					t.Errorf("%+v", run)
				}
			}
		})
	}
}

func TestAFrozenInstancesLockFailsNoCorrectService(t *testing.T) {
	t.Parallel()
	check(t, verify.Pass, "--kind locking --instance {instance} --work 50ms", "--disturb", "freeze", "--expect", "exactly-once")
}

func TestEachBugFailsForItsCause(t *testing.T) {
	for _, c := range []struct {
		service, flags string
		cause          verify.Cause
		story          string
	}{
		{"--bug latest", "--disturb kill-before-first-commit", verify.ResetToLatest, `was never served, and was passed over at`},
		{"--bug latest", "--disturb new-partition", verify.ResetToLatest, `partition 2, offset 0`},
		{"--bug commit-first", "--disturb kill-after-commit", verify.CommitBeforeProcessing,
			`was served at [\d.]+ s, was committed at [\d.]+ s, and had no effect when the process was killed at [\d.]+ s`},
		{"--kind timed --bug ahead --work 40ms", "--disturb kill-after-commit", verify.CommitAheadOfWorkers, `was killed`},
		{"--bug swallow", "--disturb none", verify.SwallowedError, `^order-1?3 .* although the process ran on`},
		{"--bug not-idempotent", "--disturb kill-before-commit --expect exactly-once", verify.NotIdempotent, `served again .* had 2 effects`},
		{"--bug not-idempotent", "--disturb freeze --expect at-most-once --records 8", verify.NotIdempotent, `served again to instance-1`},
		{"--kind share --bug not-idempotent", "--disturb locks-lapse --expect exactly-once", verify.NotIdempotent, `served again`},
		{"--kind transactional --bug no-rewind", "--disturb refused-commit --effects-topic invoices", verify.AbortWithoutRewind, `was aborted`},
		{"--kind transactional --bug offsets-outside", "--disturb kill-after-transaction --effects-topic invoices --expect exactly-once",
			verify.OffsetsOutsideTransaction, `had 2 effects`},
		{"--kind forward --bug no-idempotence", "--disturb lost-produce-answer --effects-topic invoices --expect exactly-once",
			verify.ProducerWithoutIdempotence, `had 2 effects`},
		{"--kind share --bug ack-first", "--disturb kill-after-commit", verify.AcknowledgeBeforeProcessing, `was acknowledged at`},
		{"--bug disorder", "--disturb none --ordered", verify.OutOfOrder, `after that of a later record`},
	} {
		t.Run(string(c.cause), func(t *testing.T) {
			t.Parallel()
			run := check(t, verify.Fail, c.service, strings.Fields(c.flags)...).Runs[0]
			if run.Cause != c.cause || !regexp.MustCompile(c.story).MatchString(run.Story[0]) {
				t.Errorf("the cause is %s, want %s and %q: %s", run.Cause, c.cause, c.story, run.Explanation)
			}
			if run.Fix == "" || !slices.Contains(library.Names(), run.Scenario) {
				t.Errorf("the fix is %q and the scenario %q", run.Fix, run.Scenario)
			}
		})
	}
}

func TestWhatTheGuaranteeAllowsPasses(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Pass, "--bug not-idempotent", "--disturb", "kill-before-commit").Runs[0]
	if len(run.Duplicated) == 0 {
		t.Errorf("the duplicates are not listed: %+v", run)
	}
	run = check(t, verify.Pass, "--bug commit-first", "--disturb", "kill-after-commit", "--expect", "at-most-once").Runs[0]
	if len(run.Lost) == 0 {
		t.Errorf("the losses are not listed: %+v", run)
	}
	check(t, verify.Pass, "--kind forward", "--disturb", "lost-produce-answer", "--effects-topic", "invoices", "--expect", "exactly-once")
	check(t, verify.Pass, "--kind timed", "--disturb", "kill-after-commit", "--expect", "exactly-once")
	check(t, verify.Pass, "--kind assigned", "--disturb", "kill-mid-batch", "--expect", "exactly-once")
}

// The killed process leaves offsets pending in a transaction, and its successor cannot start until that ends.
func TestADeadProcessLeavesNoTransactionToWaitFor(t *testing.T) {
	t.Parallel()
	check(t, verify.Pass, "--kind transactional --bug new-id", "--disturb", "kill-after-commit", "--effects-topic", "invoices", "--expect", "exactly-once")
}

func TestARunThatCouldNotSeeIsInconclusive(t *testing.T) {
	for _, c := range []struct {
		cause   verify.Cause
		service string
		flags   []string
		says    string
	}{
		{verify.SetupFailed, "", []string{"--setup", "echo no schema; exit 4"}, "no schema"},
		{verify.NeverConnected, "--no-such-flag", nil, "flag provided but not defined"},
		{verify.NeverRead, "", []string{"--topic", "ordres", "--timeout", "8s"}, "ordres"},
		{verify.NeverCaughtUp, "--bug stuck", []string{"--timeout", "8s"}, "waiting for a lock"},
		{verify.EffectsUnreadable, "", []string{"--effects-cmd", "cat {dir}/done; echo no such table >&2; exit 1"}, "no such table"},
		{verify.EffectsUnreadable, "", []string{"--effects-file", "{dir}/typo"}, "{dir}/typo does not exist"},
		{verify.NoEffects, "", []string{"--effects-cmd", "echo something else", "--expect", "at-most-once"}, "None of the 16 records"},
		{verify.DidNotStrike, "", []string{"--disturb", "lost-end-txn-answer"}, "did not send the commit of a transaction"},
	} {
		t.Run(string(c.cause), func(t *testing.T) {
			t.Parallel()
			report := check(t, verify.Inconclusive, c.service, c.flags...)
			run := report.Runs[0]
			if len(report.Runs) != 1 || run.Cause != c.cause || run.Struck || run.Fix == "" {
				t.Errorf("%d runs, of which the first is %+v", len(report.Runs), run)
			}
			wantText(t, run.Explanation+strings.Join(run.Output, "\n"), c.says)
		})
	}
}

func TestAnApplicationThatDoesNotRecoverIsToldSo(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Inconclusive, "--bug hang-on-error", "--disturb", "refused-commit", "--timeout", "8s").Runs[0]
	wantText(t, string(run.Cause)+run.Explanation+run.Fix, "never-caught-up", "a commit was refused", "did not recover")
}

func TestACommandThatDoesNotExistIsInconclusive(t *testing.T) {
	report := reportOf(t, verify.Inconclusive, weirVerify(t, "--topic", "t", "--effects-topic", "u", "--json", "--", "./no-such-program"))
	if report.Runs[0].Cause != verify.CannotStart {
		t.Errorf("%+v", report.Runs[0])
	}
}

func TestLeavingOutEveryChosenDisturbanceIsNoPass(t *testing.T) {
	t.Parallel()
	check(t, verify.Inconclusive, "", "--disturb", "none,locks-lapse")
}

// The service commits by a timer, and is stopped before that has fired.
func TestACommitThatComesLateIsWaitedFor(t *testing.T) {
	t.Parallel()
	report := check(t, verify.Pass, "--kind timed --bug abrupt", "--disturb", "none,lost-commit-answer")
	if len(report.Runs) != 2 || !report.Runs[1].Struck {
		t.Errorf("%+v", report)
	}
}

func TestAnApplicationThatExitsIsRestarted(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Pass, "--bug crash-once", "--disturb", "none").Runs[0]
	if run.Restarts != 1 {
		t.Errorf("%d restarts", run.Restarts)
	}
	wantText(t, strings.Join(run.Notes, "\n"), "exit status 1")
}

// A run of this size checks its waits by the clock, and not after each of the broker's events.
func TestALargeRunFindsEachLoss(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Fail, "--bug swallow --work 0s", "--records", "600", "--disturb", "none").Runs[0]
	if len(run.Lost) != 60 {
		t.Errorf("lost %v", run.Lost)
	}
}

func TestSourcesOfEffectsAddUp(t *testing.T) {
	t.Parallel()
	check(t, verify.Pass, "", "--disturb", "none", "--expect", "exactly-once", "--effects-file", "{dir}/no-dead-letters",
		"--effects-cmd", "grep 'order-1' {dir}/done", "--effects-cmd", `grep -v 'order-1' "$WEIR_RUN_DIR/done"`)
}
