package weirtest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/audit"
)

// Finding is what the delivery audit has to say of a run of offsets, as in `weir audit --json`.
type Finding struct {
	// ID rises with each finding of a node. It is 0 for a present state, which goes when it is mended.
	ID int64
	// Kind is what happened, such as "skipped" or "redelivered", and Cause is why, such as
	// "reset-to-latest". docs/audit.md lists them all.
	Kind, Cause string
	// Group is empty for a producer, and for a reader whose group is not known.
	Group                   string
	Topic                   string
	Partition               int
	FirstOffset, LastOffset int64
	// Records is less than the span of offsets if some of them are not concerned.
	Records int64
	// Certainty is "certain", or "inferred" if the broker deduced the finding.
	Certainty string
	// Expected marks a redelivery that a correct application causes.
	Expected bool
	Members  []Member
	At       time.Time
	// Explanation and Fix are sentences for a reader. Their wording may change.
	Explanation, Fix string
}

// Member is a client that had a part in a [Finding].
type Member struct {
	// Role is "owner", "previous-owner", "committer", "reader" or "producer".
	Role string
	// MemberID is empty for a client outside the group.
	MemberID       string
	ClientID, Host string
	// At is when an owner was given the partition, when a previous owner lost it,
	// and otherwise when the client acted.
	At time.Time
}

func findingOf(f audit.Finding) Finding {
	finding := Finding{
		ID: f.ID, Kind: string(f.Kind), Cause: string(f.Cause), Group: f.Group, Topic: f.Topic, Partition: int(f.Partition),
		FirstOffset: f.FirstOffset, LastOffset: f.LastOffset, Records: f.Records, Certainty: string(f.Certainty),
		Expected: f.Expected, At: f.At, Explanation: f.Explanation, Fix: f.Fix,
	}
	for _, m := range f.Members {
		finding.Members = append(finding.Members, Member{Role: string(m.Role), MemberID: m.MemberID, ClientID: m.ClientID, Host: m.Host, At: m.At})
	}
	return finding
}

// Findings returns all that the audit has found, up to the last request answered.
func (b *Broker) Findings() []Finding {
	b.t.Helper()
	var findings []Finding
	for _, found := range b.report().Findings {
		findings = append(findings, findingOf(found))
	}
	return findings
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
