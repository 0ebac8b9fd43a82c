package auditscore

import (
	"slices"
	"testing"

	"github.com/weirmq/weir/test/fixture"
)

// The consumer of a retry topic is served a record before it is due, and again when it is.
func TestSpringsRetryTopicPassesTheGate(t *testing.T) {
	t.Parallel()
	if fixture.ThroughProxy() {
		t.Skip("its service has fixed names, and cannot share a Kafka")
	}
	const retryTopic, retryGroup = topic + "-retry", subjectGroup + "-retry"
	spring := client{runtime: jvm, library: "spring-retry-topic", protocol: "classic", assignors: javaAssignors}
	c := newCell(t, spring, 1, false)
	defer c.keepLog()
	created, err := c.broker.Admin.CreateTopics(fixture.Context(t), 1, -1, nil, retryTopic, topic+"-dlt")
	fixture.Must(t, err)
	fixture.Must(t, created.Error())

	// The witness cannot tell topics apart, so this test asks the broker for the commits.
	service := c.start(options{ownProcess: true})
	c.broker.AwaitMembers(retryGroup, 1)
	c.catchMidBatch().answer <- "retry"
	c.broker.AwaitCommitted(retryGroup, fixture.Offsets{0: 1})
	c.broker.AwaitCommitted(subjectGroup, fixture.Offsets{0: c.ends[0]})
	service.stop()

	findings := c.report().Findings
	if slices.ContainsFunc(findings, finding.tripsGate) {
		t.Errorf("a correct service trips the gate: %v", findings)
	}
	namesRetry := func(f finding) bool { return f.Kind == "redelivered" && f.Group == retryGroup && f.Topic == retryTopic }
	if !slices.ContainsFunc(findings, namesRetry) {
		t.Errorf("no finding says that %s was served the record twice: %v", retryGroup, findings)
	}
}
