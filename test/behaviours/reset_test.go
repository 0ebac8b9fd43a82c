package behaviours

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
)

const frequentRetention = "log.retention.check.interval.ms=500"

// newFooBar returns a scenario whose topic has foo at 0 and bar at 1.
func newFooBar(t *testing.T, settings ...string) *scenario {
	t.Helper()
	s := newScenario(t, settings...)
	s.write("foo", "bar")
	return s
}

// commitFoo has the group read foo, commit 1, and leave.
func (s *scenario) commitFoo() {
	s.t.Helper()
	c := s.consumer(earliest, noAutoCommit)
	c.expect("0:foo")
	c.commit()
	fixture.Must(s.t, c.LeaveGroupContext(fixture.Context(s.t)))
	c.Close()
}

// expectSkipTo checks that a `latest` consumer starts at the log end, and so
// gets only the next record written.
func (s *scenario) expectSkipTo(c *consumer, logEnd int64) {
	s.t.Helper()
	c.awaitPosition(0, logEnd)
	s.write("next")
	c.expect(fmt.Sprintf("%d:next", logEnd))
}

func (s *scenario) setRetention(millis string) {
	s.t.Helper()
	change := []kadm.AlterConfig{{Name: "retention.ms", Value: &millis}}
	altered, err := s.Admin.AlterTopicConfigs(fixture.Context(s.t), change, s.topic)
	fixture.Must(s.t, err)
	fixture.Must(s.t, altered[0].Err)
}

func (s *scenario) awaitLogStart(topic string, want int64) {
	s.t.Helper()
	fixture.Eventually(s.t, func() error {
		if got := s.Starts(topic)[0]; got != want {
			return fmt.Errorf("the log starts at %d, want %d", got, want)
		}
		return nil
	})
}

func writtenAgo(age time.Duration, topic, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: []byte(value), Timestamp: time.Now().Add(-age)}
}

const year = 365 * 24 * time.Hour

func TestOffsetResetEarliest(t *testing.T) {
	t.Parallel()
	s := newScenario(t, frequentRetention)
	control := s.topic
	s.topic = s.CreateTopic(1, "retention.ms=-1")
	s.WriteRecords(writtenAgo(year, s.topic, "foo"), writtenAgo(year, s.topic, "bar"))
	// Once the default retention has emptied another topic twice, a whole pass has seen these.
	for logEnd := int64(1); logEnd <= 2; logEnd++ {
		s.WriteRecords(writtenAgo(year, control, "as old"))
		s.awaitLogStart(control, logEnd)
	}
	s.consumer(earliest).expect("0:foo", "1:bar")
}

func TestOffsetResetLatest(t *testing.T) {
	t.Parallel()
	s := newFooBar(t)
	c := s.consumer(latest, noAutoCommit)
	c.awaitPosition(0, 2)
	s.expectDescribed("-", "2", "-")
	s.expectSkipTo(c, 2)
}

func TestOffsetResetNone(t *testing.T) {
	t.Parallel()
	fetches := newFooBar(t).consumer(none).PollFetches(fixture.Context(t))
	if err := fetches.Err(); fetches.NumRecords() > 0 || err == nil || !strings.Contains(err.Error(), "no prior committed offset") {
		t.Fatalf("the poll gave %d records and the error %v, want only an error that there is no offset", fetches.NumRecords(), err)
	}
}

func TestOffsetResetCommitted(t *testing.T) {
	t.Parallel()
	s := newFooBar(t)
	s.commitFoo()

	crashing := s.consumer(latest, noAutoCommit, mortal)
	crashing.expect("1:bar")
	s.expectDescribed("1", "2", "1")
	crashing.die()

	c := s.consumer(latest, noAutoCommit)
	c.expect("1:bar")
	c.commit()
	s.expectDescribed("2", "2", "0")
}

func TestOffsetResetDataLoss(t *testing.T) {
	t.Parallel()
	s := newFooBar(t)
	a := s.consumer(latest, noAutoCommit, mortal)
	a.awaitPosition(0, 2)
	b := s.consumer(latest, noAutoCommit)
	s.AwaitMembers(s.group, 0, 1)

	s.write("lost")
	a.expect("2:lost")
	a.die()

	b.awaitPosition(0, 3)
	s.expectDescribed("-", "3", "-")
	s.expectSkipTo(b, 3)
}

func TestOffsetResetOutOfRange(t *testing.T) {
	t.Parallel()
	s := newScenario(t, frequentRetention)
	s.WriteRecords(writtenAgo(48*time.Hour, s.topic, "foo"), writtenAgo(48*time.Hour, s.topic, "bar"))
	other := s.withNewGroup()
	s.commitFoo()
	other.commitFoo()

	s.setRetention("86400000")
	s.awaitLogStart(s.topic, 2)
	s.write("kept")
	s.expectDescribed("1", "3", "2")

	s.consumer(earliest).expect("2:kept")
	other.expectSkipTo(other.consumer(latest), 3)
}

func TestOffsetResetNewPartition(t *testing.T) {
	t.Parallel()
	s := newFooBar(t)
	c := s.consumer(latest)
	c.awaitPosition(0, 2)

	letItLearn := c.hold(kmsg.Metadata)
	grown, err := s.Admin.UpdatePartitions(fixture.Context(t), 2, s.topic)
	fixture.Must(t, errors.Join(err, grown.Error()))
	s.AwaitPartitions(s.topic, 2)
	writer := fixture.Attach(t, s.Addr()) // a new client, which knows of the partition
	writer.WriteRecords(&kgo.Record{Topic: s.topic, Partition: 1, Value: []byte("lost")})
	letItLearn()

	fixture.Eventually(t, func() error {
		c.ForceMetadataRefresh()
		return c.checkPosition(1, 1)
	})
	writer.WriteRecords(&kgo.Record{Topic: s.topic, Partition: 1, Value: []byte("next")})
	c.expect("1:next")
}

func TestOffsetsDeleted(t *testing.T) {
	t.Parallel()
	s := newFooBar(t)
	s.commitFoo()
	deleted, err := s.Admin.DeleteOffsets(fixture.Context(t), s.group, kadm.TopicsSet{s.topic: {0: {}}})
	fixture.Must(t, errors.Join(err, deleted.Error()))
	s.write("skipped")
	s.expectSkipTo(s.consumer(latest), 3)
}

// This takes a minute, the shortest retention that offsets can have.
func TestOffsetsExpired(t *testing.T) {
	t.Parallel()
	s := newFooBar(t, "offsets.retention.minutes=1", "offsets.retention.check.interval.ms=500")
	other := s.withNewGroup()
	started := time.Now()
	s.commitFoo()
	other.commitFoo()

	s.AwaitCommitted(s.group, fixture.Offsets{})
	if kept := time.Since(started); kept < time.Minute {
		t.Fatalf("the offset was gone after only %v", kept)
	}
	s.AwaitCommitted(other.group, fixture.Offsets{})

	s.consumer(earliest).expect("0:foo", "1:bar")
	other.expectSkipTo(other.consumer(latest), 2)
}

func TestIntegrationTestRace(t *testing.T) {
	t.Parallel()
	s := newFooBar(t)
	c := s.idleConsumer()
	finishRebalance := c.hold(kmsg.SyncGroup)
	s.start(c, latest)
	fixture.Eventually(t, func() error {
		described, err := s.Admin.DescribeGroups(t.Context(), s.group)
		if state := described[s.group].State; state != "CompletingRebalance" {
			return errors.Join(fmt.Errorf("the group is %q, want it in its first rebalance", state), err)
		}
		return nil
	})
	s.write("missed")
	finishRebalance()
	s.expectSkipTo(c, 3)
}
