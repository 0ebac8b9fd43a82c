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
	if err := os.Remove(shared + ".lock"); err != nil {
		t.Fatal(err)
	}

	run := check(t, verify.Fail, "--bug swallow --out "+shared, "--effects-cmd", query, "--disturb", "none").Runs[0]
	wantText(t, string(run.Cause)+strings.Join(run.Notes, "\n"), "swallowed-error", "made again with other ids")
}

// mixedQuery fails with no output until the service has had an effect. Then it also prints a
// shared file, which has a stale effect of only the record that the bug swallow loses.
func mixedQuery(t *testing.T) string {
	return "cat {dir}/done && cat " + writeFile(t, "dead-letters", "order-3\n")
}

func TestACommandThatMixesTheRunsDirectoryWithASharedFileHidesNoLoss(t *testing.T) {
	for _, disturb := range []string{"none", "none,sigterm"} {
		t.Run(disturb, func(t *testing.T) {
			t.Parallel()
			report := check(t, verify.Fail, "--bug swallow", "--effects-cmd", mixedQuery(t), "--records", "10", "--disturb", disturb)
			calm := report.Runs[0]
			if calm.Cause != verify.SwallowedError || len(calm.Lost) != 1 || len(report.LeftOut) > 0 {
				t.Errorf("the calm run is %+v, and %v are left out", calm, report.LeftOut)
			}
		})
	}
}

func TestAStaleEffectIsNoDuplicate(t *testing.T) {
	t.Parallel()
	check(t, verify.Pass, "", "--effects-cmd", mixedQuery(t), "--expect", "exactly-once", "--disturb", "none")
}

func TestACommandThatReadsOnlyTheRunsDirectoryMayFailAtFirst(t *testing.T) {
	for _, c := range []struct {
		service, disturb string
		want             verify.Verdict
		harmed           string
	}{
		{"", "none", verify.Pass, ""},
		{"--bug swallow", "none", verify.Fail, "order-3"},
		{"--bug not-idempotent", "kill-before-commit", verify.Fail, ""},
	} {
		t.Run(c.service, func(t *testing.T) {
			t.Parallel()
			run := check(t, c.want, c.service, "--effects-cmd", "cat {dir}/done", "--records", "10", "--expect", "exactly-once", "--disturb", c.disturb).Runs[0]
			if strings.Contains(run.Replay, "--first") || len(run.Notes) > 0 || strings.Join(run.Lost, " ") != c.harmed {
				t.Errorf("want the run that began with order-0, got %+v", run)
			}
		})
	}
}

func TestAnInputFileIsCheckedForStaleEffectsByHalves(t *testing.T) {
	input := writeFile(t, "orders.jsonl", `{"key": "order-1"}`+"\n"+`{"key": "order-2"}`+"\n"+`{"key": "order-3"}`+"\n"+`{"key": "order-4"}`)
	shared := t.TempDir() + "/done"
	for name, c := range map[string]struct {
		query, service, flags string
		want                  verify.Verdict
	}{
		"own":              {"cat {dir}/done", "", "--disturb none", verify.Pass},
		"own, in parallel": {"touch {dir}/done; cat {dir}/done", "", "--disturb none --repeat 2 --jobs 2", verify.Pass},
		"mixed":            {mixedQuery(t), "--bug swallow", "--disturb none", verify.Inconclusive},
		"mixed, in parallel": {
			"touch {dir}/done " + shared + "; cat {dir}/done " + shared, "--out " + shared, "--disturb none --repeat 2 --jobs 2", verify.Inconclusive,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			line := slices.Concat([]string{"--topic", "orders", "--input", input, "--effects-cmd", c.query, "--json"}, strings.Fields(c.flags),
				[]string{"--", self(t), "service"}, strings.Fields(c.service))
			for _, run := range reportOf(t, c.want, weirVerify(t, line...)).Runs {
				if run.Verdict != c.want || run.Verdict != verify.Pass && run.Cause != verify.StaleEffects {
					t.Errorf("%+v", run)
				}
			}
		})
	}
}

func TestAFailureInARunWithHalfOfTheInputIsReported(t *testing.T) {
	input := writeFile(t, "orders.jsonl", `{"key": "order-1"}`+"\n"+`{"key": "order-2"}`+"\n"+`{"key": "order-3"}`+"\n"+`{"key": "order-4"}`)
	t.Parallel()
	// The service has its bug from its second start on.
	script := `mkdir "$1" 2>/dev/null || bug=swallow; exec "$0" service --bug "$bug"`
	got := weirVerify(t, "--topic", "orders", "--input", input, "--effects-cmd", "cat {dir}/done", "--disturb", "none", "--json",
		"--", "sh", "-c", script, self(t), t.TempDir()+"/started")
	run := reportOf(t, verify.Fail, got).Runs[0]
	wantText(t, strings.Join(slices.Concat(run.Lost, run.Notes), "\n"), "order-3", "only half of --input")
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
	// The command hides its failure, so the first reading seems to show that nothing is stale.
	query := "cat {dir}/done && cat " + staleEffects(t, "other") + "; true"
	run := check(t, verify.Inconclusive, "--bug swallow", "--effects-cmd", query, "--disturb", "kill-mid-batch").Runs[0]
	wantText(t, string(run.Cause)+run.Explanation, "stale-effects", "before it was served")
}

// Left alone, the service would be done with these records before its timer commits.
func TestAnInputFileDoesNotLetATimedCommitFindTheApplicationIdle(t *testing.T) {
	var lines strings.Builder
	for number := range 16 {
		fmt.Fprintf(&lines, `{"key": "order-%d"}`+"\n", number)
	}
	input := writeFile(t, "orders.jsonl", lines.String())
	for service, want := range map[string]verify.Cause{
		"--kind timed --bug ahead": verify.CommitAheadOfWorkers,
		"--bug commit-first":       verify.CommitBeforeProcessing,
	} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			line := []string{"--topic", "orders", "--input", input, "--effects-file", "{dir}/done", "--disturb", "kill-after-commit", "--json", "--", self(t), "service", "--work", "60ms"}
			run := reportOf(t, verify.Fail, weirVerify(t, append(line, strings.Fields(service)...)...)).Runs[0]
			if run.Cause != want {
				t.Errorf("the cause is %s, want %s", run.Cause, want)
			}
		})
	}
}

// The service gets through hundreds of times --records before its timer commits.
func TestAFastApplicationIsKeptBusyUntilATimedCommit(t *testing.T) {
	t.Parallel()
	run := check(t, verify.Fail, "--kind timed --bug ahead --work 2ms --interval 3s", "--disturb", "kill-after-commit", "--records", "4").Runs[0]
	if run.Cause != verify.CommitAheadOfWorkers {
		t.Errorf("the cause is %s", run.Cause)
	}
}

func TestARunThatCouldNotKeepTheApplicationBusySaysSo(t *testing.T) {
	t.Parallel()
	line := []string{"--topic", "orders", "--input", writeFile(t, "orders.jsonl", `{"key": "order-1"}`), "--effects-file", "{dir}/done", "--disturb", "kill-after-commit", "--json"}
	run := reportOf(t, verify.Pass, weirVerify(t, append(line, "--", self(t), "service", "--kind", "timed", "--interval", "5s")...)).Runs[0]
	wantText(t, strings.Join(run.Notes, "\n"), "may have been idle")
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
