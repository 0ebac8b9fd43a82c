package proxy

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

func newShareScene(t *testing.T, settings ...string) *scene {
	t.Helper()
	s := newScene(t)
	s.configureShares(settings...)
	return s
}

func (s *scene) configureShares(settings ...string) {
	s.t.Helper()
	s.direct.ConfigureGroup(s.group, append(settings, "share.auto.offset.reset=earliest")...)
	s.awaitMetadata()
}

// sharer makes a member that fetches only when it is polled.
func (s *scene) sharer() *kgo.Client {
	s.t.Helper()
	return s.client(kgo.ShareGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.ShareMaxRecords(10), kgo.ShareMaxRecordsStrict())
}

// Kafka stores a group's start offset before it moves it. So the one that it reports stays at the record that was finished last.
func TestRecordsThatAShareGroupGivesUp(t *testing.T) {
	t.Parallel()
	const limit = 3
	const rejected, exhausted = "archived rejected 0:1-1 certain", "archived delivery-limit 0:2-2 inferred"
	for name, c := range map[string]struct {
		releases   int
		hasBacklog bool
		want       []string
	}{
		"at the limit":                    {limit, false, []string{exhausted, rejected}},
		"at the limit, with a backlog":    {limit, true, []string{exhausted, rejected}},
		"below the limit":                 {limit - 1, false, []string{rejected}},
		"below the limit, with a backlog": {limit - 1, true, []string{rejected}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShareScene(t, fmt.Sprint("share.delivery.count.limit=", limit), "share.record.lock.duration.ms=60000")
			s.direct.Write(s.topic, "good", "bad", "poison")
			member := s.sharer()
			records := s.poll(member, 0, 1, 2)
			records[0].Ack(kgo.AckAccept)
			records[1].Ack(kgo.AckReject)
			poison := records[2]
			for range c.releases - 1 {
				poison.Ack(kgo.AckRelease)
				fixture.Must(t, member.FlushAcks(fixture.Context(t)))
				poison = s.poll(member, 2)[0]
			}
			if c.hasBacklog {
				s.direct.Write(s.topic, "waiting", "waiting")
			}
			poison.Ack(kgo.AckRelease)
			fixture.Must(t, member.FlushAcks(fixture.Context(t)))
			s.expectVerdicts(c.want...)
		})
	}
}

func TestAShareLockLapsesUntilTheLimit(t *testing.T) {
	t.Parallel()
	s := newShareScene(t, "share.delivery.count.limit=2", "share.record.lock.duration.ms=1000")
	s.direct.Write(s.topic, "slow")
	s.poll(s.sharer(), 0)
	s.poll(s.sharer(), 0)

	want := []string{"archived delivery-limit 0:0-0 inferred", "redelivered lock-expired 0:0-0 certain"}
	fixture.Eventually(t, func() error {
		if got := s.verdicts(s.group); !slices.Equal(got, want) {
			return fmt.Errorf("the audit has %q, want %q", got, want)
		}
		return nil
	})
}
