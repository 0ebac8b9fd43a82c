package verify_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/verify"
)

// These tests set up the cases in which a run could pass, or fail, without having seen what it claims.

// staleEffects is a file with an effect of each record that a first run would write.
func staleEffects(t *testing.T, name string) string {
	t.Helper()
	var lines strings.Builder
	for number := range 16 {
		fmt.Fprintf(&lines, "charged order-%d\n", number)
	}
	return writeFile(t, name, lines.String())
}

func TestEffectsOfAnEarlierVerificationHideNoLoss(t *testing.T) {
	t.Parallel()
	shared := t.TempDir() + "/done"
	check(t, verify.Pass, "--out "+shared, "--effects-file", shared, "--disturb", "none,sigterm", "--expect", "exactly-once")
	done, _ := os.ReadFile(shared)
	wantText(t, string(done), "order-0 ", "order-31 ")

	run := check(t, verify.Fail, "--bug swallow --out "+shared, "--effects-file", shared, "--disturb", "none").Runs[0]
	if !slices.Equal(slices.Sorted(slices.Values(run.Lost)), []string{"order-53", "order-63"}) {
		t.Errorf("lost %v", run.Lost)
	}
	wantStaleWithInput(t, shared, "--effects-file", shared)
}

func wantStaleWithInput(t *testing.T, out, flag, source string) {
	t.Helper()
	input := writeFile(t, "orders.jsonl", `{"key": "order-0"}`)
	got := weirVerify(t, "--topic", "orders", "--input", input, flag, source, "--json", "--", self(t), "service", "--out", out)
	if cause := reportOf(t, verify.Inconclusive, got).Runs[0].Cause; cause != verify.StaleEffects {
		t.Errorf("with --input the cause is %s", cause)
	}
}

func TestEffectsThatCannotBeReadAtFirstHideNoLoss(t *testing.T) {
	t.Parallel()
	shared := staleEffects(t, "done")
	// The service makes the lock's file when it first handles a record.
	query := fmt.Sprintf("test -e %s.lock && cat %[1]s", shared)
	wantStaleWithInput(t, shared, "--effects-cmd", query)

	run := check(t, verify.Fail, "--bug swallow --out "+shared, "--effects-cmd", query, "--disturb", "none").Runs[0]
	wantText(t, string(run.Cause)+strings.Join(run.Notes, "\n"), "swallowed-error", "skipped far ahead")
}

func TestEffectsOfAnEarlierSecondInstanceHideNoLoss(t *testing.T) {
	t.Parallel()
	each := strings.TrimSuffix(staleEffects(t, "done-1"), "1") + "{instance}"
	run := check(t, verify.Fail, "--bug swallow --out "+each, "--effects-file", each, "--disturb", "second-instance").Runs[0]
	if !slices.Contains(run.Lost, "order-23") {
		t.Errorf("lost %v", run.Lost)
	}
}

func TestAnEffectThatComesBeforeItsRecordIsNoEvidence(t *testing.T) {
	t.Parallel()
	query := "cat {dir}/done " + staleEffects(t, "other")
	run := check(t, verify.Inconclusive, "--bug swallow", "--effects-cmd", query, "--disturb", "kill-mid-batch").Runs[0]
	wantText(t, string(run.Cause)+run.Explanation, "stale-effects", "before it was served")
}

func TestLongNumbersServeAsIDs(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Fail, "--bug swallow", "--key", "{n}", "--first", "100000000", "--records", "8", "--disturb", "none").Runs[0]
	if !slices.Equal(run.Lost, []string{"100000003"}) {
		t.Errorf("lost %v", run.Lost)
	}
}

func TestARequestThatTheBrokerRefusesIsNotTheMoment(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Fail, "--refused --bug commit-first", "--disturb", "kill-after-commit").Runs[0]
	if run.Cause != verify.CommitBeforeProcessing {
		t.Errorf("after a refused commit: %+v", run)
	}
	run = check(t, verify.Inconclusive, "--refused", "--disturb", "lost-produce-answer", "--settle", "300ms").Runs[0]
	if run.Cause != verify.DidNotStrike || run.Struck {
		t.Errorf("with every Produce refused: %+v", run)
	}
}

func TestASecondInstanceJoinsOnlyWhenTheFirstHasWorkInHand(t *testing.T) {
	t.Parallel()
	page := t.TempDir() + "/verify.html"
	run := check(t, verify.Pass, "--first-fetch 2500ms", "--topic", "orders:1", "--disturb", "second-instance", "--report", page).Runs[0]
	var kinds []string
	for _, e := range playedIn(t, page).Trace.Events {
		kinds = append(kinds, e.Kind)
	}
	before := kinds[:slices.Index(kinds, "disturbance")]
	if !slices.Contains(before, "poll") || slices.Contains(before, "commit") {
		t.Errorf("the second instance joined after %v, want a poll and no commit", before)
	}
	// The only partition stays with the first.
	wantText(t, strings.Join(run.Notes, "\n"), "left with no records in hand")
}

func TestRecordsThatWaitInARetryTopicAreNotLost(t *testing.T) {
	t.Parallel()
	flags := []string{"--effects-file", "{dir}/done", "--effects-topic", "invoices", "--disturb", "none", "--timeout", "8s"}
	run := check(t, verify.Inconclusive, "--bug put-off", flags...).Runs[0]
	wantText(t, string(run.Cause)+run.Explanation, "never-caught-up", "order-3", "in another topic")
	if len(run.Lost) > 0 {
		t.Errorf("lost %v", run.Lost)
	}
}

func TestAnApplicationThatWritesWithoutEndIsStopped(t *testing.T) {
	t.Parallel()
	flags := []string{"--effects-file", "{dir}/done", "--effects-topic", "invoices", "--disturb", "none", "--grace", "200ms", "--timeout", "5m"}
	run := check(t, verify.Inconclusive, "--bug flood", flags...).Runs[0]
	wantText(t, string(run.Cause)+run.Explanation, "too-much-data", "256 MiB")
}
