package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// A node whose audit is off has nothing to hear or to say.
var (
	relayToAudit = declareCall("audit.relay", func(b *Broker, t *sched.Task, from int32, parcel audit.Parcel) (none struct{}, err error) {
		if b.audit != nil {
			b.audit.Receive(t, from, parcel)
		}
		return none, nil
	})
	drainAudit = declareCall("audit.drain", func(b *Broker, t *sched.Task, _ int32, none struct{}) (struct{}, error) {
		if b.audit != nil {
			b.audit.AwaitRelayed(t, true)
		}
		return none, nil
	})
	reportAudit = declareCall("audit.report", func(b *Broker, t *sched.Task, _ int32, filter audit.Filter) (audit.Report, error) {
		if b.audit == nil {
			return audit.Report{}, nil
		}
		return b.audit.Report(t, filter)
	})
)

func (b *Broker) auditCluster() *audit.Cluster {
	if b.cluster == nil {
		return nil
	}
	return &audit.Cluster{
		Serial: func() int32 { return b.cluster.identity.Load().Serial },
		Coordinates: func(group string) bool {
			_, err := b.groups.ShardFor(group)
			return err == nil
		},
		Send: func(t *sched.Task, node int32, parcel audit.Parcel) error {
			_, err := relayToAudit.call(b, t, node, parcel)
			return err
		},
		Patience: b.cluster.timeout,
	}
}

// auditTerm tells the audit that a term of leading log has begun or ended.
func (b *Broker) auditTerm(log *partition.Partition, leading bool) {
	switch {
	case b.audit == nil:
	case leading:
		b.audit.Lead(b.host.Now(), log.Name(), log.Bounds().End)
	default:
		b.audit.Resign(log.Name())
	}
}

// afterRelay holds back the answers after which a consumer moves, until the leaders' audits know why it will.
func (b *Broker) afterRelay(key kmsg.Key, finish finisher) finisher {
	if b.cluster == nil || b.audit == nil || key != kmsg.OffsetFetch && key != kmsg.EndTxn && key != kmsg.InitProducerID {
		return finish
	}
	return func(t *sched.Task) kmsg.Response {
		defer b.audit.AwaitRelayed(t, false)
		return finish(t)
	}
}

// gatherAudit asks every node. Those that are down have left copies of their findings, but perhaps not of the latest.
func (b *Broker) gatherAudit(t *sched.Task, filter audit.Filter) (audit.Report, error) {
	_, _, _ = drainAudit.callAll(b, t, none{})
	reports, down, err := reportAudit.callAll(b, t, filter)
	if err != nil {
		return audit.Report{}, err
	}
	merged, err := b.audit.Merge(t, reports)
	merged.NodesDown = down
	return merged, err
}
