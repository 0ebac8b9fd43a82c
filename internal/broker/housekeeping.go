package broker

import (
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sched"
)

// minChoreInterval keeps an interval of 0 from spinning.
const minChoreInterval = 10 * time.Millisecond

// startHousekeeping starts the chores. A partition reports its own faults, and the
// next round tries again, so they ignore errors.
func (b *Broker) startHousekeeping() {
	b.every("retention", config.RetentionCheckInterval, func(t *sched.Task) {
		for topic := range b.Image().Topics() {
			for _, p := range present(b.Partitions(topic.Name)) {
				_ = p.ApplyRetention(t)
			}
		}
	})
	b.background.Go("reserve", b.keepReserve)
	b.every("compaction", config.CleanerBackoff, b.compactAll)
	b.every("checkpoints", config.CheckpointInterval, func(t *sched.Task) {
		for _, p := range b.everyLog() {
			_ = p.Checkpoint(t, t.Now())
		}
	})
	b.every("producer expiry", config.ProducerIDExpirationCheckInterval, func(t *sched.Task) {
		cutoff := t.Now().Add(-config.ProducerIDExpiration.Get(b.settings()))
		for _, p := range b.everyLog() {
			p.ExpireProducers(cutoff)
		}
	})
	b.background.Go("idle connections", b.closeIdleConnections)
	b.background.Go("slow senders", b.connections.receiving.evictSlowSenders)
}

func (b *Broker) every(name string, interval config.Setting[time.Duration], chore func(*sched.Task)) {
	b.background.Go(name, func(t *sched.Task) {
		for t.Sleep(max(interval.Get(b.settings()), minChoreInterval)) == nil {
			chore(t)
		}
	})
}

// compactAll goes round until no log is due, within a bound: a log whose keys do not
// fit in memory needs several passes, but a busy one could ask for them for ever.
func (b *Broker) compactAll(t *sched.Task) {
	const maxRounds = 8
	for round, again := 0, true; again && round < maxRounds && t.Err() == nil; round++ {
		again = false
		for _, p := range b.everyLog() {
			ran, _ := p.Compact(t, config.CleanerDedupeBufferBytes.Get(b.settings()))
			again = again || ran
		}
	}
}
