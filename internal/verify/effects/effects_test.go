package effects

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnEntryCountsOnceForEachIDThatItHoldsAsAWholeWord(t *testing.T) {
	ids := []string{"order-1", "order-12", "order-1-b", "#7", "größe 3"}
	for entry, want := range map[string]map[string]int{
		"order-1":                          {"order-1": 1},
		`{"id":"order-12","n":1}`:          {"order-12": 1},
		"order-1|order-1,order-12":         {"order-1": 1, "order-12": 1},
		"order-1-b":                        {"order-1-b": 1},
		"charge:order-1-retry":             {"order-1": 1},
		"ticket#7 größe 3.":                {"#7": 1, "größe 3": 1},
		"\x00\x0eorder-1\xff":              {"order-1": 1},
		"order-123 reorder-1 order-1_ #71": {},
		"éorder-1 ORDER-1 order-":          {},
	} {
		got := Find([]Sequence{{entry}}, ids).Counts
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", entry, diff)
		}
	}
}

func TestSequencesAddUpAndKeepTheirOwnOrder(t *testing.T) {
	got := Find([]Sequence{{"b", "a", "b"}, {"a"}}, []string{"a", "b", "c"})
	want := Found{Counts: map[string]int{"a": 2, "b": 2}, Order: [][]string{{"b", "a"}, {"a"}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFileIsReadAsItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "done")
	for _, content := range []string{"a\nb", "\ufeffa\r\nb", "\xff\xfea\x00\n\x00b\x00"} {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		got, err := FromFile(path)
		if err != nil || !cmp.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q gives %q, %v", content, got, err)
		}
	}
	if err := os.Truncate(path, MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := FromFile(path); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("a file past the limit gives %v", err)
	}
	if _, err := FromFile(filepath.Dir(path)); err == nil {
		t.Error("a directory was read")
	}
}
