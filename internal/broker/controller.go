package broker

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// The controller is the node that leads the metadata's log, and it only keeps order. A node
// that wants a change takes a turn there, catches up, decides for itself, and sends the
// records, which are stored if the log has not moved meanwhile. So no API is forwarded,
// and each node answers with its own change in effect.

// maxTurn is how long a node that has died in its turn holds up the others.
const maxTurn = 3 * time.Second

var (
	errTurnLost     = errcode.New(kerr.NotController, "the metadata changed meanwhile; try again")
	errNoController = errcode.New(kerr.RequestTimedOut, "the cluster has no controller; a majority of its nodes must be running")
)

type turn struct {
	id    uint64
	ended sched.Signal
}

type turnGrant struct {
	Turn uint64
	End  int64
}

type metadataWrite struct {
	Turn uint64
	// End is where the log must end. Batch is empty to give up the turn.
	End   int64
	Batch []byte
}

var (
	beginTurn = declareCall("metadata.begin", (*Broker).grantTurn)
	endTurn   = declareCall("metadata.write", (*Broker).writeMetadata)
)

// ChangeMetadata stores what change drafts, unless it fails. change runs once, and
// must not wait. On success the new image is the one that this node's requests see.
// On one node, new partitions then take writes, and the hooks on topics have run.
func (b *Broker) ChangeMetadata(t *sched.Task, change func(*meta.Draft) error) error {
	deadline := t.Now().Add(coord.CommitTimeout)
	controller, grant, err := b.takeTurn(t, deadline)
	if err != nil {
		return err
	}
	write := metadataWrite{Turn: grant.Turn}
	_, refusal := b.metadataLog.awaitEnacted(t, grant.End, deadline)
	if refusal == nil {
		var draft *meta.Draft
		draft, write.End = b.metadataLog.draft()
		// The draft is all that a panic can have spoiled, and the turn must still be given up.
		if bug := sched.Contain(b.host, func() { refusal = change(draft) }); bug != nil {
			b.logger.Error("refusing a change of the metadata; please report this", "error", bug, "stack", bug.Stack)
			refusal = bug
		}
		if refusal == nil {
			for _, name := range draft.ChangedTopics() {
				b.placeAlike(draft, name)
			}
			write.Batch = batchOfDraft(t.Now(), draft)
		}
	}
	end, err := endTurn.call(b, t, controller, write)
	switch {
	case len(write.Batch) == 0:
		return refusal
	case errors.Is(err, peer.ErrUnreachable) || errors.Is(err, kerr.NotLeaderForPartition):
		return errcode.New(kerr.RequestTimedOut, "the controller was lost, and the change may or may not have been made")
	case err != nil:
		return err
	}
	followUps, err := b.metadataLog.awaitEnacted(t, end, deadline)
	if b.cluster == nil {
		for _, scope := range followUps {
			scope.Join(t)
		}
	}
	return err
}

func batchOfDraft(now time.Time, draft *meta.Draft) batch.Batch {
	var records []batch.Record
	for _, record := range draft.Records() {
		records = append(records, batch.Record{Timestamp: now.UnixMilli(), Key: record.Key, Value: record.Value})
	}
	if len(records) == 0 {
		return nil
	}
	return batch.Build(batch.Anonymous, batch.None, records...)
}

// tryController waits out elections, and asks whichever node is the controller until ask is done.
func (b *Broker) tryController(t *sched.Task, deadline time.Time, ask func(controller int32) (done bool)) error {
	const pause = 20 * time.Millisecond
	err := backoff{first: pause, longest: pause}.retry(t, deadline, func() bool {
		controller := b.controllerID()
		return controller >= 0 && ask(controller)
	})
	if err != nil {
		return errNoController
	}
	return nil
}

func (b *Broker) takeTurn(t *sched.Task, deadline time.Time) (controller int32, grant turnGrant, err error) {
	absent := b.tryController(t, deadline, func(node int32) bool {
		controller = node
		grant, err = b.askForTurn(t, node)
		return !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, peer.ErrUnreachable)
	})
	return controller, grant, cmp.Or(absent, err)
}

// askForTurn waits for another node's answer even if t is canceled. A turn that nobody
// collects is held for maxTurn, in which impatient clients would queue up more of them.
func (b *Broker) askForTurn(t *sched.Task, controller int32) (grant turnGrant, err error) {
	if controller == b.nodeID {
		return b.grantTurn(t, controller, struct{}{})
	}
	asking := b.cluster.networking.Child()
	defer asking.Cancel()
	asking.Go("ask for a turn", func(t *sched.Task) { grant, err = beginTurn.call(b, t, controller, struct{}{}) })
	asking.Join(t)
	return grant, err
}

// controllerID is -1 if no controller is known.
func (b *Broker) controllerID() int32 {
	if b.cluster == nil {
		return b.nodeID
	}
	return b.cluster.replicas.Leader(replica.Key{}).Node
}

// controlledLog is the metadata's partition if this node is the controller.
func (b *Broker) controlledLog() (*partition.Partition, error) {
	if b.cluster == nil {
		return b.metadataLog.log, nil
	}
	if group := b.cluster.metadata.Load(); group != nil {
		if log := group.Leading(); log != nil {
			return log, nil
		}
	}
	return nil, kerr.NotLeaderForPartition
}

func (b *Broker) grantTurn(t *sched.Task, _ int32, _ struct{}) (turnGrant, error) {
	m, askedAt := &b.metadataLog, t.Now()
	if err := m.turns.Acquire(t, 1); err != nil {
		return turnGrant{}, err
	}
	log, err := b.controlledLog()
	if err == nil {
		err = log.AwaitConfirmed(t, log.Question())
	}
	if err == nil && b.cluster != nil && t.Now().Sub(askedAt) > coord.CommitTimeout { // the node may have given up
		err = errcode.New(kerr.RequestTimedOut, "the controller is busy with other changes; try again")
	}
	if err != nil {
		m.turns.Release(1)
		return turnGrant{}, err
	}
	granted := &turn{id: b.host.Random()}
	m.mu.Lock()
	m.turn = granted
	m.mu.Unlock()
	b.background.Go("turn", func(t *sched.Task) {
		_ = t.Wait(&granted.ended, t.Now().Add(maxTurn))
		m.turns.Release(1)
	})
	return turnGrant{Turn: granted.id, End: log.Bounds().End}, nil
}

// writeMetadata ends a turn, and returns the log's end once the write is committed.
func (b *Broker) writeMetadata(t *sched.Task, _ int32, write metadataWrite) (int64, error) {
	m := &b.metadataLog
	log, err := b.controlledLog()
	var receipt partition.Receipt
	m.mu.Lock()
	switch {
	case len(write.Batch) == 0:
	case err != nil || log.Bounds().End != write.End:
		err = errTurnLost
	default:
		receipt, err = log.Append(t.Now(), write.Batch, partition.Guard{})
	}
	current := m.turn
	m.mu.Unlock()
	if err == nil && len(write.Batch) > 0 {
		err = log.AwaitCommit(t, receipt, t.Now().Add(coord.CommitTimeout))
	}
	if current != nil && current.id == write.Turn {
		current.ended.Notify()
	}
	return receipt.LastOffset + 1, err
}

// writeOwnMetadata is for a node that has the log to itself.
func (b *Broker) writeOwnMetadata(t *sched.Task, change func(*meta.Draft)) error {
	log := b.metadataLog.log
	draft, _ := b.metadataLog.draft()
	change(draft)
	receipt, err := log.Append(t.Now(), batchOfDraft(t.Now(), draft), partition.Guard{})
	if err != nil {
		return err
	}
	return log.AwaitCommit(t, receipt, t.Now().Add(coord.CommitTimeout))
}
