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

func TestAFindingOfADeletedTopicMarksNoOffsetOfItsSuccessor(t *testing.T) {
	for name, test := range map[string]struct {
		query        FindingQuery
		keepsDeleted bool
	}{
		"the whole list":      {FindingQuery{}, true},
		"a partition":         {FindingQuery{Partition: new(int32(0))}, true},
		"from an offset":      {FindingQuery{From: new(int64(40))}, false},
		"before an offset":    {FindingQuery{Before: new(int64(50))}, false},
		"between two offsets": {FindingQuery{From: new(int64(0)), Before: new(int64(50))}, false},
	} {
		finding := audit.Finding{Kind: audit.Skipped, FirstOffset: 40, LastOffset: 46}
		if test.query.excludes(finding) {
			t.Errorf("%s: a finding of the present topic is left out", name)
		}
		finding.TopicDeleted = true
		if isKept := !test.query.excludes(finding); isKept != test.keepsDeleted {
			t.Errorf("%s: a finding of a deleted topic is kept: %t, want %t", name, isKept, test.keepsDeleted)
		}
	}
}
