package console

import (
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/scenario"
)

func TestEveryCauseHasABundledScenario(t *testing.T) {
	bundled, err := library.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, wording := range audit.Wordings {
		if name := scenarios[wording.Cause]; !slices.ContainsFunc(bundled, func(s *scenario.Scenario) bool { return s.Name == name }) {
			t.Errorf("%s links to the scenario %q, which is not bundled", wording.Cause, name)
		}
	}
}
