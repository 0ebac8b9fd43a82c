package java

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/trace"
	"github.com/weirmq/weir/test/fixture"
)

// twins pairs a Java scenario with the bundled one that has the same timeline.
var twins = []struct {
	java, bundled, group string
	overrides            []string
}{
	{"auto-commit/classic", "auto-commit", "g", nil},
	{"auto-commit/consumer", "auto-commit", "g", []string{"group.protocol=consumer"}},
	{"share-acquire/record_limit/default", "share-batch-optimized-kafka", "rl", nil},
	{"share-acquire/batch_optimized/default", "share-batch-optimized-kafka", "bo", nil},
	{"share-acquire/record_limit/stop", "share-batch-optimized", "rl", nil},
	{"share-acquire/batch_optimized/stop", "share-batch-optimized", "bo", nil},
}

// compareWithModels holds the model clients' polls and commits against those that the
// Java client has just been seen to make.
func compareWithModels(t *testing.T, observed map[string][]string) {
	t.Helper()
	for _, twin := range twins {
		if _, onlyOnWeir := weirScenarios[twin.java]; onlyOnWeir && fixture.AgainstKafka() {
			continue
		}
		t.Run("model of "+twin.java, func(t *testing.T) {
			s, err := library.Load(twin.bundled)
			fixture.Must(t, err)
			s, err = s.Override(twin.overrides...)
			fixture.Must(t, err)
			played, err := runner.Run(s, runner.Options{Seed: 1})
			fixture.Must(t, err)
			java := slices.DeleteFunc(slices.Clone(observed[twin.java]), func(line string) bool { return strings.HasPrefix(line, "before ") })
			if diff := cmp.Diff(java, inJavasWords(played, twin.group)); diff != "" || len(java) == 0 {
				t.Errorf("(-Java +model):\n%s", diff)
			}
		})
	}
}

func inJavasWords(played *trace.Trace, group string) (lines []string) {
	for _, e := range played.Events {
		offsets := strings.ReplaceAll(fmt.Sprint(e.Offsets), " ", ", ")
		switch {
		case e.Group != group:
		case e.Kind == "poll" && e.DeliveryCounts != nil:
			lines = append(lines, offsets)
		case e.Kind == "poll":
			lines = append(lines, fmt.Sprintf("%d s: polled %s", e.AtMillis/1000, offsets))
		case e.Kind == "commit":
			lines = append(lines, fmt.Sprintf("%d s: committed %d", e.AtMillis/1000, *e.Offset))
		}
	}
	return lines
}
