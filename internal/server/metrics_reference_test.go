package server

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/internal/base/metrics"
)

var updateMetrics = flag.Bool("update", false, "rewrite the table of metrics from their declarations")

func TestMetricsReferenceIsFresh(t *testing.T) {
	const path, command = "../../docs/metrics.md", "go test ./internal/server -run Reference -update"
	const marker = "<!-- The rest is generated: " + command + " -->\n"
	want := "\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, f := range metrics.Families() {
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", f.Name, f.Type, strings.Join(f.Labels, ", "), f.Help)
	}
	page, err := os.ReadFile(path)
	prose, got, found := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), marker)
	if err == nil && found && *updateMetrics {
		got, err = want, os.WriteFile(path, []byte(prose+marker+want), 0o600)
	}
	if diff := cmp.Diff(got, want); err != nil || diff != "" {
		t.Errorf("%s is stale (%v); run %s\n%s", path, err, command, diff)
	}
}

func TestPagesAndAlertsNameOnlyRealMetrics(t *testing.T) {
	declared := map[string]bool{}
	for _, f := range metrics.Families() {
		declared[f.Name] = true
	}
	for _, path := range []string{"docs/metrics.md", "docs/operations.md", "docs/limits.md", "deploy/alerts.yaml"} {
		page, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range regexp.MustCompile(`\b(weir|process)_\w+`).FindAllString(string(page), -1) {
			if !declared[regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, "")] {
				t.Errorf("%s names %s, which is no metric", path, name)
			}
		}
	}
}
