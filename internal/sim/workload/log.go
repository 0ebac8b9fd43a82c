package workload

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

const (
	logTopic = "events"
	logGroup = "bookmarks"
)

// Log is two idempotent producers, a reader, and a client that commits offsets and
// reads them back. On one node, its check of commits assumes that no request arrives
// after its sender has given up on it. In a cluster a watcher looks for stale commits.
type Log struct {
	Load
	commits atomic.Int64
}

func (w *Log) prepare(t *sched.Task, r *Run) error {
	r.cast("producer-a", w.feed(w.Prefix+logTopic))
	r.cast("producer-b", w.feed(w.Prefix+logTopic))
	r.cast("reader", tail(w.Prefix+logTopic))
	r.cast("committer", w.commit)
	r.history.LateCommits = r.inCluster()
	if r.inCluster() {
		r.cast("watcher", w.watch)
	}
	return r.admin.CreateTopic(t, w.Prefix+logTopic, partitionCount, nil)
}

// commit moves one partition's offset at a time and looks at all of them, so that
// its own retries cannot cover up a commit that was lost.
func (w *Log) commit(t *sched.Task, l *life) error {
	var requests atomic.Int64
	l.observe(func(_ time.Time, e event.Event) {
		if sent, ok := e.(client.Requested); ok && sent.API == "OffsetCommit" {
			requests.Add(1)
		}
	})
	admin := client.NewAdmin(t.Scope(), l.env)
	if l.inCluster() {
		admin.SetRequestTimeout(w.RequestTimeout)
	}
	for {
		last, noteFound := l.stopping.Load(), w.beginLookUp(l)
		found, err := admin.Commits(t, w.Prefix+logGroup)
		if err != nil {
			return err
		}
		noteFound(found)
		if last {
			return nil
		}
		next := client.Offset{Partition: pick(l, partitions(w.Prefix+logTopic)...), Offset: w.commits.Add(1)}
		note := func(acknowledged bool) {
			l.record(func(h *check.History) {
				h.Commits = append(h.Commits, check.CommitStep{Place: check.Place(next), Acknowledged: acknowledged, Retried: requests.Swap(0) > 1})
			})
		}
		note(false)
		err = admin.Commit(t, w.Prefix+logGroup, next)
		if err == nil {
			note(true)
		}
		err = cmp.Or(err, l.rest(t, w.Pause))
		if err != nil {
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
