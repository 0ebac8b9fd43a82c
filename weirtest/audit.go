package weirtest

import (
	"context"
	"errors"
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
	// Attempts is set for a redelivery if three or more owners in a row have started at the same record.
	Attempts int
	// TopicDeleted is set if the topic is gone, even if another has taken its name.
	TopicDeleted bool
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
		Expected: f.Expected, At: f.At, Explanation: f.Explanation, Fix: f.Fix, Attempts: f.Attempts, TopicDeleted: f.TopicDeleted,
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
	for _, found := range b.report(audit.Filter{}).Findings {
		findings = append(findings, findingOf(found))
	}
	return findings
}

// AssertNoneSkipped fails the test if any group has moved past records that it never
// committed and will not get again, or if the audit could not have seen that. The test goes on.
func (b *Broker) AssertNoneSkipped() {
	b.t.Helper()
	b.AssertAudit(Gate{FailOn: []string{string(audit.Skipped)}})
}

// AssertNoneRedelivered fails the test if any group was served a record twice, unless that is
// expected, as when it was only prefetched the first time. It also fails if the audit could
// not have seen that. The test goes on.
func (b *Broker) AssertNoneRedelivered() {
	b.t.Helper()
	b.AssertAudit(Gate{FailOn: []string{string(audit.Redelivered)}})
}

// Gate says which findings fail a test. Its fields are the flags of `weir audit`.
type Gate struct {
	// FailOn holds kinds, such as "skipped", or kinds with a cause, such as "redelivered/takeover".
	// Allow holds kinds with a cause, which pass all the same.
	FailOn, Allow []string
	// Since is a result of [Broker.Mark]. It, Group and Topic may be empty.
	Since        string
	Group, Topic string
}

// Mark returns a point from which a [Gate] can check, so that tests can share a broker.
func (b *Broker) Mark() string {
	b.t.Helper()
	mark, err := b.running()[0].server.MarkAudit(context.Background())
	b.check(err)
	return audit.FormatMark(mark)
}

// AssertAudit fails the test if a finding trips the gate. It also fails if there is none and the
// audit could not see, as when no consumer has read yet or a node is down. The test goes on.
func (b *Broker) AssertAudit(given Gate) {
	b.t.Helper()
	gate, err := given.parse()
	b.check(err)
	outcome := gate.Judge(b.report(gate.Filter))
	what := strings.Join(given.FailOn, " or ")
	switch {
	case len(outcome.Failing) > 0:
		b.t.Errorf("weirtest: records were %s:%s", what, describeFindings(outcome.Failing))
	case len(outcome.Blind) > 0:
		b.t.Errorf("weirtest: cannot tell whether records were %s:\n%s", what, strings.Join(outcome.Blind[:min(len(outcome.Blind), maxShown)], "\n"))
	}
}

func (g Gate) parse() (gate audit.Gate, err error) {
	if len(g.FailOn) == 0 {
		return gate, errors.New("the gate's FailOn is empty, so it could never fail")
	}
	gate.Filter = audit.Filter{Group: g.Group, Topic: g.Topic}
	gate.FailOn, err = audit.ParsePatterns(g.FailOn)
	if err != nil {
		return gate, err
	}
	gate.Allow, err = audit.ParseExceptions(g.Allow)
	if err != nil {
		return gate, err
	}
	if g.Since != "" {
		gate.Filter.Since, err = audit.ParseMark(g.Since)
	}
	return gate, err
}

func (b *Broker) report(filter audit.Filter) audit.Report {
	b.t.Helper()
	report, err := b.running()[0].server.Audit(context.Background(), filter)
	b.check(err)
	return report
}

// maxShown bounds the findings or blind spots in one message.
const maxShown = 10

func describeFindings(findings []audit.Finding) string {
	var text strings.Builder
	for _, finding := range findings[:min(len(findings), maxShown)] {
		fmt.Fprintf(&text, "\n%s\n  Cause: %s (%s)", finding.Explanation, finding.Cause, finding.Certainty)
		for _, member := range finding.Members {
			fmt.Fprintf(&text, "\n  %s", member)
		}
		fmt.Fprintf(&text, "\n  Fix: %s", finding.Fix)
	}
	if len(findings) > maxShown {
		fmt.Fprintf(&text, "\nFindings has %d more.", len(findings)-maxShown)
	}
	return text.String()
}
