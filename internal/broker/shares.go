package broker

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// shareGateCount is how many gates the share groups are spread over.
const shareGateCount = 256

// shares is the node's part in share groups, but for their membership.
type shares struct {
	*share.Service
	// A gate keeps members from joining while a group's state is changed on the grounds
	// that it has none. The two coordinators cannot do that in one operation.
	gates [shareGateCount]*sched.Semaphore
	// termChanged is notified when this node begins or ceases to lead any partition.
	termChanged sched.Signal
}

// Shares gives the live state of the share partitions that this node leads. ShareViews has every node's.
func (b *Broker) Shares() *share.Service { return b.shares.Service }

func (b *Broker) addShareCoordinator() {
	runtime := coord.NewRuntime(b.coordinatorEnv(b.budgets.shares), func(int32) *state.Machine { return state.NewMachine(b.Image, b.remindOfLetters) })
	b.shares.Service = share.NewService(share.Env{
		Scope: b.background, Logger: b.logger, Observer: b.options.Observer, Image: b.Image, State: runtime, Peers: sharePeers{b},
		MaxBatchBytes: func(topic *meta.Topic) int64 {
			limits := b.partitionConfig(b.Image().TopicValues(topic))
			return min(limits.MaxBatchBytes, limits.SegmentBytes)
		},
		Partition: func(topicID [16]byte, index int32) (*partition.Partition, error) {
			return b.partition(topicWithID(topicID), index)
		},
		CreateTopic: func(t *sched.Task, name string, configs config.Overrides) error {
			return b.EnsureTopics(t, []NewTopic{{Name: name, Configs: configs}})
		},
	})
	for i := range b.shares.gates {
		b.shares.gates[i] = sched.NewSemaphore(1)
	}
	b.serving.OnCancel(b.shares.Stop)
	b.addCoordinator(&coordinator{topic: meta.ShareStateTopic, layout: shareStateTopicLayout, lead: runtime.Lead})
	b.deletionHooks = append(b.deletionHooks, func(t *sched.Task, _ []*meta.Topic) { b.shares.TopicsDeleted(t) })
}

func (s *shares) followLeadership(t *sched.Task) {
	for t.Wait(&s.termChanged, sched.Forever) == nil {
		s.DropDeposed()
	}
}

func shareStateTopicLayout(settings config.Values) (int32, config.Overrides) {
	_, configs := offsetsTopicLayout(settings)
	return int32(config.ShareStateTopicPartitions.Get(settings)),
		configs.With(config.Topic, config.SegmentBytes.Name(), strconv.Itoa(config.ShareStateTopicSegmentBytes.Get(settings)))
}

// behindShareGate runs work while no other member can join a share group.
func (b *Broker) behindShareGate(t *sched.Task, id string, work func() error) error {
	gate := b.shares.gates[coord.PartitionFor(id, shareGateCount)]
	if gate.Acquire(t, 1) != nil {
		return kerr.CoordinatorNotAvailable
	}
	defer gate.Release(1)
	return work()
}

// authorityOver names the term in which an operation on a group runs.
func (b *Broker) authorityOver(id string, op *coord.Op) state.Authority {
	return state.Authority{Shard: coord.PartitionFor(id, int(b.Image().Topic(meta.OffsetsTopic).Partitions)), Epoch: op.LeaderEpoch()}
}

// whileShareGroupEmpty runs work if a share group has no members, and keeps it so while this node is its coordinator.
func (b *Broker) whileShareGroupEmpty(t *sched.Task, id string, create bool, work func(state.Authority) error) error {
	return b.behindShareGate(t, id, func() error {
		authority, err := inGroup(b, t, id, func(m *group.Machine, op *coord.Op) (state.Authority, error) {
			return b.authorityOver(id, op), m.RequireEmptyShare(op, id, create)
		})
		if err != nil {
			return err
		}
		return work(authority)
	})
}

// removeShares deletes a group's state in the topics that pass a test, and returns what it had there.
func (b *Broker) removeShares(t *sched.Task, id string, order share.Order, test func(topicID [16]byte) bool) ([]state.Entry, error) {
	entries, err := b.storedShares(t, id)
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.DeleteFunc(entries, func(e state.Entry) bool { return !test(e.TopicID) }) {
		order.Entries = append(order.Entries, state.Entry{Key: entry.Key})
	}
	return order.Entries, b.replacingShares(t, id, order, func(order share.Order) error {
		_, err := removeShareState.ask(b, t, id, order)
		return err
	})
}

// deleteShareGroup removes the state first, so that no crash leaves any for a new
// group of the same name to find.
func (b *Broker) deleteShareGroup(t *sched.Task, id string) error {
	return b.whileShareGroupEmpty(t, id, false, func(from state.Authority) error {
		if _, err := b.removeShares(t, id, share.Order{From: from, Reason: event.RemovedWithGroup}, func([16]byte) bool { return true }); err != nil {
			return err
		}
		_, err := inGroup(b, t, id, func(m *group.Machine, op *coord.Op) (struct{}, error) { return struct{}{}, m.Delete(op, id) })
		return err
	})
}
