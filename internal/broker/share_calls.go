package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// A share group has three places, which may be three nodes: its members are with the group
// coordinator, its stored state with the share coordinator, and its locks with each partition's leader.

var (
	initializeShareState = declareShareCall("share.initialize", (*share.Service).Initialize)
	resetShareState      = declareShareCall("share.reset", (*share.Service).Reset)
	removeShareState     = declareShareCall("share.remove", (*share.Service).Remove)
	readShareState       = declareShareCall("share.read", (*share.Service).Read)
	claimShareState      = declareShareCall("share.claim", (*share.Service).Claim)
	saveShareState       = declareShareCall("share.save", (*share.Service).Save)
	listShareState       = declareShareCall("share.list", func(s *share.Service, t *sched.Task, id []byte) ([]state.Entry, error) {
		return s.Stored(t, string(id))
	})
	askShareTerm = declareShareCall("share.term", func(s *share.Service, t *sched.Task, id []byte) (int32, error) { return s.Term(t, string(id)) })

	dropShareQueue = declareLeadersCall("share.drop", repeatable, func(b *Broker, _ *sched.Task, id []byte, p *partition.Partition) (awaited[none], error) {
		b.shares.Drop(state.Key{Group: string(id), TopicID: b.topicID(p.Name().Topic), Partition: p.Name().Index})
		return whileLeading(p, none{}), nil
	})
	resumeShareQueue = declareLeadersCall("share.resume", repeatable, func(b *Broker, _ *sched.Task, key state.Key, _ *partition.Partition) (awaited[none], error) {
		return func(*sched.Task) (none, error) { return none{}, b.shares.Resume(key) }, nil
	})

	viewShares = declareCall("share.views", func(b *Broker, _ *sched.Task, _ int32, id []byte) ([]share.View, error) {
		return b.shares.Views(string(id)), nil
	})
	expireShareLocks = declareCall("share.expire", func(b *Broker, t *sched.Task, _ int32, id []byte) (none, error) {
		b.shares.ExpireLocks(t.Now(), string(id))
		return none{}, nil
	})
)

func declareShareCall[Request, Result any](name string, serve func(*share.Service, *sched.Task, Request) (Result, error)) coordinatorCall[Request, Result] {
	return declareCoordinatorCall(name, meta.ShareStateTopic, func(b *Broker, t *sched.Task, request Request) (Result, error) {
		return serve(b.shares.Service, t, request)
	})
}

// sharePeers implements share.Peers.
type sharePeers struct{ broker *Broker }

func (p sharePeers) Read(t *sched.Task, key state.Key) (state.Entry, error) {
	return readShareState.ask(p.broker, t, key.Group, key)
}

func (p sharePeers) Claim(t *sched.Task, claimant state.Claimant) (state.Entry, error) {
	return claimShareState.ask(p.broker, t, claimant.Key.Group, claimant)
}

func (p sharePeers) Save(t *sched.Task, entry state.Entry) error {
	_, err := saveShareState.ask(p.broker, t, entry.Group, entry)
	return err
}

func (p sharePeers) Append(t *sched.Task, topicID [16]byte, index int32, letters batch.Batch) error {
	_, err := appendBatch.askOne(p.broker, t, ownBatch{Batch: letters}, partitionID{topicID, index})
	return err
}

// remindOfLetters is a state.Reminder. It minds no failure, as the next reminder is never far off.
func (b *Broker) remindOfLetters(t *sched.Task, keys []state.Key) {
	const width = 8
	sched.FanOut(t, "remind", len(keys), width, func(t *sched.Task, i int) {
		_, _ = resumeShareQueue.hastily().askOne(b, t, keys[i], partitionID{keys[i].TopicID, keys[i].Partition})
	})
}

// storedShares returns a group's committed state, by topic id and partition.
func (b *Broker) storedShares(t *sched.Task, id string) ([]state.Entry, error) {
	if b.Image().Topic(meta.ShareStateTopic) == nil {
		return nil, nil
	}
	return listShareState.ask(b, t, id, []byte(id))
}

func partitionsOfShares(entries []state.Entry) []partitionID {
	partitions := make([]partitionID, len(entries))
	for i, entry := range entries {
		partitions[i] = partitionID{entry.TopicID, entry.Partition}
	}
	return partitions
}

// replacingShares runs a change of stored state, and has the leaders drop what they hold of it.
// An idle leader would never learn of it by itself. They are told beforehand, in case this
// node dies half way, and afterwards, in case a straggler's fetch has loaded it again.
func (b *Broker) replacingShares(t *sched.Task, id string, order share.Order, change func(share.Order) error) (err error) {
	if len(order.Entries) == 0 {
		return nil
	}
	drop := func() error {
		_, failures := dropShareQueue.ask(b, t, []byte(id), partitionsOfShares(order.Entries))
		if i := slices.IndexFunc(failures, isFailover); i >= 0 {
			return errcode.New(kerr.CoordinatorNotAvailable, "a partition's leader cannot be told: %s", failures[i].Error())
		}
		return nil // any other failure is of a topic that is gone
	}
	if err := drop(); err != nil {
		return err
	}
	if order.Term, err = b.shareTermUnder(t, id, order.From); err != nil {
		return err
	}
	return cmp.Or(change(order), drop())
}

// shareTermUnder returns a term of the share coordinator that began before any successor of
// from did. So the successor makes itself known in that term, or in a later one.
func (b *Broker) shareTermUnder(t *sched.Task, id string, from state.Authority) (int32, error) {
	term, err := askShareTerm.ask(b, t, id, []byte(id))
	if err != nil {
		return 0, err
	}
	return inGroup(b, t, id, func(_ *group.Machine, op *coord.Op) (int32, error) {
		if op.LeaderEpoch() != from.Epoch {
			return 0, kerr.NotCoordinator
		}
		return term, nil
	})
}

// checkOrderSize bounds what a client can have put in an order, whose entries each repeat the group's id.
func checkOrderSize(id string, entries []state.Entry) error {
	const maxIDBytes = 16 << 20
	if len(id)*len(entries) > maxIDBytes {
		return errcode.New(kerr.PolicyViolation, "a group id of %d bytes is too long to be stored for %d partitions at once; use a shorter one", len(id), len(entries))
	}
	return nil
}

// ShareViews returns the live state of a group's partitions, or every group's for "", from all nodes that are up.
func (b *Broker) ShareViews(t *sched.Task, id string) ([]share.View, error) {
	byNode, _, err := viewShares.callAll(b, t, []byte(id))
	views := slices.Concat(byNode...)
	// A deposed leader may not know it yet, and then its partition is there twice.
	slices.SortFunc(views, func(a, b share.View) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index), cmp.Compare(b.LeaderEpoch, a.LeaderEpoch))
	})
	return slices.CompactFunc(views, func(a, b share.View) bool { return a.SharePartition == b.SharePartition }), err
}

// shareRedirects gathers the leaders that a ShareFetch or ShareAcknowledge response points to.
type shareRedirects []nodeAddress

// hint returns a row's current leader. Clients follow it only after NOT_LEADER_OR_FOLLOWER,
// where -1 makes them back off; elsewhere Kafka leaves zeros.
func (r *shareRedirects) hint(b *Broker, c *call, topicID [16]byte, index int32, codes ...int16) (id, epoch int32) {
	if !slices.Contains(codes, kerr.NotLeaderForPartition.Code) {
		return 0, 0
	}
	leader, epoch, ok := b.redirect(c, topicWithID(topicID), index)
	if !ok || leader.id == b.nodeID {
		return -1, -1
	}
	if !slices.ContainsFunc(*r, func(known nodeAddress) bool { return known.id == leader.id }) {
		*r = append(*r, leader)
	}
	return leader.id, epoch
}
