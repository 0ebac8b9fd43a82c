package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

type registration struct {
	Node meta.Node `json:"Node"`
	// Serial is the node's own, or 0 if its disk is new.
	Serial int32 `json:"Serial"`
}

type admission struct {
	Serial int32 `json:"Serial"`
	// End is how far the metadata went when the node was admitted.
	End int64 `json:"End"`
}

func (m *member) join(t *sched.Task, endpoints []Endpoint) error {
	n := m.node
	self := m.describeSelf(endpoints)
	if !m.identity.Load().isMember() {
		if err := m.findOrFound(t, self); err != nil {
			return err
		}
	}
	var admitted admission
	err := m.await(t, func() (waitingFor string, err error) {
		if err := m.checkNotRestored(); err != nil {
			return "", err
		}
		admitted, waitingFor, err = m.register(t, self)
		return waitingFor, err
	})
	if err == nil && !m.identity.Load().isMember() {
		err = m.becomeMember(t, m.identity.Load().Cluster, admitted.Serial)
	}
	if err != nil {
		return err
	}
	defer m.joined.Store(true)
	n.env.Background.Go("generations", m.keepGenerations)
	if err := m.awaitAdmission(t, admitted); err != nil {
		return err
	}
	return m.beginServing(t)
}

// beginServing returns once the live nodes know that this one serves.
func (m *member) beginServing(t *sched.Task) error {
	err := m.await(t, func() (string, error) {
		if !m.renewLease(t) || !m.IsServing(m.node.id) {
			return "the controller", nil
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	m.node.env.Background.Go("lease", m.keepLease)
	m.awaitEnactedOn.OnEach(t, 0) // any answer comes after the ping that said so
	return nil
}

// awaitAdmission waits until the node has the metadata that admitted it, and the cluster has formed.
func (m *member) awaitAdmission(t *sched.Task, admitted admission) error {
	n := m.node
	return m.await(t, func() (string, error) {
		lagging := n.metadata.awaitEnacted(t, admitted.End, t.Now())
		switch forming, awaited := n.Catalog.Image().Forming(); {
		case n.env.Serving.Canceled():
			return "", errors.New("the node cannot follow its cluster; the log says why")
		case lagging != nil:
			return "the metadata", nil
		case forming:
			return fmt.Sprintf("the first nodes to join; missing: %v", awaited), nil
		}
		return "", nil
	})
}

// await repeats try until it waits for nothing, and now and then logs what for.
func (m *member) await(t *sched.Task, try func() (waitingFor string, err error)) error {
	const firstNotice, noticeInterval = 2 * time.Second, 30 * time.Second
	noticeAt := t.Now().Add(firstNotice)
	var waitingFor string
	var err error
	canceled := backoff{first: 2 * time.Millisecond, longest: m.timeout / 10, growthPercent: 50}.retry(t, sched.Forever, func() bool {
		waitingFor, err = try()
		if err != nil || waitingFor == "" {
			return true
		}
		if t.Now().After(noticeAt) {
			m.node.env.Logger.Warn("not serving yet", "waiting_for", waitingFor)
			noticeAt = t.Now().Add(noticeInterval)
		}
		return false
	})
	return cmp.Or(err, canceled)
}

// refusal is a clause that says why some node turns this one away, or is empty.
func (m *member) refusal() string {
	for _, other := range m.network.Nodes() {
		if reason := m.network.Refusal(other); reason != "" {
			return fmt.Sprintf("; node %d refuses: %s", other, reason)
		}
	}
	return ""
}

func (m *member) becomeMember(t *sched.Task, clusterID string, serial int32) error {
	self := *m.identity.Load()
	self.Cluster, self.Serial = clusterID, serial
	if err := self.store(t, m.node.env.Disk); err != nil {
		return err
	}
	m.introduce(func(id *identity) { *id = self })
	m.node.env.Storage.Store.InCluster.Store(true)
	return m.openReplicas(t)
}

// openReplicas starts the Raft groups of the logs that are open, before the metadata can change.
func (m *member) openReplicas(t *sched.Task) error {
	const founderSerial = 1
	n, self := m.node, *m.identity.Load()
	current := n.Catalog.current.Load()
	for topic := range current.image.Topics() {
		held, _ := current.topics.Get(topic.Name)
		held = m.resize(held, topic.Partitions)
		if err := m.leadTopic(t, current.image, topic, held, nil); err != nil {
			return err
		}
		current.next.Set(topic.Name, held)
	}
	n.Catalog.publish(current.image, current.next)

	spec := replica.Spec{
		ID: replica.NewID(self.Node, self.Serial), Partition: n.metadata.log, Placement: metadataPlacement(current.image),
		MustResume: self.Started, IsInternal: true, OnTerm: func(bool) { m.leases.noteTerm(n.env.Scope.Host().Now(), n.metadata.log.Bounds().HighWatermark) },
	}
	if self.Serial == founderSerial {
		spec.Founders = []replica.ID{spec.ID}
	}
	group, err := m.replicas.Open(t, spec)
	if err != nil {
		return err
	}
	m.metadataGroup.Store(group)
	// A node that founds a cluster alone can have had all its news before it counts as the controller.
	m.controllerNews.Notify()
	m.noteImage(nil, n.Catalog.Image())
	n.listeners.imageChanged()
	if self.Started {
		return nil
	}
	if err := group.Sync(t); err != nil {
		return err
	}
	self.Started = true
	return self.store(t, n.env.Disk)
}

// register asks the controller, or else any node: each can change the metadata.
func (m *member) register(t *sched.Task, self meta.Node) (admitted admission, waitingFor string, err error) {
	const majority = "a majority of the nodes"
	n := m.node
	candidates := slices.DeleteFunc(m.network.Nodes(), func(node int32) bool { return !m.network.Alive(node) })
	node := m.ControllerID()
	if node < 0 && len(candidates) == 0 {
		return admitted, majority + m.refusal(), nil
	} else if node < 0 {
		node = candidates[n.env.Scope.Host().Random()%uint64(len(candidates))]
	}
	admitted, err = m.registerNode.On(t, node, registration{Node: self, Serial: m.identity.Load().Serial})
	if err != nil && !errors.Is(err, kerr.BrokerIDNotRegistered) && t.Err() == nil {
		return admitted, majority, nil
	}
	return admitted, "", err
}

func (m *member) admitNode(t *sched.Task, _ int32, r registration) (admitted admission, err error) {
	n := m.node
	if m.metadataGroup.Load() == nil || m.ControllerID() < 0 {
		return admitted, kerr.NotController
	}
	err = n.Controller.ChangeMetadata(t, func(draft *meta.Draft) error {
		if err := checkMember(draft.Image, identity{Node: r.Node.ID, Serial: r.Serial}); err != nil {
			return errcode.New(kerr.BrokerIDNotRegistered, "%w", err)
		}
		known := draft.Node(r.Node.ID)
		if known != nil && known.State == meta.Drained {
			return kerr.NotController // its record is about to go
		}
		admitted.Serial = draft.Register(r.Node).Since
		if known == nil {
			widenInternalTopics(draft)
		}
		return nil
	})
	_, admitted.End = n.metadata.draft()
	return admitted, err
}

func (m *member) describeSelf(endpoints []Endpoint) meta.Node {
	self := meta.Node{ID: m.node.id, Disk: m.identity.Load().Disk, Address: m.address, Rack: config.BrokerRack.Get(m.node.env.Settings)}
	ownHost, _, _ := config.SplitAddress(m.address)
	for _, endpoint := range endpoints {
		endpoint.Host = cmp.Or(endpoint.Host, ownHost)
		self.Endpoints = append(self.Endpoints, endpoint)
	}
	return self
}
