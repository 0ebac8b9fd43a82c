package broker

import (
	"time"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
)

func (b *Broker) historyEnv() history.Env {
	return history.Env{
		Host: b.host, Logger: b.logger, TopicID: b.tracedTopicID,
		Store:    history.Directory{Disk: b.options.Disk, Path: datadir.History},
		MaxBytes: config.AuditHistoryBytes.Get(b.options.Settings),
	}
}

// tracedTopicID leaves out the internal topics, whose records no client writes.
func (b *Broker) tracedTopicID(name string) (id [16]byte, exists bool) {
	current := b.catalog.Load()
	if current == nil || meta.IsInternal(name) {
		return id, false
	}
	topic := current.image.Topic(name)
	if topic == nil {
		return id, false
	}
	return topic.ID, true
}

// observeForHistory must come before anything takes a copy of the observer.
func (b *Broker) observeForHistory() {
	if !config.AuditEnable.Get(b.options.Settings) {
		return
	}
	b.history = history.New(b.historyEnv())
	outer := b.options.Observer
	b.options.Observer = func(at time.Time, e event.Event) {
		b.history.Observe(at, e)
		outer.Emit(at, e)
	}
	b.storage.Observer = b.options.Observer
}

func (b *Broker) startHistory(t *sched.Task) {
	if b.history == nil {
		history.Interrupt(t, b.historyEnv())
		return
	}
	b.history.Start(t, b.background)
}

// closeHistory comes after closeAudit, which reports the last deliveries.
func (b *Broker) closeHistory(t *sched.Task) {
	if b.history != nil {
		b.history.Close(t)
	}
}
