package scenario_test

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// FuzzScenarios holds that a refusal names the file, and that what is accepted can be
// written out and accepted again.
func FuzzScenarios(f *testing.F) {
	for _, name := range library.Names() {
		text, err := library.Text(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Add([]byte(sample))
	f.Add([]byte("%YAML 1.2\n---\nduration: &d 1s\ntitle: >\n  two\n  lines\ntopics: [&t {name: !!str a}, *t]\n? actors\n: - <<: *t\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		parsed, err := scenario.Parse("s.yaml", text)
		if err != nil {
			if !strings.Contains(err.Error(), "s.yaml") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		written, err := parsed.YAML()
		if err == nil {
			_, err = scenario.Parse("s.yaml", written)
		}
		if err != nil {
			t.Errorf("written out, it is refused: %v\n%s", err, written)
		}
	})
}
