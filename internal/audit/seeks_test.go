package audit_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// coordinator is another node, from which a scripted audit hears of the group.
// Commits wait there until they are relayed, or the audit catches up.
type coordinator struct {
	*script
	waiting []map[string]event.Event
	// delay is how long the audit takes to catch up.
	delay time.Duration
}

func (c *coordinator) take(e event.Event) bool {
	switch e.(type) {
	case event.Fetching, event.Served, event.OffsetListed:
		return false
	}
	c.waiting = append(c.waiting, map[string]event.Event{reflect.TypeOf(e).Name(): e})
	if !audit.IsRoutine(e) {
		c.relay(c.task)
	}
	return true
}

func (c *coordinator) relay(t *sched.Task) {
	encoded, err := json.Marshal(map[string]any{"Items": c.waiting})
	c.ok(err)
	c.waiting = nil
	var parcel audit.Parcel
	c.ok(json.Unmarshal(encoded, &parcel))
	c.audit.Receive(t, peerNode, parcel)
}

// playAtLeader starts with an owner that has been served ten records, and whose commit the leader knows.
func playAtLeader(t *testing.T, commit int64, test func(*process, *coordinator)) {
	t.Helper()
	c := new(coordinator)
	cluster := &audit.Cluster{
		Serial: func() int32 { return 1 },
		CatchUp: func(t *sched.Task) []int32 {
			_ = t.Sleep(c.delay)
			c.relay(t)
			return nil
		},
	}
	playScriptIn(t, audit.Env{Cluster: cluster}, 0, func(s *script) {
		c.script = s
		s.divert = c.take
		s.audit.Lead(s.task.Now(), orders, 0)
		a := s.process().join("a")
		s.end = 10
		a.listEarliest()
		a.fetch(0, 10)
		a.commits(commit)
		c.relay(s.task)
		s.wait(2 * time.Second)
		test(a, c)
	})
}

// retries is how KafkaJS goes back to a record that it has just committed.
func (p *process) retries(offset int64) {
	p.commits(offset + 1)
	p.commits(offset)
	p.fetch(offset, p.end)
}

func TestSeeksWhoseCommitsShareAParcelAreNoBackwardCommits(t *testing.T) {
	playAtLeader(t, 1, func(a *process, c *coordinator) {
		a.retries(3)
		a.retries(5)
		c.relay(a.task)
		a.wait(time.Minute)
		a.want("redelivered refetch 3-9 expected", "redelivered refetch 5-9 expected")
	})
}

func TestMoreSeeksThanAreRememberedMakeUpNothing(t *testing.T) {
	playAtLeader(t, 10, func(a *process, c *coordinator) {
		for offset := range int64(100) {
			a.retries(min(offset, 5))
		}
		c.relay(a.task)
		a.wait(time.Minute)
		found := a.report(audit.Filter{}).Findings
		if len(found) != 100 || slices.ContainsFunc(found, func(f audit.Finding) bool { return !f.Expected }) {
			a.Errorf("there are %d findings, and the first is %s; want 100 expected ones", len(found), summarize(found[0]))
		}
	})
}

func TestABackwardCommitThatNoFetchFollowsIsFoundAtAnotherNode(t *testing.T) {
	playAtLeader(t, 4, func(a *process, c *coordinator) {
		a.commits(0)
		c.relay(a.task)
		a.wait(time.Minute)
		a.want("at-risk backward-commit 0-3")
	})
}

func TestANewOwnerThatCommitsLowerAndStartsThereMadeNoBackwardCommit(t *testing.T) {
	playScript(t, 4, func(s *script) {
		a := s.readsFromStart(4)
		a.commits(4)
		a.leaves(event.LeftOnRequest)
		a.hangsUp()
		b := s.process().join("b")
		b.commits(2)
		b.fetch(2, 4)
		s.wait(time.Minute)
		s.want("redelivered handover 2-3 expected")
	})
}

func TestACommitThatIsTakenBackToWhereTheOwnerReadsOnIsNoRisk(t *testing.T) {
	playScript(t, 8, func(s *script) {
		a := s.readsFromStart(3)
		a.commits(6)
		a.commits(3)
		a.fetch(3, 8)
		s.wait(time.Minute)
		s.want()
	})
}

func TestASeekThatCommitsFirstIsNoRewindHoweverSlowTheRelay(t *testing.T) {
	playAtLeader(t, 6, func(a *process, c *coordinator) {
		c.delay = 4 * time.Second
		a.commits(5)
		a.fetch(5, 10)
		a.wait(time.Minute)
		a.want("redelivered refetch 5-9 expected")
	})
}

func TestACommitAfterTheLeaderHasCaughtUpExcusesNoRewind(t *testing.T) {
	playAtLeader(t, 10, func(a *process, c *coordinator) {
		a.fetch(0, 2)
		a.wait(time.Second)
		a.commits(0)
		c.relay(a.task)
		a.fetch(2, 10)
		a.wait(time.Minute)
		a.want("redelivered rewind 0-9")
	})
}

func TestAProxyWaitsForTheAnswerToABackwardCommit(t *testing.T) {
	for delay, want := range map[time.Duration]string{
		time.Millisecond: "redelivered refetch 5-9 expected",
		time.Second:      "redelivered refetch 5-9 expected",
		3 * time.Second:  "redelivered rewind 5-9",
	} {
		playScriptIn(t, audit.Env{IsInProxy: true}, 10, func(s *script) {
			a := s.readsFromStart(10)
			a.commits(6)
			s.wait(2 * time.Second)
			a.fetch(5, 10)
			s.wait(delay)
			a.commits(5)
			s.wait(time.Minute)
			s.want(want)
		})
	}
}
