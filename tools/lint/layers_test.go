package lint

import (
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/weirmq/weir"

var update = flag.Bool("update", false, "rewrite the table of layers in docs/architecture.md")

// layers is the one declaration of the layers, from the top. A package imports only from its own
// layer and those below. A directory also covers those below it that are not listed themselves.
var layers = []struct {
	dirs []string
	job  string
}{
	{[]string{"tools", "examples"}, "not in the binary: the house rules, the release builder, tests of what [releases](releases.md) keep, and examples"},
	{[]string{"cmd", "internal/cli", "internal/verify", "weirtest"}, "the commands, the crash tester behind `weir verify`, and the package for Go tests"},
	{[]string{".", "internal/server", "internal/httpapi", "internal/console"}, "a broker on the real host, its HTTP API, and what the console shows"},
	{[]string{"internal/sim"}, "model clients, scenarios, workloads and checkers, and a broker on the simulated host"},
	{[]string{"internal/broker", "internal/proxy"}, "assembles a node from the layers below, and does its housekeeping; the same for a proxy, which turns the wire into events"},
	{[]string{"internal/kafka/api", "internal/audit/auditor"}, "the handlers by family, each beside its ACL rule; the audit's wiring into a node"},
	{[]string{"internal/coord/coordinators"}, "gives the coordinators their logs, and carries their work between nodes"},
	{
		[]string{"internal/coord/group", "internal/coord/txn", "internal/coord/share", "internal/fault", "internal/audit/locallog"},
		"the coordinators' state machines; rules that drop, delay or fail a request; a node's logs as the audit reads them",
	},
	{[]string{"internal/cluster", "internal/storage/salvage"}, "the catalog, the controller, who leads, and calls between nodes; checking and mending a stopped node's directory"},
	{
		[]string{"internal/cluster/replica", "internal/cluster/peer", "internal/coord", "internal/kafka/conn"},
		"Raft groups; links between nodes; the runtime that coordinators share; framing, login and memory limits",
	},
	{[]string{"internal/meta", "internal/config", "internal/kafka"}, "topics and other metadata; the table of settings; Kafka's wire format and default partitioner"},
	{[]string{"internal/storage", "internal/security"}, "partitions, segments, the journal and the data directory; ACLs, SASL, passwords and certificates"},
	{[]string{"internal/audit"}, "findings and the history of deliveries, folded from events"},
	{[]string{"internal/host", "internal/testutil"}, "the real host, the simulated one, and disks that lose power or fail; helpers for tests"},
	{[]string{"internal/base"}, "tasks and locks, the interfaces of disk and network, events, record batches, checksums, error codes, metrics"},
}

// entry says which rules of determinism a package is held to.
type entry struct {
	// edge frees it from all of them. Core packages may not import it.
	edge bool
	// hostSupport allows sync.Mutex, which the seams themselves are built from.
	hostSupport bool
}

// exceptions has the directories that are not plain core. Each covers those below it that are not listed themselves.
var exceptions = map[string]entry{
	".":                              {edge: true},
	"cmd":                            {edge: true},
	"examples":                       {edge: true},
	"tools":                          {edge: true},
	"weirtest":                       {edge: true},
	"internal/cli":                   {edge: true},
	"internal/config/configprovider": {edge: true},
	"internal/console":               {edge: true},
	"internal/host":                  {edge: true},
	"internal/httpapi":               {edge: true},
	"internal/security/certs":        {edge: true},
	"internal/server":                {edge: true},
	"internal/testutil":              {edge: true},
	"internal/verify":                {edge: true},
	"internal/base/sched":            {hostSupport: true},
	"internal/host/memfs":            {hostSupport: true},
	"internal/host/simhost":          {hostSupport: true},
	"internal/host/faultfs":          {},
}

// hostFiles switch between coroutines, which takes a goroutine and a channel.
var hostFiles = map[string]bool{"internal/host/simhost/thread.go": true}

// local returns the directory of an import path within the module.
func local(importPath string) (dir string, ok bool) {
	if importPath == module {
		return ".", true
	}
	return strings.CutPrefix(importPath, module+"/")
}

// ancestry lists a directory and those above it. The module's root is above none.
func ancestry(dir string) []string {
	dirs := []string{dir}
	for path.Dir(dir) != "." {
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

func rulesOf(dir string) entry {
	for _, dir := range ancestry(dir) {
		if e, listed := exceptions[dir]; listed {
			return e
		}
	}
	return entry{}
}

// depthOf is the index of a package's layer, or -1.
func depthOf(dir string) int {
	for _, dir := range ancestry(dir) {
		for depth, layer := range layers {
			if slices.Contains(layer.dirs, dir) {
				return depth
			}
		}
	}
	return -1
}

// checkLayers takes each package's imports within the module, by directory.
func checkLayers(imports map[string][]string) (problems []string) {
	for dir, all := range imports {
		if depthOf(dir) < 0 {
			problems = append(problems, dir+" is in no layer")
			continue
		}
		for _, imported := range all {
			if depth := depthOf(imported); depth >= 0 && depth < depthOf(dir) {
				problems = append(problems, fmt.Sprintf("%s imports %s, which is in a higher layer", dir, imported))
			}
		}
	}
	slices.Sort(problems)
	return problems
}

func TestUpwardImportsAreCaught(t *testing.T) {
	got := checkLayers(map[string][]string{
		"internal/broker":            {"internal/storage/partition", "internal/unlisted"},
		"internal/audit":             {"internal/base/event", "internal/storage/partition"},
		"internal/cluster/replica":   {"internal/cluster/peer", "internal/cluster"},
		"internal/storage/partition": {"internal/storage/seglog"},
		"internal/unlisted":          nil,
	})
	want := []string{
		"internal/audit imports internal/storage/partition, which is in a higher layer",
		"internal/cluster/replica imports internal/cluster, which is in a higher layer",
		"internal/unlisted is in no layer",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheArchitecturePageHasTheLayers(t *testing.T) {
	const file, start, end = "../../docs/architecture.md", "<!-- generated: layers -->\n", "<!-- end of generated layers -->"
	table := "| Packages | Job |\n|---|---|\n"
	for _, layer := range layers {
		var names []string
		for _, dir := range layer.dirs {
			if _, err := os.Stat(path.Join("../..", dir)); err != nil {
				t.Error(err)
			}
			names = append(names, "`"+strings.Replace(strings.TrimPrefix(dir, "internal/"), ".", "weir", 1)+"`")
		}
		table += "| " + strings.Join(names, ", ") + " | " + layer.job + " |\n"
	}
	page, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(page), start)
	_, after, _ := strings.Cut(string(page), end)
	fresh := before + start + table + end + after
	if *update {
		err = os.WriteFile(file, []byte(fresh), 0o600)
	} else if fresh != string(page) {
		t.Error("docs/architecture.md is stale; run go test ./tools/lint -run Architecture -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
