package differential

import (
	"fmt"
	"regexp"

	"github.com/weirmq/weir/test/differential/probe"
)

// deliberate is a difference from Kafka that Weir means to keep. This list is the
// only one: the table in docs/compatibility.md is made from it.
type deliberate struct {
	topic, kafka, weir string

	// matches is tried on "script (case) API vN path: Kafka's value -> Weir's value".
	matches *regexp.Regexp
}

func excuseFor(script string, difference probe.Difference) *deliberate {
	step := difference.Step
	line := fmt.Sprintf("%s (%s) %s %s: %s -> %s", script, step.Case, step.Call, difference.Path, difference.Reference, difference.Candidate)
	for _, listed := range deliberateDifferences {
		if listed.matches.MatchString(line) {
			return listed
		}
	}
	return nil
}

var deliberateDifferences = []*deliberate{}
