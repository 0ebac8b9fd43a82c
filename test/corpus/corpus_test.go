package corpus

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/weirmq/weir/test/fixture"
)

var (
	pattern    = flag.String("services", "", "run the services whose names match this, in place of the quick part")
	defaultSet = flag.Bool("default-set", false, "run every disturbance, and not only the one that exposes the bug")
	rounds     = flag.Int("rounds", 1, "how often to run each service, with another seed each time")
	busyCores  = flag.Int("busy", 0, "keep this many cores busy meanwhile")
)

func TestEachBugFailsAndEachCurePasses(t *testing.T) {
	keepBusy(t, *busyCores)
	for _, service := range chosenServices(t) {
		t.Run(service.name, func(t *testing.T) {
			t.Parallel()
			installed := service.install(t)
			for seed := 1; seed <= *rounds; seed++ {
				flags := []string{"--json", fmt.Sprint("--seed ", seed)}
				if service.narrow || !*defaultSet {
					flags = append(flags, "--disturb "+service.bug.disturbance)
				}
				t.Run(fmt.Sprint("bug-", seed), func(t *testing.T) {
					service.bug.checkCaught(t, installed.verify(t, service.commandLine(true, flags...)))
				})
				t.Run(fmt.Sprint("cure-", seed), func(t *testing.T) {
					checkPassed(t, installed.verify(t, service.commandLine(false, flags...)))
				})
			}
		})
	}
}

// checkCaught wants the bug's own disturbance to expose it, and no run to blame anything else.
func (b bug) checkCaught(t testing.TB, result report) {
	t.Helper()
	exposed := slices.ContainsFunc(result.Runs, func(r run) bool {
		return r.Disturbance == b.disturbance && r.Verdict == "fail"
	})
	if !exposed || result.Verdict != "fail" || result.exitStatus != 1 {
		t.Fatalf("want a failure under %s, got %s", b.disturbance, result)
	}
	for _, r := range result.Runs {
		if r.Verdict != "fail" {
			continue
		}
		harmed := r.Lost
		if b.duplicates {
			harmed = r.Duplicated
		}
		if r.Cause != b.cause || len(harmed) == 0 {
			t.Errorf("want the cause %s and the records that it harmed, got %s", b.cause, r)
		}
		if r.Explanation == "" || r.Fix == "" || r.Replay == "" {
			t.Errorf("want an explanation, a fix and a command to replay, got %#v", r)
		}
	}
}

func checkPassed(t testing.TB, result report) {
	t.Helper()
	if result.Verdict != "pass" || result.exitStatus != 0 || len(result.Runs) == 0 {
		t.Errorf("want a pass, got %s", result)
	}
}

func chosenServices(t *testing.T) []service {
	t.Helper()
	names, err := regexp.Compile(*pattern)
	fixture.Must(t, err)
	var chosen []service
	for _, service := range slices.Concat(examples, others) {
		if names.MatchString(service.name) && (service.quick || *pattern != "") {
			chosen = append(chosen, service)
		}
	}
	if len(chosen) == 0 {
		t.Fatalf("no service matches %q", *pattern)
	}
	return chosen
}

// keepBusy spins on that many threads until the test and its subtests have ended.
func keepBusy(t *testing.T, cores int) {
	ctx := t.Context()
	for range cores {
		go func() {
			for ctx.Err() == nil {
				continue
			}
		}()
	}
}

// BenchmarkDefaultSet times every disturbance on cured services that spend 50 ms on a record. The
// Python ones differ in how they commit: after each record, or through auto commit, which
// is timed with the records of --key and with those of --input.
func BenchmarkDefaultSet(b *testing.B) {
	named := func(name string) service {
		return examples[slices.IndexFunc(examples, func(s service) bool { return s.name == name })]
	}
	autoCommit := service{name: "confluent-kafka/auto-commit", install: inPython, flags: toLog, command: "python confluent.py stored-offsets" + withLog}
	fromFile := autoCommit
	fromFile.name += "-with-input"
	fromFile.flags += " --input " + writeOrders(b)
	for _, service := range []service{named("confluent-kafka/not-idempotent"), autoCommit, fromFile, named("spring/workers")} {
		b.Run(service.name, func(b *testing.B) {
			installed := service.install(b)
			for b.Loop() {
				result := installed.verify(b, service.commandLine(false, "--json"))
				checkPassed(b, result)
				b.ReportMetric(float64(len(result.Runs)), "runs")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "seconds")
		})
	}
}

// writeOrders makes a file for --input with as many records as --records has by default, and returns its path for a shell.
func writeOrders(t testing.TB) string {
	t.Helper()
	var lines []byte
	for number := range 40 {
		lines = fmt.Appendf(lines, `{"key": "order-%d"}`+"\n", number)
	}
	path := filepath.Join(t.TempDir(), "orders.jsonl")
	fixture.Must(t, os.WriteFile(path, lines, 0o600))
	return "'" + path + "'"
}
