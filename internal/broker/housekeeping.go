package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/storage/partition"
)

const (
	// minChoreInterval keeps an interval of 0 from spinning.
	minChoreInterval = 10 * time.Millisecond
	// maxUnsavedBytes is what a start can scan in well under a second, from the page cache.
	maxUnsavedBytes = 1 << 30
	// retentionWidth is how many partitions are trimmed at once, so that one which waits for its replicas holds up no other.
	retentionWidth = 4
)

// startHousekeeping starts the chores. A partition reports its own faults, and the
// next round tries again, so they ignore errors.
func (b *Broker) startHousekeeping() {
	b.every("retention", config.RetentionCheckInterval, b.applyRetention)
	b.background.Go("reserve", b.keepReserve)
	b.every("compaction", config.CleanerBackoff, b.compactAll)
	b.every("checkpoints", config.CheckpointInterval, func(t *sched.Task) {
		for _, p := range b.Node.Logs() {
			_ = p.Checkpoint(t, t.Now())
		}
	})
	b.background.Go("recovery bound", b.boundRecovery)
	b.background.Go("scrub", b.scrub)
	b.every("producer expiry", config.ProducerIDExpirationCheckInterval, func(t *sched.Task) {
		cutoff := t.Now().Add(-config.ProducerIDExpiration.Get(b.Settings()))
		for _, p := range b.Node.Logs() {
			p.ExpireProducers(cutoff)
		}
	})
	b.Connections.StartChores(b.background)
}

func (b *Broker) every(name string, interval config.Setting[time.Duration], chore func(*sched.Task)) {
	b.background.Go(name, func(t *sched.Task) {
		for t.Sleep(max(interval.Get(b.Settings()), minChoreInterval)) == nil {
			chore(t)
		}
	})
}

// boundRecovery keeps what a start would have to scan, over all logs, within a bound. Past it, the logs
// with the most get a checkpoint, until half is left.
func (b *Broker) boundRecovery(t *sched.Task) {
	const looksPerBound, tinySegmentsPerBound = 8, 64 // where a test asks for tiny segments, it gets a tiny bound too
	bound := cmp.Or(tinySegmentsPerBound*max(b.options.SegmentBytes, 0), maxUnsavedBytes)
	type backlog struct {
		log   *partition.Partition
		bytes int64
	}
	for b.store.AwaitGrowth(t, bound/looksPerBound) == nil {
		var logs []backlog
		var total int64
		for _, p := range b.Node.Logs() {
			logs = append(logs, backlog{p, p.UnsavedBytes()})
			total += logs[len(logs)-1].bytes
		}
		if total < bound {
			continue
		}
		slices.SortStableFunc(logs, func(a, b backlog) int { return cmp.Compare(b.bytes, a.bytes) })
		due := 0
		for ; total > bound/2; due++ {
			total -= logs[due].bytes
		}
		sched.FanOut(t, "checkpoint", due, cluster.DiskWidth, func(t *sched.Task, i int) { _ = logs[i].log.Checkpoint(t, t.Now()) })
	}
}

// applyRetention and compactAll delete nothing by settings that may be out of date.
func (b *Broker) applyRetention(t *sched.Task) {
	var led []*partition.Partition
	for topic := range b.Image().Topics() {
		led = append(led, cluster.Present(b.Partitions(topic.Name))...)
	}
	if b.Node.Router.AwaitCurrent(t) != nil {
		return
	}
	sched.FanOut(t, "retention", len(led), retentionWidth, func(t *sched.Task, i int) {
		if b.Node.Router.IsCurrent() {
			_ = led[i].ApplyRetention(t)
		}
	})
}

// compactAll goes round until no log is due, within a bound: a log whose keys do not
// fit in memory needs several passes, but a busy one could ask for them for ever.
func (b *Broker) compactAll(t *sched.Task) {
	const maxRounds = 8
	for round, again := 0, true; again && round < maxRounds && t.Err() == nil; round++ {
		again = false
		for _, p := range b.Node.Logs() {
			if !b.Node.Router.IsCurrent() {
				return
			}
			ran, _ := p.Compact(t, config.CleanerDedupeBufferBytes.Get(b.Settings()))
			again = again || ran
		}
	}
}

// keepReserve sets room aside again once a full disk has some.
func (b *Broker) keepReserve(t *sched.Task) {
	const interval = 10 * time.Second
	if total, _ := b.disk.Space(); total < 0 {
		return
	}
	for again := true; again; again = t.Sleep(interval) == nil {
		_ = b.disk.Refill(b.Image().PartitionCount()) // a fault of the disk shows where it matters, and the next round tries again
	}
}
