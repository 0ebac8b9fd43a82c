package proxy

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

// lostInTheGap is certain only if the client resets soon after it has asked for its commit, which a busy machine may prevent.
const lostInTheGap = "skipped reset-to-latest 0:2-4"

// loseInAGap restarts a `latest` consumer that has had nothing to commit. Offsets 2 to 4 are written meanwhile, past the proxy.
func (s *scene) loseInAGap(options ...kgo.Opt) {
	s.t.Helper()
	options = append(options, kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()))
	s.direct.Write(s.topic, "history", "history")
	first := s.member(options...)
	s.AwaitFetch()
	first.Close()

	s.direct.Write(s.topic, "lost", "lost", "lost")
	second := s.member(options...)
	s.AwaitFetch()
	s.direct.Write(s.topic, "next")
	fixture.Must(s.t, second.CommitRecords(fixture.Context(s.t), s.poll(second, 5)...))
	second.Close()
}

func TestTheLatestLossIsNamedWithItsOffsets(t *testing.T) {
	t.Parallel()
	for protocol, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.loseInAGap(options...)
			s.expectFinding(lostInTheGap)

			var page struct{ Group struct{ Type string } }
			s.get("group?id="+s.group, &page)
			expectEqual(t, "the group's protocol", page.Group.Type, protocol)
		})
	}
}

func TestAMemberThatBypassesTheProxyIsABlindSpot(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.direct.Write(s.topic, "seen")
	seen := s.member()
	fixture.Must(t, seen.CommitRecords(fixture.Context(t), s.poll(seen, 0)...))
	seen.Close()

	s.direct.Write(s.topic, "unseen")
	unseen := s.direct.Client(kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic))
	fixture.Must(t, unseen.CommitRecords(fixture.Context(t), s.poll(unseen, 1)...))
	unseen.Close()

	s.direct.Write(s.topic, "seen")
	s.poll(s.member(), 2)
	verdicts := slices.DeleteFunc(s.verdicts(s.group), func(verdict string) bool { return verdict == "blind interrupted" })
	expectEqual(t, "the audit's verdicts, but for an interruption", slices.Compact(verdicts), []string{"blind bypassed"})
}
