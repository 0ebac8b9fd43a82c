package workload

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

const (
	logTopic = "events"
	logGroup = "bookmarks"
)

// Log is two idempotent producers, a reader, and a client that commits offsets and
// reads them back. Its check of commits assumes that no request arrives after its
// sender has given up on it.
type Log struct {
	Load
	commits atomic.Int64
}

func (w *Log) prepare(t *sched.Task, r *Run) error {
	r.cast("producer-a", w.feed(w.Prefix+logTopic))
	r.cast("producer-b", w.feed(w.Prefix+logTopic))
	r.cast("reader", tail(w.Prefix+logTopic))
	r.cast("committer", w.commit)
	return r.admin.CreateTopic(t, w.Prefix+logTopic, partitionCount, nil)
}

// commit moves one partition's offset at a time and looks at all of them, so that
// its own retries cannot cover up a commit that was lost.
func (w *Log) commit(t *sched.Task, l *life) error {
	admin := client.NewAdmin(t.Scope(), l.env)
	for {
		last := l.stopping.Load()
		found, err := admin.Commits(t, w.Prefix+logGroup)
		if err != nil {
			return err
		}
		l.record(func(h *check.History) {
			for _, p := range partitions(w.Prefix + logTopic) {
				step := check.CommitStep{Place: check.Place{Partition: p, Offset: -1}, Found: true}
				if at := slices.IndexFunc(found, func(o client.Offset) bool { return o.Partition == p }); at >= 0 {
					step.Offset = found[at].Offset
				}
				h.Commits = append(h.Commits, step)
			}
		})
		if last {
			return nil
		}
		next := client.Offset{Partition: pick(l, partitions(w.Prefix+logTopic)...), Offset: w.commits.Add(1)}
		note := func(acknowledged bool) {
			l.record(func(h *check.History) {
				h.Commits = append(h.Commits, check.CommitStep{Place: check.Place(next), Acknowledged: acknowledged})
			})
		}
		note(false)
		if err = admin.Commit(t, w.Prefix+logGroup, next); err == nil {
			note(true)
		}
		if err = cmp.Or(err, l.rest(t, w.Pause)); err != nil {
			return err
		}
	}
}

func (w *Log) settle(t *sched.Task, r *Run) ([]check.Anomaly, error) {
	if err := r.awaitActors(t, "producer-a", "producer-b", "committer"); err != nil {
		return nil, err
	}
	return r.judge(t, w.Prefix+logTopic)
}
