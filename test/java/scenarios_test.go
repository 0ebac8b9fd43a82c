package java

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
)

// groupScenarios must give the same observations under both group protocols.
var groupScenarios = map[string][]string{
	"rebalance-and-resume": {
		"alone: [0:none, 1:gzip, 2:snappy, 3:lz4, 4:zstd]",
		"one member: [5:left]",
		"the other: [0:right]",
		"resumed: [6:later]",
	},
	"auto-commit": {
		"0 s: polled [0, 1, 2, 3]",
		"before 9 s: committed -",
		"9 s: polled [4, 5, 6, 7]",
		"9 s: committed 4",
		"12 s: polled [8, 9, 10, 11]",
		"before 16 s: committed 4",
		"16 s: polled [12, 13, 14, 15]",
		"16 s: committed 12",
	},
	"offset-reset-none": {"no offset"},
	"offset-reset-data-loss": {
		"A starts at 2",
		"A gets [2:lost]",
		"B starts at 3",
		"CURRENT-OFFSET -, LOG-END-OFFSET 3",
		"B gets [3:next]",
	},
}

var shareScenarios = map[string][]string{
	"share-acquire/record_limit/default":    {"[0, 1, 2]", "[3, 4, 5]"},
	"share-acquire/batch_optimized/default": {"[0, 1, 2, 3]", "[4, 5]"},
	"share-implicit": {
		"first poll: [0, 1, 2]",
		"second poll, and close: [3, 4, 5]",
		"successor: [3 (delivery 2), 4 (delivery 2), 5 (delivery 2)]",
	},
	"share-explicit": {
		"polled [0, 1, 2]",
		"no poll until each is acknowledged",
		"polled [1 (delivery 2)]",
		"successor: [3]",
	},
	"share-renew-lock": {
		"owner: [0], locked for 6000 ms",
		"owner, half as long again: [0]",
		"accepted",
	},
}

// weirScenarios use a setting that Kafka does not have.
var weirScenarios = map[string][]string{
	"share-acquire/record_limit/stop":    {"[0, 1, 2]", "[3, 4, 5]"},
	"share-acquire/batch_optimized/stop": {"[0, 1]", "[2, 3]", "[4, 5]"},
}

// One JVM runs all of the scenarios, side by side.
func TestScenarios(t *testing.T) {
	t.Parallel()
	want := maps.Clone(shareScenarios)
	for name, observations := range groupScenarios {
		want[name+"/classic"], want[name+"/consumer"] = observations, observations
	}
	if !fixture.AgainstKafka() {
		maps.Copy(want, weirScenarios)
	}
	names := slices.Sorted(maps.Keys(want))

	broker := fixture.New(t,
		"group.consumer.min.heartbeat.interval.ms=500", "group.consumer.heartbeat.interval.ms=500",
		"group.consumer.min.session.timeout.ms=6000", "group.share.min.record.lock.duration.ms=1000")
	got := observe(t, broker.Addr(), names)
	compareWithModels(t, got)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want[name], got[name]); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// observe runs scenarios in one JVM, and returns the observations of each.
func observe(t *testing.T, address string, names []string) map[string][]string {
	t.Helper()
	var output strings.Builder
	command := program(t, "Scenarios", append([]string{address}, names...)...)
	command.Stdout = &output
	process, err := child.Start(command)
	fixture.Must(t, err)
	if err := process.Wait(); err != nil { // each of its waits has a deadline
		t.Errorf("the scenarios did not all run: %v", err)
	}

	got := map[string][]string{}
	for line := range strings.Lines(output.String()) {
		name, observation, _ := strings.Cut(strings.TrimSpace(line), "\t")
		got[name] = append(got[name], observation)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the JVM printed:\n%s", process.Log())
		}
	})
	return got
}
