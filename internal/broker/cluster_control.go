package broker

import (
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// control records, while this node is the controller, what the groups' leaders have
// brought about. They move replicas by themselves, as the metadata says.
func (c *cluster) control(t *sched.Task) {
	const roundsPerTimeout = 50 // however fast the news comes
	b, news := c.broker, &c.controllerNews
	c.replicas.Watch(news)
	defer c.replicas.Unwatch(news)
	defer b.metadataLog.watch(news)()
	news.Notify()
	for t.Wait(news, sched.Forever) == nil {
		if _, err := b.controlledLog(); err != nil || !c.hasBusiness(b.Image()) {
			continue
		}
		draft, _ := b.metadataLog.draft()
		if c.conclude(draft); len(draft.Records()) > 0 && b.ChangeMetadata(t, func(draft *meta.Draft) error { c.conclude(draft); return nil }) != nil {
			news.Notify()
		}
		_ = t.Sleep(c.timeout / roundsPerTimeout)
	}
}

func isLeaving(node *meta.Node) bool { return node.State != meta.Active }

func (c *cluster) hasBusiness(image *meta.Image) bool {
	forming, _ := image.Forming()
	return forming || image.MovingPartitions() > 0 || slices.ContainsFunc(image.Nodes(), isLeaving)
}

func (c *cluster) conclude(draft *meta.Draft) {
	metadataSettled := c.replicas.Leader(replica.Key{}).Settled == draft.NodesVersion()
	if forming, awaited := draft.Forming(); forming && len(awaited) == 0 && metadataSettled {
		draft.FinishForming()
	}
	for _, topic := range slices.Collect(draft.Topics()) {
		draft.FinishMoves(topic.Name, func(index int32) int32 { return c.replicas.Leader(groupKeyOf(topic, index)).Settled })
	}
	if !slices.ContainsFunc(draft.Nodes(), isLeaving) {
		return
	}
	load := draft.Load()
	for _, topic := range slices.Collect(draft.Topics()) {
		draft.Refill(topic.Name, 0, load)
	}
	for _, node := range draft.Nodes() {
		if node.State == meta.Draining && load[node.ID] == 0 {
			_ = draft.SetNodeState(node.ID, meta.Drained) // it exists
		} else if node.State == meta.Drained && metadataSettled {
			draft.ForgetNode(node.ID)
		}
	}
}

// widenInternalTopics keeps a cluster that has grown from fewer nodes from losing its coordinators with one of them.
func (b *Broker) widenInternalTopics(draft *meta.Draft) {
	load := draft.Load()
	for _, c := range b.coordinators {
		if draft.Topic(c.topic) != nil {
			draft.Refill(c.topic, defaultReplicationFactor(draft.Image, c.topic), load)
		}
	}
}

// defaultReplicationFactor is that of a topic whose creator names none.
func defaultReplicationFactor(image *meta.Image, topic string) int {
	setting := config.DefaultReplicationFactor
	switch topic {
	case meta.OffsetsTopic:
		setting = config.OffsetsTopicReplicas
	case meta.TransactionsTopic:
		setting = config.TransactionsTopicReplicas
	case meta.ShareStateTopic:
		setting = config.ShareTopicReplicas
	}
	if setting.IsSet(image.Values()) {
		return setting.Get(image.Values())
	}
	return image.SafeReplicationFactor()
}

// place spreads those of a topic's partitions that have no place yet.
func (b *Broker) place(draft *meta.Draft, name string, factor int) {
	if topic := draft.Topic(name); b.cluster != nil && topic != nil {
		draft.Place(name, draft.Spread(int(topic.Partitions)-len(topic.Placements), factor, b.cluster.network.Alive))
	}
}

// placeAlike gives new partitions as many replicas as their topic's others have, or else the default.
func (b *Broker) placeAlike(draft *meta.Draft, name string) {
	if topic := draft.Topic(name); topic != nil && len(topic.Placements) > 0 {
		b.place(draft, name, len(topic.Placements[0].Replicas))
	} else {
		b.place(draft, name, defaultReplicationFactor(draft.Image, name))
	}
}
