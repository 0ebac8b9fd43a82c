package broker

import (
	"errors"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/datadir"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sched"
)

// ErrAuditOff is the answer of a node that keeps no audit.
var ErrAuditOff = errors.New("the audit is off; start the broker without weir.audit.enable=false")

// observeForAudit must come before anything takes a copy of the observer.
func (b *Broker) observeForAudit() {
	if !config.AuditEnable.Get(b.options.Settings) {
		return
	}
	outer := b.options.Observer
	b.options.Observer = func(at time.Time, e event.Event) {
		if b.audit != nil {
			b.audit.Observe(at, e)
		}
		outer.Emit(at, e)
	}
	b.storage.Observer = b.options.Observer
}

func (b *Broker) openAudit(t *sched.Task) error {
	if !config.AuditEnable.Get(b.options.Settings) {
		return nil
	}
	store, err := b.openOwnLog(t, datadir.Audit, !b.options.NoFsync)
	if err != nil {
		return err
	}
	b.audit, err = audit.Open(t, audit.Env{
		Scope: b.background, Logger: b.logger, Store: store, Partitions: b.Replicas, Cluster: b.auditCluster(),
		TopicID: func(name string) string {
			if topic := b.Image().Topic(name); topic != nil {
				return meta.FormatID(topic.ID)
			}
			return ""
		},
	})
	return err
}

func (b *Broker) closeAudit(t *sched.Task) error {
	if b.audit == nil {
		return nil
	}
	return b.audit.Close(t)
}

// Audit returns the findings, covering every request answered before the call.
func (b *Broker) Audit(t *sched.Task, filter audit.Filter) (audit.Report, error) {
	if b.audit == nil {
		return audit.Report{}, ErrAuditOff
	}
	if b.cluster != nil {
		return b.gatherAudit(t, filter)
	}
	return b.audit.Report(t, filter)
}
