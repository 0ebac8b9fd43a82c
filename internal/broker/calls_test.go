package broker_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/testutil/sample"
)

func declaredCalls(t *testing.T) (declared []cluster.Declaration) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) { declared = slices.Clone(r.node.Broker.Node.Calls.Declared()) })
	slices.SortFunc(declared, func(a, b cluster.Declaration) int { return strings.Compare(a.Name, b.Name) })
	return declared
}

// With a name in its tag, a field can be renamed in Go and the protocol stays the same.
func TestCallsBetweenNodesDeclareTheirFields(t *testing.T) {
	t.Parallel()
	for _, call := range declaredCalls(t) {
		request, response := call.NewMessages()
		for _, fault := range slices.Concat(sample.Undeclared(request), sample.Undeclared(response)) {
			t.Errorf("%s: %s", call.Name, fault)
		}
	}
}

// Nodes of different versions meet during an upgrade, and a field whose tag or type changed would be lost between them.
func TestCallsBetweenNodesTravelAsRecorded(t *testing.T) {
	t.Parallel()
	const path = "testdata/calls.txt"
	var lines []string
	for _, call := range declaredCalls(t) {
		request, response := call.NewMessages()
		sample.Fill(request)
		sample.Fill(response)
		lines = append(lines,
			fmt.Sprintf("%s request %s\n", call.Name, must(json.Marshal(request))(t)),
			fmt.Sprintf("%s response %s\n", call.Name, must(json.Marshal(response))(t)))
	}
	if *update {
		wantError(t, "writing the samples", os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600), nil)
	}
	recorded := slices.Collect(strings.Lines(string(must(os.ReadFile(path))(t))))
	for _, line := range recorded {
		if !slices.Contains(lines, line) {
			t.Errorf("no longer sent: %s", line)
		}
	}
	for _, line := range lines {
		if !slices.Contains(recorded, line) {
			t.Errorf("not recorded: %sIf it only adds a call or a field, run go test ./internal/broker -run Recorded -update", line)
		}
	}
}
