// Package library holds the bundled scenarios. Each is parsed only when it is asked for.
package library

import (
	"cmp"
	"embed"
	"io/fs"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/sim/scenario"
)

//go:embed scenarios/*.yaml
var files embed.FS

// Names lists the scenarios in alphabetical order.
func Names() []string {
	entries, _ := fs.ReadDir(files, "scenarios") // the compiler has checked that it is there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	slices.Sort(names)
	return names
}

// Text returns a scenario's file.
func Text(name string) ([]byte, error) {
	if !slices.Contains(Names(), name) {
		return nil, scenario.Unknown("bundled scenario", name, Names())
	}
	return files.ReadFile("scenarios/" + name + ".yaml")
}

// Load parses a scenario.
func Load(name string) (*scenario.Scenario, error) {
	text, err := Text(name)
	if err != nil {
		return nil, err
	}
	return scenario.Parse(name+".yaml", text)
}

// All returns every scenario, by subject in the order of teaching, and then by name.
func All() ([]*scenario.Scenario, error) {
	subjects := []string{"basics", "rebalancing", "commits", "offset reset", "share groups", "idempotence", "transactions", "replication"}
	var all []*scenario.Scenario
	for _, name := range Names() {
		s, err := Load(name)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b *scenario.Scenario) int {
		return cmp.Compare(slices.Index(subjects, a.Subject), slices.Index(subjects, b.Subject))
	})
	return all, nil
}
