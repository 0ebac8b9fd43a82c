package cluster

import (
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/meta"
)

// control records, while this node is the controller, what the groups' leaders have
// brought about. They move replicas by themselves, as the metadata says.
func (m *member) control(t *sched.Task) {
	const roundsPerTimeout = 50 // however fast the news comes
	n, news := m.node, &m.controllerNews
	m.replicas.Watch(news)
	defer m.replicas.Unwatch(news)
	defer n.metadata.watch(news)()
	change := func(draft *meta.Draft) error {
		m.conclude(draft)
		return nil
	}
	news.Notify()
	for t.Wait(news, sched.Forever) == nil {
		if _, err := m.controlledLog(); err != nil || !m.hasBusiness(n.Catalog.Image()) {
			continue
		}
		draft, _ := n.metadata.draft()
		m.conclude(draft)
		if len(draft.Records()) > 0 && n.Controller.ChangeMetadata(t, change) != nil {
			news.Notify()
		}
		_ = t.Sleep(m.timeout / roundsPerTimeout)
	}
}

func isLeaving(node *meta.Node) bool { return node.State != meta.Active }

func (m *member) hasBusiness(image *meta.Image) bool {
	forming, _ := image.Forming()
	return forming || m.commonLevel(image) > image.FeatureLevel() || image.MovingPartitions() > 0 || slices.ContainsFunc(image.Nodes(), isLeaving)
}

func (m *member) conclude(draft *meta.Draft) {
	draft.RaiseFeatureLevel(m.commonLevel(draft.Image))
	metadataSettled := m.replicas.Leader(replica.Key{}).Settled == draft.NodesVersion()
	if forming, awaited := draft.Forming(); forming && len(awaited) == 0 && metadataSettled {
		draft.FinishForming()
	}
	for _, topic := range slices.Collect(draft.Topics()) {
		draft.FinishMoves(topic.Name, func(index int32) int32 { return m.replicas.Leader(groupKeyOf(topic, index)).Settled })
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
func widenInternalTopics(draft *meta.Draft) {
	load := draft.Load()
	for _, topic := range coordinatorTopics {
		if draft.Topic(topic) != nil {
			draft.Refill(topic, DefaultReplicationFactor(draft.Image, topic), load)
		}
	}
}
