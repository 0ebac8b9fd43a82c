package behaviours

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// scenario is a broker with a topic of one partition, and a group that is new.
type scenario struct {
	*fixture.Broker
	t            *testing.T
	topic, group string
}

func newScenario(t *testing.T, settings ...string) *scenario {
	t.Helper()
	broker := fixture.New(t, settings...)
	return &scenario{Broker: broker, t: t, topic: broker.CreateTopic(1), group: fixture.Name("group")}
}

// withNewGroup returns the same topic as another group sees it.
func (s *scenario) withNewGroup() *scenario {
	return &scenario{Broker: s.Broker, t: s.t, topic: s.topic, group: fixture.Name("group")}
}

func (s *scenario) write(values ...string) {
	s.t.Helper()
	s.Write(s.topic, values...)
}

// expectDescribed checks three columns of `weir consumer-groups --describe`.
func (s *scenario) expectDescribed(currentOffset, logEndOffset, lag string) {
	s.t.Helper()
	var output strings.Builder
	command := exec.CommandContext(s.t.Context(), weirproc.Binary(s.t),
		"consumer-groups", "--bootstrap-server", s.Addr(), "--describe", "--group", s.group)
	command.Stdout = &output
	fixture.Run(s.t, command)
	lines := strings.Split(strings.TrimSpace(output.String()), "\n")
	if len(lines) != 2 {
		s.t.Fatalf("describe printed this, want a header and one row:\n%s", &output)
	}
	header, row := strings.Fields(lines[0]), strings.Fields(lines[1])
	var got []string
	for _, column := range []string{"CURRENT-OFFSET", "LOG-END-OFFSET", "LAG"} {
		got = append(got, row[slices.Index(header, column)])
	}
	expectEqual(s.t, "CURRENT-OFFSET, LOG-END-OFFSET and LAG", got, []string{currentOffset, logEndOffset, lag})
}

func expectEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
