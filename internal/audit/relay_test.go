package audit_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/sched"
)

const peerNode = 2

// link is the way from a scripted audit to one other node.
type link struct {
	delay   time.Duration
	fault   error
	arrived []audit.Parcel
}

func playLinked(t *testing.T, test func(*script, *link)) {
	t.Helper()
	l := new(link)
	cluster := &audit.Cluster{
		Serial:      func() int32 { return 1 },
		Coordinates: func(string) bool { return true },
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
	playScriptIn(t, cluster, 4, func(s *script) {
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
