package coordinators

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Topics ties each coordinator to the internal topic that holds its state. As in Kafka, a topic
// is created when a client first needs it.
type Topics struct {
	logger     *slog.Logger
	catalog    *cluster.Catalog
	router     *cluster.Router
	controller *cluster.Controller
	all        []*stateTopic // in the order in which they load
}

// stateTopic is one coordinator's. Only one task at a time calls lead.
type stateTopic struct {
	name string
	// lead is a Runtime's Lead.
	lead     func(*sched.Task, []*partition.Partition) error
	creating *sched.Semaphore
	// changed wakes the task that calls lead.
	changed sched.Signal

	// isReady is set once lead has been given the topic's partitions, and stays so.
	isReady atomic.Bool
	mu      sched.Mutex
	waiters sched.Watchers // for isReady
}

func newTopics(env Env) *Topics {
	node := env.Node
	topics := &Topics{logger: env.Logger, catalog: node.Catalog, router: node.Router, controller: node.Controller}
	node.Listen(cluster.Listener{
		OnTerm: func(log *partition.Partition, _ bool) {
			if topic := topics.named(log.Name().Topic); topic != nil {
				topic.changed.Notify()
			}
		},
		OnImage: func() {
			for _, topic := range topics.all {
				topic.changed.Notify()
			}
		},
	})
	return topics
}

func (ts *Topics) add(host sched.Host, name string, lead func(*sched.Task, []*partition.Partition) error) {
	topic := &stateTopic{name: name, lead: lead, creating: sched.NewSemaphore(1)}
	topic.mu.Init(host, sched.RankLeaf)
	ts.all = append(ts.all, topic)
}

func (ts *Topics) named(name string) *stateTopic {
	for _, topic := range ts.all {
		if topic.name == name {
			return topic
		}
	}
	return nil
}

func (ts *Topics) followLeadership(t *sched.Task, topic *stateTopic) {
	topic.changed.Notify()
	for t.Wait(&topic.changed, sched.Forever) == nil {
		if err := ts.load(t, topic); err != nil && t.Err() == nil {
			ts.logger.Error("cannot start a coordinator", "error", err)
		}
	}
}

// load gives a coordinator the partitions that this node leads now. A shard that fails to load tries again by itself.
func (ts *Topics) load(t *sched.Task, topic *stateTopic) error {
	logs := ts.catalog.Partitions(topic.name)
	if len(logs) == 0 {
		return nil
	}
	err := topic.lead(t, logs)
	topic.mu.Lock()
	defer topic.mu.Unlock()
	topic.isReady.Store(true)
	topic.waiters.Notify()
	return err
}

// Ensure creates an internal topic if it is missing. It then returns once this node has loaded its
// shards of it, and so do the calls that come meanwhile, which spares the first clients a back-off.
func (ts *Topics) Ensure(t *sched.Task, name string) error {
	topic := ts.named(name)
	if topic == nil {
		return kerr.CoordinatorNotAvailable
	}
	if topic.isReady.Load() {
		return nil
	}
	return ts.create(t, topic)
}

func (ts *Topics) create(t *sched.Task, topic *stateTopic) error {
	if err := topic.creating.Acquire(t, 1); err != nil {
		return kerr.CoordinatorNotAvailable
	}
	defer topic.creating.Release(1)
	if ts.catalog.Image().Topic(topic.name) != nil {
		return nil
	}
	err := ts.controller.ChangeMetadata(t, func(draft *meta.Draft) error {
		if draft.Topic(topic.name) != nil {
			return nil
		}
		partitions, configs := cluster.DefaultLayout(draft.Values(), topic.name)
		_, err := draft.CreateTopic(topic.name, meta.NewID(t.Scope().Host()), partitions, configs)
		return err
	})
	if err != nil {
		return errcode.New(kerr.CoordinatorNotAvailable, "%s cannot be created: %s", topic.name, err.Error())
	}
	return topic.awaitReady(t, t.Now().Add(coord.CommitTimeout))
}

func (topic *stateTopic) awaitReady(t *sched.Task, deadline time.Time) error {
	var ready sched.Signal
	topic.mu.Lock()
	topic.waiters.Add(&ready)
	topic.mu.Unlock()
	defer func() {
		topic.mu.Lock()
		defer topic.mu.Unlock()
		topic.waiters.Remove(&ready)
	}()
	for !topic.isReady.Load() {
		if t.Wait(&ready, deadline) != nil {
			return kerr.CoordinatorNotAvailable
		}
	}
	return nil
}

// Locate returns the node whose shard of an internal topic owns a key. It creates the topic if need be.
func (ts *Topics) Locate(t *sched.Task, name, key string) (int32, error) {
	if err := ts.Ensure(t, name); err != nil {
		return -1, err
	}
	topic := ts.catalog.Image().Topic(name)
	index := coord.PartitionFor(key, int(topic.Partitions))
	ts.router.AwaitLeader(t, topic, index, ts.router.ElectionDeadline(t), cluster.IsServing)
	if leader := ts.router.LeaderOf(ts.catalog.Image(), topic, index); leader.Serving {
		return leader.Node, nil
	}
	return -1, kerr.CoordinatorNotAvailable
}
