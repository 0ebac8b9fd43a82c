package cluster

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// maxTurn is how long a node that has died in its turn holds up the others.
const maxTurn = 3 * time.Second

var (
	errTurnLost     = errcode.New(kerr.NotController, "the metadata changed meanwhile; try again")
	errNoController = errcode.New(kerr.RequestTimedOut, "the cluster has no controller; a majority of its nodes must be running")
)

// Controller changes the metadata, from any node.
//
// The node that leads the metadata's log only keeps order. A node that wants a change takes a
// turn there, catches up, decides for itself, and sends the records, which are stored if the log has
// not moved meanwhile. So no API is forwarded, and each node answers with its own change in effect.
type Controller struct {
	background *sched.Scope
	logger     *slog.Logger
	membership membership
	metadata   *metadataLog
	catalog    *Catalog
	router     *Router

	beginTurn Call[None, turnGrant]
	endTurn   Call[metadataWrite, int64]
	// While this node leads the log: turns is held for the length of one, and the log's lock guards turn.
	turns *sched.Semaphore
	turn  *turn
}

func newController(n *Node) *Controller {
	c := &Controller{
		background: n.env.Background, logger: n.env.Logger, membership: n.membership, metadata: n.metadata,
		catalog: n.Catalog, router: n.Router, turns: sched.NewSemaphore(1),
	}
	c.beginTurn = Declare(n.Calls, "metadata.begin", c.grantTurn)
	c.endTurn = Declare(n.Calls, "metadata.write", c.writeMetadata)
	return c
}

type turn struct {
	id    uint64
	ended sched.Signal
}

type turnGrant struct {
	Turn uint64 `json:"Turn"`
	End  int64  `json:"End"`
}

type metadataWrite struct {
	Turn uint64 `json:"Turn"`
	// End is where the log must end. Batch is empty to give up the turn.
	End   int64  `json:"End"`
	Batch []byte `json:"Batch"`
	// Everywhere holds the answer back until the change holds on every node.
	Everywhere bool `json:"Everywhere"`
}

// ChangeMetadata stores what change drafts, unless it fails. change runs once, and
// must not wait. On success the new image is the one that this node's requests see,
// and this node has removed what the change deleted. A change that must hold everywhere does (see leases).
func (c *Controller) ChangeMetadata(t *sched.Task, change func(*meta.Draft) error) error {
	deadline := t.Now().Add(coord.CommitTimeout)
	controller, grant, err := c.takeTurn(t, deadline)
	if err != nil {
		return err
	}
	write := metadataWrite{Turn: grant.Turn}
	refusal := c.metadata.awaitEnacted(t, grant.End, deadline)
	if refusal == nil {
		var draft *meta.Draft
		draft, write.End = c.metadata.draft()
		// The draft is all that a panic can have spoiled, and the turn must still be given up.
		if bug := sched.Contain(c.background.Host(), func() { refusal = change(draft) }); bug != nil {
			c.logger.Error("refusing a change of the metadata; please report this", "error", bug, "stack", bug.Stack)
			refusal = bug
		}
		if refusal == nil {
			for _, name := range draft.ChangedTopics() {
				c.PlaceAlike(draft, name)
			}
			write.Batch = batchOfDraft(t.Now(), draft)
			write.Everywhere = draft.MustHoldEverywhere()
		}
	}
	end, err := c.endTurn.On(t, controller, write)
	switch {
	case len(write.Batch) == 0 && (err == nil || !write.Everywhere):
		return refusal
	case errors.Is(err, peer.ErrUnreachable) || errors.Is(err, kerr.NotLeaderForPartition):
		return errcode.New(kerr.RequestTimedOut, "the controller was lost, and the change may or may not have been made")
	case err != nil:
		return err
	}
	if err := c.metadata.awaitEnacted(t, end, deadline); err != nil {
		return err
	}
	_ = c.metadata.awaitCleanedUp(t, end, deadline) // the change stands, however slow the disk is
	return nil
}

// tryController waits out elections, and asks whichever node is the controller until ask is done.
func (c *Controller) tryController(t *sched.Task, deadline time.Time, ask func(controller int32) (done bool)) error {
	const pause = 20 * time.Millisecond
	err := backoff{first: pause, longest: pause}.retry(t, deadline, func() bool {
		controller := c.membership.ControllerID()
		return controller >= 0 && ask(controller)
	})
	if err != nil {
		return errNoController
	}
	return nil
}

func (c *Controller) takeTurn(t *sched.Task, deadline time.Time) (controller int32, grant turnGrant, err error) {
	absent := c.tryController(t, deadline, func(node int32) bool {
		controller = node
		grant, err = c.askForTurn(t, node)
		return !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, peer.ErrUnreachable)
	})
	return controller, grant, cmp.Or(absent, err)
}

// askForTurn waits for another node's answer even if t is canceled. A turn that nobody
// collects is held for maxTurn, in which impatient clients would queue up more of them.
func (c *Controller) askForTurn(t *sched.Task, controller int32) (grant turnGrant, err error) {
	if controller == c.membership.Self() {
		return c.grantTurn(t, controller, None{})
	}
	asking := c.background.Child()
	defer asking.Cancel()
	asking.Go("ask for a turn", func(t *sched.Task) { grant, err = c.beginTurn.On(t, controller, None{}) })
	asking.Join(t)
	return grant, err
}

func (c *Controller) grantTurn(t *sched.Task, _ int32, _ None) (turnGrant, error) {
	m, askedAt := c.metadata, t.Now()
	if err := c.turns.Acquire(t, 1); err != nil {
		return turnGrant{}, err
	}
	log, err := c.membership.controlledLog()
	if err == nil {
		err = log.AwaitReadIndex(t, log.ReadIndex())
	}
	if err == nil && t.Now().Sub(askedAt) > coord.CommitTimeout { // the node may have given up
		err = errcode.New(kerr.RequestTimedOut, "the controller is busy with other changes; try again")
	}
	if err != nil {
		c.turns.Release(1)
		return turnGrant{}, err
	}
	granted := &turn{id: c.background.Host().Random()}
	m.mu.Lock()
	c.turn = granted
	m.mu.Unlock()
	c.background.Go("turn", func(t *sched.Task) {
		_ = t.Wait(&granted.ended, t.Now().Add(maxTurn))
		c.turns.Release(1)
	})
	return turnGrant{Turn: granted.id, End: log.Bounds().End}, nil
}

// writeMetadata ends a turn, and returns the log's end once the write is committed.
func (c *Controller) writeMetadata(t *sched.Task, _ int32, write metadataWrite) (int64, error) {
	m := c.metadata
	log, err := c.membership.controlledLog()
	var receipt partition.Receipt
	m.mu.Lock()
	switch {
	case len(write.Batch) == 0:
	case err != nil || log.Bounds().End != write.End:
		err = errTurnLost
	default:
		receipt, err = log.Append(t.Now(), write.Batch, partition.Guard{})
	}
	current := c.turn
	m.mu.Unlock()
	if err == nil && len(write.Batch) > 0 {
		err = log.AwaitCommit(t, receipt, t.Now().Add(coord.CommitTimeout))
	}
	if current != nil && current.id == write.Turn {
		current.ended.Notify()
	}
	end := max(receipt.LastOffset+1, write.End)
	if err == nil && write.Everywhere {
		err = c.membership.awaitEverywhere(t, end)
	}
	return end, err
}

// ChangeEach makes count changes in one commit, and returns each one's refusal or nil.
func (c *Controller) ChangeEach(t *sched.Task, count int, validateOnly bool, change func(draft *meta.Draft, i int) error) []error {
	if count == 0 {
		return nil
	}
	refusals := make([]error, count)
	err := c.ChangeMetadata(t, func(draft *meta.Draft) error {
		for i := range refusals {
			refusals[i] = change(draft, i)
		}
		if validateOnly {
			draft.Discard()
		}
		return nil
	})
	for i := range refusals {
		refusals[i] = cmp.Or(err, refusals[i])
	}
	return refusals
}

// CatchUp returns once this node's image has all that any node's had when it was called.
//
// Coordinators drop what belongs to a topic that their image lacks: offsets, share state and
// markers that are owed. That is sound because no shard ever has an image older than one
// under which its records were made. It catches up before it loads, and with any node that
// calls on it (see leadersRequest).
func (c *Controller) CatchUp(t *sched.Task, deadline time.Time) error {
	return c.membership.catchUp(t, deadline)
}
