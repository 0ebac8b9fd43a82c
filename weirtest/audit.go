package weirtest

import (
	"context"
	"fmt"
	"strings"

	"github.com/weirmq/weir/internal/audit"
)

// Finding is what the delivery audit has to say of a run of offsets. Its fields are
// those of `weir audit --json`: Kind, Cause, Group, Topic, Partition, FirstOffset,
// LastOffset, Certainty, Expected, Explanation, Fix and more.
type Finding = audit.Finding

// Findings returns all that the audit has found, up to the last request answered.
func (b *Broker) Findings() []Finding {
	b.t.Helper()
	return b.report().Findings
}

// AssertNoneSkipped fails the test if any group has moved past records that it never
// committed and will not get again. The test goes on.
func (b *Broker) AssertNoneSkipped() {
	b.t.Helper()
	b.assertNone(audit.Skipped)
}

// AssertNoneRedelivered fails the test if any group was served a record twice, unless
// that is expected of a correct application, as after an aborted transaction. The test goes on.
func (b *Broker) AssertNoneRedelivered() {
	b.t.Helper()
	b.assertNone(audit.Redelivered)
}

func (b *Broker) report() audit.Report {
	b.t.Helper()
	report, err := b.running()[0].server.Audit(context.Background(), audit.Filter{})
	b.check(err)
	return report
}

func (b *Broker) assertNone(kind audit.Kind) {
	b.t.Helper()
	const maxShown = 10
	report := b.report()
	failing := report.Failing(kind)
	if len(failing) == 0 {
		if report.Dropped > 0 {
			b.t.Errorf("weirtest: cannot tell whether records were %s, as the audit overflowed and dropped %d findings", kind, report.Dropped)
		}
		return
	}
	var text strings.Builder
	for _, finding := range failing[:min(len(failing), maxShown)] {
		fmt.Fprintf(&text, "\n%s\n  Cause: %s (%s)", finding.Explanation, finding.Cause, finding.Certainty)
		for _, member := range finding.Members {
			fmt.Fprintf(&text, "\n  %s", member)
		}
		fmt.Fprintf(&text, "\n  Fix: %s", finding.Fix)
	}
	if len(failing) > maxShown {
		fmt.Fprintf(&text, "\nFindings has %d more.", len(failing)-maxShown)
	}
	b.t.Errorf("weirtest: records were %s:%s", kind, text.String())
}
