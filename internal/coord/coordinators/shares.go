package coordinators

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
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

// Shares is the node's part in share groups.
//
// A share group has three places, which may be three nodes: its members are with the group
// coordinator, its stored state with the share coordinator, and its locks with each partition's leader.
type Shares struct {
	// Service has the stored state that this node coordinates, and the locks of the partitions that it leads.
	Service *share.Service

	catalog *cluster.Catalog
	topics  *Topics
	groups  *Groups
	calls   shareCalls
	// A gate keeps members from joining while a group's state is changed on the grounds
	// that it has none. The two coordinators cannot do that in one operation.
	gates [shareGateCount]*sched.Semaphore
	// termChanged is notified when this node begins or ceases to lead any partition.
	termChanged sched.Signal
}

func newShares(env Env, topics *Topics, groups *Groups, writer *Writer) *Shares {
	node := env.Node
	s := &Shares{catalog: node.Catalog, topics: topics, groups: groups}
	runtime := coord.NewRuntime(env.runtimeEnv(env.Budgets.Shares), func(int32) *state.Machine {
		return state.NewMachine(node.Catalog.Image, s.remindOfLetters)
	})
	s.Service = share.NewService(share.Env{
		Scope: env.Background, Logger: env.Logger, Observer: env.Observer, Image: node.Catalog.Image, State: runtime,
		Peers: sharePeers{&s.calls, writer}, AwaitCurrent: node.Router.AwaitCurrent,
		MaxBatchBytes: func(topic *meta.Topic) int64 {
			limits := node.LogConfig(node.Catalog.Image().TopicValues(topic))
			return min(limits.MaxBatchBytes, limits.SegmentBytes)
		},
		Partition: func(topicID [16]byte, index int32) (*partition.Partition, error) {
			return node.Catalog.Partition(cluster.WithID(topicID), index)
		},
		CreateTopic: func(t *sched.Task, name string, configs config.Overrides) error {
			return node.Controller.EnsureTopics(t, []cluster.NewTopic{{Name: name, Configs: configs}})
		},
	})
	s.calls = declareShareCalls(node.Calls, node.Catalog, s.Service)
	for i := range s.gates {
		s.gates[i] = sched.NewSemaphore(1)
	}
	env.Serving.OnCancel(s.Service.Stop)
	topics.add(env.Background.Host(), meta.ShareStateTopic, runtime.Lead)
	node.Listen(cluster.Listener{
		OnTerm:          func(*partition.Partition, bool) { s.termChanged.Notify() },
		OnTopicsDeleted: func(t *sched.Task, _ []*meta.Topic) { s.Service.TopicsDeleted(t) },
	})
	return s
}

func (s *Shares) followLeadership(t *sched.Task) {
	for t.Wait(&s.termChanged, sched.Forever) == nil {
		s.Service.DropDeposed()
	}
}

// Heartbeat serves a member's, and gives newly assigned partitions their state before the member hears of them.
// If that fails, the member's retry is sent the assignment again.
func (s *Shares) Heartbeat(t *sched.Task, client event.Client, req *kmsg.ShareGroupHeartbeatRequest) (resp *kmsg.ShareGroupHeartbeatResponse, err error) {
	var authority state.Authority
	beat := func() (err error) {
		resp, err = InGroup(s.groups, t, req.GroupID, func(m *group.Machine, op *coord.Op) (*kmsg.ShareGroupHeartbeatResponse, error) {
			authority = s.authorityOver(req.GroupID, op)
			return m.ShareHeartbeat(op, client, req)
		})
		return err
	}
	if isJoining := req.MemberEpoch == 0; isJoining {
		err = s.behindGate(t, req.GroupID, beat)
	} else {
		err = beat()
	}
	if err == nil && resp.Assignment != nil {
		err = s.initializeShares(t, req.GroupID, authority, resp.Assignment)
	}
	return resp, err
}

func (s *Shares) initializeShares(t *sched.Task, id string, from state.Authority, assignment *kmsg.ShareGroupHeartbeatResponseAssignment) error {
	order := share.Order{From: from}
	for _, topic := range assignment.TopicPartitions {
		for _, index := range topic.Partitions {
			order.Entries = append(order.Entries, state.Entry{Key: state.Key{Group: id, TopicID: topic.TopicID, Partition: index}})
		}
	}
	if err := s.prepareOrder(t, id, order.Entries); err != nil || len(order.Entries) == 0 {
		return err
	}
	_, err := s.calls.initialize.Ask(t, id, order)
	return err
}

// behindGate runs work while no other member can join a share group.
func (s *Shares) behindGate(t *sched.Task, id string, work func() error) error {
	gate := s.gates[coord.PartitionFor(id, shareGateCount)]
	if gate.Acquire(t, 1) != nil {
		return kerr.CoordinatorNotAvailable
	}
	defer gate.Release(1)
	return work()
}

// authorityOver names the term in which an operation on a group runs.
func (s *Shares) authorityOver(id string, op *coord.Op) state.Authority {
	return state.Authority{Shard: coord.PartitionFor(id, int(s.catalog.Image().Topic(meta.OffsetsTopic).Partitions)), Epoch: op.LeaderEpoch()}
}

// Stored returns a group's committed state, by topic id and partition.
func (s *Shares) Stored(t *sched.Task, id string) ([]state.Entry, error) {
	if s.catalog.Image().Topic(meta.ShareStateTopic) == nil {
		return nil, nil
	}
	return s.calls.list.Ask(t, id, []byte(id))
}

// ViewsOfAllNodes returns the live state of a group's partitions, or every group's for "", from all nodes that are up.
func (s *Shares) ViewsOfAllNodes(t *sched.Task, id string) ([]share.View, error) {
	byNode, _, err := s.calls.views.OnAll(t, []byte(id))
	views := slices.Concat(byNode...)
	// A deposed leader may not know it yet, and then its partition is there twice.
	slices.SortFunc(views, func(a, b share.View) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index), cmp.Compare(b.LeaderEpoch, a.LeaderEpoch))
	})
	return slices.CompactFunc(views, func(a, b share.View) bool { return a.SharePartition == b.SharePartition }), err
}

// Bounds returns the bounds of the entries' partitions, without waiting for a failover.
func (s *Shares) Bounds(t *sched.Task, entries []state.Entry) ([]partition.Bounds, []error) {
	return s.groups.readBounds.Hastily().Ask(t, cluster.None{}, partitionsOfShares(entries))
}
