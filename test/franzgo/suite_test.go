package franzgo

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const (
	suitePackage = "github.com/twmb/franz-go/pkg/kgo"
	// Fewer than this means that the way of finding them no longer works.
	minimumTests = 39
	maxLogSize   = 8 << 10
)

var secondChance = flag.Bool("second-chance", true, "run a test of shortDeadlines once more if it timed out")

// expectedSkips is every test that may skip, with the reason. A test also skips
// when an API that it needs is not advertised, and that must not pass unseen.
var expectedSkips = map[string]string{
	"TestOAuthAuth": "Weir has no OAUTHBEARER",
	"TestIssueProduceBrokerTooOldFailsRecords": "skips on Apache Kafka too: both advertise Produce v0, for librdkafka's sake",
}

var nodes = flag.Int("nodes", 1, "run against a cluster of this size, with as many replicas")

func TestSuite(t *testing.T) {
	var directory strings.Builder
	list := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", suitePackage)
	list.Stdout = &directory
	fixture.Run(t, list)
	names := integrationTests(t, strings.TrimSpace(directory.String()))
	if len(names) < minimumTests {
		t.Fatalf("found only these integration tests: %v", names)
	}
	for name := range shortDeadlines {
		if !slices.Contains(names, name) {
			t.Errorf("shortDeadlines names %s, which the suite does not have", name)
		}
	}

	results := run(t, names, "16")
	late := slices.DeleteFunc(unfinished(names, results), func(name string) bool { return !onlyTimedOut(name, results[name]) })
	if len(late) > 0 && *secondChance {
		for _, name := range late {
			t.Logf("%s timed out, and runs again:\n%s", name, results[name].log())
		}
		maps.Copy(results, run(t, late, "5"))
	}
	for _, name := range unfinished(names, results) {
		t.Errorf("%s failed:\n%s", name, results[name].log())
	}

	var skipped []string
	for name, result := range results {
		if result.action == "skip" {
			skipped = append(skipped, name)
		}
	}
	slices.Sort(skipped)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(expectedSkips)), skipped); diff != "" {
		t.Errorf("skipped tests (-expected +got):\n%s", diff)
	}
	t.Logf("ran %d tests, of which %d skipped", len(names), len(skipped))
}

type result struct {
	action  string  // test2json's last word on the test
	seconds float64 // how long it ran
	output  []byte  // with that of its subtests
}

func (r result) log() []byte { return r.output[max(0, len(r.output)-maxLogSize):] }

func unfinished(names []string, results map[string]result) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return results[name].action == "pass" || results[name].action == "skip"
	})
}

// run runs tests against a new broker, and returns the result of each test and subtest.
func run(t *testing.T, names []string, parallel string) map[string]result {
	t.Helper()
	// TestShareGroupETL's members release records, and leave while they hold some, so often that one can
	// use up the default five deliveries. The test then waits for ever. franz-go's own CI raises the limit too.
	const setting = "group.share.delivery.count.limit=10"
	var seeds string
	if *nodes > 1 && !fixture.AgainstKafka() {
		seeds = weirproc.StartCluster(t, *nodes, "--set", setting).Addr()
	} else {
		seeds = fixture.New(t, setting).Addr()
	}
	timeout := "4m"
	if fixture.AgainstKafka() { // its nodes take much of a small machine
		timeout, parallel = "10m", "5"
	}
	command := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-timeout="+timeout,
		"-parallel="+parallel, "-run=^("+strings.Join(names, "|")+")$", suitePackage)
	command.Env = append(
		slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KGO_") }),
		"KGO_SEEDS="+seeds, "KGO_TEST_RF="+strconv.Itoa(*nodes), "KGO_TEST_RECORDS=5000", "KGO_LOG_LEVEL=none",
		"KGO_TEST_SCRAM_SEEDS="+fixture.NewSecured(t).ListenerAddr("SASL_PLAINTEXT"), "KGO_TEST_SCRAM="+fixture.User+":"+fixture.Password)
	var events strings.Builder
	command.Stdout = &events
	process, err := child.Start(command)
	fixture.Must(t, err)
	exit := process.Wait()

	results := map[string]result{}
	for line := range strings.Lines(events.String()) {
		var event struct {
			Action, Test, Output string
			Elapsed              float64
		}
		fixture.Must(t, json.Unmarshal([]byte(line), &event))
		if event.Output == "" {
			results[event.Test] = result{event.Action, event.Elapsed, results[event.Test].output}
			continue
		}
		topLevel, _, _ := strings.Cut(event.Test, "/")
		r := results[topLevel]
		r.output = append(r.output, event.Output...)
		results[topLevel] = r
	}
	if exit != nil {
		t.Logf("go test: %v\n%s%s", exit, process.Log(), results[""].log())
		if len(unfinished(names, results)) == 0 {
			t.Error("the suite failed outside its tests")
		}
	}
	return results
}
