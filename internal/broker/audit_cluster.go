package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

// A node whose audit is off has nothing to hear or to say.
var (
	relayToAudit = declareCall("audit.relay", func(b *Broker, t *sched.Task, from int32, parcel audit.Parcel) (none struct{}, err error) {
		if b.audit != nil {
			b.audit.Receive(t, from, parcel)
		}
		return none, nil
	})
	// drainAudit answers whether the caller now has all that this node has seen.
	drainAudit = declareCall("audit.catch-up", func(b *Broker, t *sched.Task, from int32, _ none) (bool, error) {
		return b.audit == nil || b.audit.Drain(t, from), nil
	})
	reportAudit = declareCall("audit.report", func(b *Broker, t *sched.Task, _ int32, filter audit.Filter) (audit.Report, error) {
		if b.audit == nil {
			return audit.Report{BlindSpots: []audit.BlindSpot{audit.BlindSpotOfSwitchedOff(b.nodeID)}}, nil
		}
		return b.audit.Report(t, filter)
	})
	readAuditMark = declareCall("audit.mark", func(b *Broker, _ *sched.Task, _ int32, _ none) (int64, error) {
		if b.audit == nil {
			return 0, nil
		}
		return b.audit.Mark(), nil
	})
	setAuditMark = declareCall("audit.set-mark", func(b *Broker, t *sched.Task, _ int32, mark int64) (none, error) {
		if b.audit == nil {
			return none{}, nil
		}
		return none{}, b.audit.SetMark(t, mark)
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
		CatchUp:  b.catchAuditUp,
		Patience: b.cluster.timeout,
	}
}

// catchAuditUp returns the nodes whose events this node's audit may still lack.
func (b *Broker) catchAuditUp(t *sched.Task) (behind []int32) {
	nodes := b.Image().Nodes()
	isCaughtUp := make([]bool, len(nodes))
	sched.FanOut(t, drainAudit.name, len(nodes), len(nodes), func(t *sched.Task, i int) {
		if nodes[i].ID != b.nodeID && b.cluster.network.Alive(nodes[i].ID) {
			isCaughtUp[i], _ = drainAudit.call(b, t, nodes[i].ID, none{})
		}
	})
	for i, node := range nodes {
		if node.ID != b.nodeID && !isCaughtUp[i] {
			behind = append(behind, node.ID)
		}
	}
	return behind
}

// auditTerm tells the audit that a term of leading log has begun or ended.
func (b *Broker) auditTerm(log *partition.Partition, leading bool) {
	switch {
	case b.audit == nil:
	case leading:
		b.audit.Lead(b.host.Now(), log.Name(), log.Bounds().End)
	default:
		b.audit.Resign(b.host.Now(), log.Name())
	}
}

// afterRelay holds back the answers after which a consumer moves, until the leaders' audits know why it will.
func (b *Broker) afterRelay(c *call, request kmsg.Request, finish finisher) finisher {
	if b.cluster == nil || b.audit == nil || c.unobserved || !mayMoveConsumer(request) {
		return finish
	}
	return func(t *sched.Task) kmsg.Response {
		defer b.audit.AwaitUrgent(t)
		return finish(t)
	}
}

// mayMoveConsumer is true of a request for commits, and of those that can abort a transaction.
func mayMoveConsumer(request kmsg.Request) bool {
	switch request := request.(type) {
	case *kmsg.OffsetFetchRequest:
		return true
	case *kmsg.EndTxnRequest:
		return !request.Commit
	case *kmsg.InitProducerIDRequest:
		return request.TransactionalID != nil
	default:
		return false
	}
}

// gatherAudit asks every node. Those that are down have left copies of their findings, but perhaps not of the latest.
func (b *Broker) gatherAudit(t *sched.Task, filter audit.Filter) (audit.Report, error) {
	reports, down, err := reportAudit.callAll(b, t, filter)
	if err != nil {
		return audit.Report{}, err
	}
	return b.audit.Merge(t, reports, down)
}
