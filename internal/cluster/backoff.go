package cluster

import (
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// backoff is the pauses between tries at something that waits for other nodes.
type backoff struct {
	first, longest time.Duration
	growthPercent  int
}

// retry calls try at least once, and until it is done. It returns sched.ErrDeadline if a try
// ends undone at or after the deadline, and sched.ErrCanceled if t is canceled in a pause.
func (b backoff) retry(t *sched.Task, deadline time.Time, try func() (done bool)) error {
	for pause := b.first; !try(); pause = min(pause+pause*time.Duration(b.growthPercent)/100, b.longest) {
		if !deadline.Equal(sched.Forever) && !t.Now().Before(deadline) {
			return sched.ErrDeadline
		}
		if err := t.Sleep(pause); err != nil {
			return err
		}
	}
	return nil
}
