package broker

import (
	"cmp"
	"errors"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
)

func (b *Broker) openJournal(t *sched.Task) (err error) {
	const segmentsPerFile = 4 // where a test asks for tiny segments, it gets a tiny journal too
	b.journal, err = journal.Open(t, journal.Env{
		Scope: b.storage.Scope, Disk: b.options.Disk, Logger: b.logger,
		FileBytes: segmentsPerFile * max(b.options.SegmentBytes, 0), Release: b.releaseJournal,
	})
	if err == nil {
		b.storage.Journal = partition.NewJournal(b.storage.Scope, b.journal)
	}
	return err
}

// keepReserve sets room aside again once a full disk has some.
func (b *Broker) keepReserve(t *sched.Task) {
	const interval = 10 * time.Second
	guard := b.options.Disk.(*datadir.Guard)
	if total, _ := guard.Space(); total < 0 {
		return
	}
	for again := true; again; again = t.Sleep(interval) == nil {
		_ = guard.Refill() // a fault of the disk shows where it matters, and the next round tries again
	}
}

// releaseJournal makes needless every record that the journal holds.
func (b *Broker) releaseJournal(t *sched.Task) error {
	if b.cluster != nil {
		return cmp.Or(b.cluster.replicas.Release(t), b.syncLogs(t))
	}
	return b.syncLogs(t)
}

// syncLogs makes durable in segments all that has been applied to them.
func (b *Broker) syncLogs(t *sched.Task) error {
	logs := b.everyLog()
	failures := make([]error, len(logs))
	sched.FanOut(t, "sync", len(logs), diskWidth, func(t *sched.Task, i int) { failures[i] = logs[i].Sync(t) })
	return cmp.Or(failures...)
}

func (b *Broker) closeJournal(t *sched.Task) error {
	drainErr := b.journal.Drain(t)
	b.stopReplicas(t)
	return errors.Join(drainErr, b.journal.Close(t))
}
