package auditor

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/storage/partition"
)

// openRelaying opens an audit that works with those of other nodes.
func (a *Auditor) openRelaying(t *sched.Task, env audit.Env) (err error) {
	env.Cluster = &audit.Cluster{
		Serial:      a.env.Node.Router.Serial,
		Coordinates: a.env.Coordinates,
		LeaderOf:    a.leaderOf,
		Send:        a.sendParcel,
		CatchUp:     a.catchUp,
		Patience:    a.env.Node.Router.FailureTimeout(),
	}
	if a.audit, err = audit.Open(t, env); err != nil {
		return err
	}
	a.awaitRelay = a.audit.AwaitUrgent
	a.env.Node.Listen(cluster.Listener{OnTerm: a.termChanged, OnNode: a.audit.NodeChanged})
	return nil
}

func (a *Auditor) sendParcel(t *sched.Task, node int32, parcel audit.Parcel) error {
	if a.catalog.Image().FeatureLevel() >= cluster.LevelPackedCommits {
		parcel = parcel.Packed()
	}
	_, err := a.calls.relay.On(t, node, parcel)
	return err
}

func (a *Auditor) leaderOf(name event.Partition) int32 {
	image := a.catalog.Image()
	topic := image.Topic(name.Topic)
	if topic == nil || name.Index < 0 || name.Index >= topic.Partitions {
		return -1
	}
	return a.env.Node.Router.LeaderOf(image, topic, name.Index).Node
}

// catchUp returns the nodes whose events this node's audit may still lack.
func (a *Auditor) catchUp(t *sched.Task) (behind []int32) {
	view := a.env.Node.Router
	nodes := view.Members(a.catalog.Image())
	isCaughtUp := make([]bool, len(nodes))
	sched.FanOut(t, "audit.catch-up", len(nodes), len(nodes), func(t *sched.Task, i int) {
		if nodes[i] != view.Self() && view.IsAlive(nodes[i]) {
			isCaughtUp[i], _ = a.calls.drain.On(t, nodes[i], cluster.None{})
		}
	})
	for i, node := range nodes {
		if node != view.Self() && !isCaughtUp[i] {
			behind = append(behind, node)
		}
	}
	return behind
}

func (a *Auditor) termChanged(log *partition.Partition, isLeading bool) {
	now := a.env.Scope.Host().Now()
	if isLeading {
		a.audit.Lead(now, log.Name(), log.Bounds().End)
	} else {
		a.audit.Resign(now, log.Name())
	}
}

// Barrier holds back the answers after which a consumer moves, until the leaders' audits know why it will.
// The auditor must be open.
func (a *Auditor) Barrier(next conn.Handler) conn.Handler {
	if a.awaitRelay == nil {
		return next
	}
	return barrier{next, a.awaitRelay}
}

type barrier struct {
	next       conn.Handler
	awaitRelay func(*sched.Task)
}

func (b barrier) Begin(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	reply := b.next.Begin(t, call, request)
	if mayMoveConsumer(request) {
		finish := reply.Finish
		reply.Finish = func(t *sched.Task) kmsg.Response {
			defer b.awaitRelay(t)
			return finish(t)
		}
	}
	return reply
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
