package audit_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

const peerNode = 2

// link is the way from a scripted audit to one other node.
type link struct {
	delay   time.Duration
	fault   error
	leader  int32
	arrived []audit.Parcel
}

func playLinked(t *testing.T, test func(*script, *link)) {
	t.Helper()
	l := new(link)
	cluster := &audit.Cluster{
		Serial:      func() int32 { return 1 },
		Coordinates: func(string) bool { return true },
		LeaderOf:    func(event.Partition) int32 { return l.leader },
		CatchUp:     func(*sched.Task) []int32 { return nil },
		Patience:    time.Second,
		Send: func(t *sched.Task, _ int32, parcel audit.Parcel) error {
			err := errors.Join(t.Sleep(l.delay), l.fault)
			if err == nil {
				l.arrived = append(l.arrived, parcel)
			}
			return err
		},
	}
	playScriptIn(t, audit.Env{Cluster: cluster}, 4, func(s *script) {
		s.audit.NodeChanged(peerNode, true)
		s.wait(time.Second)
		test(s, l)
	})
}

func TestANodeIsNotCaughtUpUntilTheNewsOfAGapHasArrived(t *testing.T) {
	playLinked(t, func(s *script, l *link) {
		l.fault = errors.New("the link is cut")
		s.process().join("a")
		s.wait(time.Second)
		l.fault = nil
		l.delay = 5 * time.Second
		s.wait(time.Second)
		if s.audit.Drain(s.task, peerNode) {
			t.Error("the node has missed an assignment, has not been told so, and counts as caught up")
		}
		s.wait(l.delay)
		if !s.audit.Drain(s.task, peerNode) {
			t.Error("the node has been told of the gap, and does not count as caught up")
		}
		if last := l.arrived[len(l.arrived)-1]; !last.AfterGap || len(last.Present) != 1 {
			t.Errorf("the last parcel is %+v, want a gap and the assignment", last)
		}
	})
}

func (l *link) commits() (offsets []int64) {
	for _, parcel := range l.arrived {
		for _, it := range parcel.Items {
			if it.Committed != nil {
				offsets = append(offsets, it.Committed.Offset)
			}
		}
	}
	return offsets
}

func TestCommitsAreHeldBackOnlyFromANodeThatHasNoUseForThem(t *testing.T) {
	const otherNode = 3
	for name, c := range map[string]struct {
		then func(*process, *link)
		want []int64
	}{
		"nothing happens":      {func(*process, *link) {}, nil},
		"it comes to lead":     {func(_ *process, l *link) { l.leader = peerNode }, []int64{2}},
		"no leader is known":   {func(_ *process, l *link) { l.leader = -1 }, []int64{2}},
		"it asks":              {func(p *process, _ *link) { p.audit.Drain(p.task, peerNode) }, []int64{2}},
		"the member leaves":    {func(p *process, _ *link) { p.leaves(event.LeftOnRequest) }, []int64{2}},
		"the commit goes back": {func(p *process, _ *link) { p.commits(1) }, []int64{2, 1}},
		"time passes":          {func(p *process, _ *link) { p.wait(2 * time.Second) }, []int64{2}},
	} {
		playLinked(t, func(s *script, l *link) {
			l.leader = otherNode
			a := s.process().join("a")
			a.commits(1)
			s.wait(400 * time.Millisecond)
			a.commits(2)
			c.then(a, l)
			s.wait(300 * time.Millisecond)
			if got := l.commits(); !slices.Equal(got, c.want) {
				t.Errorf("when %s, the node has the commits %v, want %v", name, got, c.want)
			}
		})
	}
}
