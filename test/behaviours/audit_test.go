package behaviours

import (
	"testing"

	"github.com/weirmq/weir/test/fixture"
)

// takeOver plays TestOffsetResetDataLoss up to the death of the owner, and returns the other member.
func takeOver(t *testing.T, settings ...string) (*fixture.Audited, *scenario, *consumer) {
	t.Helper()
	weir := fixture.NewAudited(t, settings...)
	s := &scenario{Broker: weir.Broker, t: t, topic: weir.CreateTopic(1), group: fixture.Name("group")}
	s.write("foo", "bar")
	a := s.consumer(latest, noAutoCommit, mortal)
	a.awaitPosition(0, 2)
	b := s.consumer(latest, noAutoCommit)
	s.AwaitMembers(s.group, 0, 1)
	s.write("lost")
	a.expect("2:lost")
	a.die()
	return weir, s, b
}

func TestAuditNamesTheLostRecordEvenAfterAKill(t *testing.T) {
	t.Parallel()
	weir, s, b := takeOver(t)
	s.expectSkipTo(b, 3)
	weir.ExpectAlarms("--group="+s.group, fixture.LostOffsetTwo)

	weir.Server.Kill()
	b.die()
	weir.Server.Restart()
	weir.ExpectAlarms("--group="+s.group, fixture.LostOffsetTwo)
}

func TestInitialOffsetPreventsTheLoss(t *testing.T) {
	t.Parallel()
	weir, s, b := takeOver(t, "weir.initial.offset=latest")
	b.expect("2:lost")
	s.expectDescribed("2", "3", "1")
	weir.ExpectAlarms("--group="+s.group, fixture.RepeatedOffsetTwo)
}
