package differential

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
	"github.com/weirmq/weir/test/workspace"
)

func TestCompatibilityPageIsFresh(t *testing.T) {
	t.Parallel()
	path := filepath.Clean(workspace.Path("docs", "compatibility.md"))
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	fresh := withSection(t, string(content), "APIs", apiTable(open(t, startWeir(t).Addr()).Versions))
	fresh = withSection(t, fresh, "differences", differencesTable())
	if *update {
		if err := os.WriteFile(path, []byte(fresh), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(content), fresh); diff != "" {
		t.Errorf("docs/compatibility.md is stale; run `make compatibility` (-page +code):\n%s", diff)
	}
}

func withSection(t *testing.T, page, name, content string) string {
	t.Helper()
	start, end := "<!-- generated: "+name+" -->\n", "<!-- end of generated "+name+" -->"
	before, rest, started := strings.Cut(page, start)
	_, after, ended := strings.Cut(rest, end)
	if !started || !ended {
		t.Fatalf("the page lacks %q or %q", start, end)
	}
	return before + start + content + end + after
}

// kafkaSpelling undoes the Go initialisms in kmsg's names.
var kafkaSpelling = strings.NewReplacer("ID", "Id", "SASL", "Sasl", "ACLs", "Acls", "SCRAM", "Scram")

func apiTable(versions probe.Versions) string {
	var table strings.Builder
	table.WriteString("| Key | API | Versions |\n|--:|---|---|\n")
	for _, key := range slices.Sorted(maps.Keys(versions)) {
		served := versions[key]
		shown := fmt.Sprint(served.Min)
		if served.Max > served.Min {
			shown += fmt.Sprint("-", served.Max)
		}
		if key == kmsg.Produce {
			shown += fmt.Sprintf("; served from %d", firstProduceVersion)
		}
		fmt.Fprintf(&table, "| %d | %s | %s |\n", key, kafkaSpelling.Replace(key.Name()), shown)
	}
	return table.String()
}

func differencesTable() string {
	var table strings.Builder
	table.WriteString("| Case | Kafka | Weir |\n|---|---|---|\n")
	for _, listed := range deliberateDifferences {
		fmt.Fprintf(&table, "| %s | %s | %s |\n", listed.topic, listed.kafka, listed.weir)
	}
	return table.String()
}
