package witness

import (
	"errors"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

var errTooSlow = errors.New("the cluster answers the proxy more slowly than a client can be kept waiting")

// hold is a task that keeps a client's request or response waiting. The two share one allowance, which is
// the cluster's timeout. The time that the cluster takes over the request itself does not count.
type hold struct {
	*sched.Task
	deadline time.Time
}

func holdFor(t *sched.Task, allowance time.Duration) hold { return hold{t, t.Now().Add(allowance)} }

func (t hold) timeLeft() time.Duration { return t.deadline.Sub(t.Now()) }

// until returns a hold that ends no later than a time.
func (t hold) until(deadline time.Time) hold { return hold{t.Task, earlier(t.deadline, deadline)} }

// ask gives up on some questions at the deadline.
func (t hold) ask(questions func(*sched.Task) error) (err error) {
	left := t.timeLeft()
	if left <= 0 || !sched.Within(t.Task, "ask", left, func(t *sched.Task) { err = questions(t) }) {
		return errTooSlow
	}
	return err
}

// findLog is Cluster.Find within a hold.
func (w *Witness) findLog(t hold, ref upstream.Ref, index int32) *upstream.Log {
	if log := w.env.Cluster.Topic(ref).Log(index); log != nil {
		return log
	}
	_ = t.ask(func(t *sched.Task) error { // a log that is not found in time stays unknown
		w.env.Cluster.Find(t, ref, index)
		return nil
	})
	return w.env.Cluster.Topic(ref).Log(index)
}
