package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
)

type registration struct {
	Node meta.Node
	// Serial is the node's own, or 0 if its disk is new.
	Serial int32
}

type admission struct {
	Serial int32
	// End is how far the metadata went when the node was admitted.
	End int64
}

var registerNode = declareCall("cluster.register", (*Broker).admitNode)

// Join returns once the node has caught up with its cluster's metadata, and the cluster
// knows its listeners. That takes a majority. On one node it does nothing.
func (b *Broker) Join(t *sched.Task, listeners ...Listener) error {
	c := b.cluster
	if c == nil {
		return nil
	}
	self := c.describeSelf(listeners)
	if !c.identity.Load().isMember() {
		if err := c.findOrFound(t, self); err != nil {
			return err
		}
	}
	var admitted admission
	err := c.await(t, func() (waitingFor string, err error) {
		if err := c.checkNotRestored(); err != nil {
			return "", err
		}
		admitted, waitingFor, err = c.register(t, self)
		return waitingFor, err
	})
	if err == nil && !c.identity.Load().isMember() {
		err = c.becomeMember(t, c.identity.Load().Cluster, admitted.Serial)
	}
	if err != nil {
		return err
	}
	defer c.joined.Store(true)
	b.background.Go("generations", c.keepGenerations)
	return c.await(t, func() (string, error) {
		_, lagging := b.metadataLog.awaitEnacted(t, admitted.End, t.Now())
		switch forming, awaited := b.Image().Forming(); {
		case !b.Serving():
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
func (c *cluster) await(t *sched.Task, try func() (waitingFor string, err error)) error {
	const firstNotice, noticeInterval = 2 * time.Second, 30 * time.Second
	noticeAt := t.Now().Add(firstNotice)
	var waitingFor string
	var err error
	canceled := backoff{first: 2 * time.Millisecond, longest: c.timeout / 10, growthPercent: 50}.retry(t, sched.Forever, func() bool {
		if waitingFor, err = try(); err != nil || waitingFor == "" {
			return true
		}
		if t.Now().After(noticeAt) {
			c.broker.logger.Warn("not serving yet", "waiting_for", waitingFor)
			noticeAt = t.Now().Add(noticeInterval)
		}
		return false
	})
	return cmp.Or(err, canceled)
}

// refusal is a clause that says why some node turns this one away, or is empty.
func (c *cluster) refusal() string {
	for _, other := range c.network.Nodes() {
		if reason := c.network.Refusal(other); reason != "" {
			return fmt.Sprintf("; node %d refuses: %s", other, reason)
		}
	}
	return ""
}

func (c *cluster) describeSelf(listeners []Listener) meta.Node {
	self := meta.Node{ID: c.broker.nodeID, Disk: c.identity.Load().Disk, Address: c.address, Rack: config.BrokerRack.Get(c.broker.options.Settings)}
	for _, l := range listeners {
		host := l.Addr().Addr().String()
		if l.Addr().Addr().IsUnspecified() {
			host, _, _ = config.SplitAddress(c.address) // the best guess, as other nodes reach it there
		}
		self.Endpoints = append(self.Endpoints, meta.Endpoint{Listener: l.Name, Host: cmp.Or(l.AdvertisedHost, host), Port: int32(cmp.Or(l.AdvertisedPort, l.Addr().Port()))})
	}
	return self
}

// findOrFound learns the cluster's id from a node that has it, or else begins the cluster.
//
// An empty disk may be a lost one, so a majority of empty nodes proves nothing: only when
// every peer says that it belongs to no cluster does one of them found it, alone. The
// others then join as any later node does.
func (c *cluster) findOrFound(t *sched.Task, self meta.Node) error {
	b, hasData := c.broker, c.hasOwnData()
	if b.Image().IsCluster() { // it crashed just after founding
		return c.becomeFounder(t)
	}
	uniqueAt := t.Now()
	return c.await(t, func() (string, error) {
		// A twin that waited would take the other's place, as a lost disk does, at its next restart.
		// The delay lets the others notice the end of a process that this one replaces.
		const timeoutsAsTwin = 5
		if !slices.ContainsFunc(c.network.Nodes(), func(node int32) bool { return c.network.Refusal(node) == peer.Duplicate(b.nodeID) }) {
			uniqueAt = t.Now()
		} else if t.Now().Sub(uniqueAt) > timeoutsAsTwin*c.timeout {
			return "", errors.New(peer.Duplicate(b.nodeID))
		}
		if slices.ContainsFunc(c.network.Nodes(), func(node int32) bool { return c.network.Refusal(node) == peer.NeedsProof }) {
			return "", errors.New(peer.NeedsProof)
		}
		var missing, others []int32
		founder, withData := b.nodeID, 0
		if hasData {
			withData++
		}
		for _, p := range b.options.Cluster.Peers {
			if p.ID == b.nodeID {
				continue
			}
			others = append(others, p.ID)
			switch hello, alive := c.network.Greeting(p.ID); {
			case !alive:
				missing = append(missing, p.ID)
			case hello.Login && !b.options.Cluster.Locks.Login:
				return "", fmt.Errorf("the clients of node %d must authenticate, and this one would serve anybody; give it the same listeners, or the same users", p.ID)
			case hello.ACLs && !b.options.Cluster.Locks.ACLs:
				return "", fmt.Errorf("ACLs restrict the clients of node %d, and this one would allow them everything; give it the same %s", p.ID, config.AuthorizerClass.Name())
			case hello.Cluster != "" && hasData:
				return "", fmt.Errorf("%s holds the data of a node that ran alone, and node %d already belongs to cluster %s; join with an empty directory",
					b.options.Disk.Display("."), p.ID, hello.Cluster)
			case hello.Cluster != "":
				if err := b.checkClusterID(fmt.Sprint("node ", p.ID), hello.Cluster); err != nil {
					return "", err
				}
				c.introduce(func(id *identity) { id.Cluster = hello.Cluster })
				return "", nil
			case hello.HasData:
				founder, withData = p.ID, withData+1
			case withData == 0:
				founder = min(founder, p.ID)
			}
		}
		switch {
		case withData > 1:
			return "", errors.New("several nodes hold data from running alone, and a cluster can grow from only one; give the others empty directories")
		case len(missing) > 0:
			return fmt.Sprintf("nodes %v, as a new cluster forms once all of --peers are up%s", missing, c.refusal()), nil
		case founder != b.nodeID:
			return fmt.Sprintf("node %d to begin the cluster", founder), nil
		}
		return "", c.found(t, self, others)
	})
}

func (c *cluster) introduce(change func(*identity)) {
	self := *c.identity.Load()
	before := self.Cluster
	change(&self)
	c.identity.Store(&self)
	if self.Cluster != before {
		c.network.Introduce(c.hello(false))
	}
}

func (c *cluster) found(t *sched.Task, self meta.Node, others []int32) error {
	b := c.broker
	// A cluster's partitions do not look in the journal for what one node left there.
	if err := b.journal.Drain(t); err != nil {
		return err
	}
	err := b.writeOwnMetadata(t, func(draft *meta.Draft) {
		draft.StartNode(b.newClusterID())
		draft.FoundCluster(self, others)
	})
	if err == nil {
		_, err = b.metadataLog.awaitEnacted(t, b.metadataLog.log.Bounds().End, sched.Forever)
	}
	if err != nil {
		return err
	}
	return c.becomeFounder(t)
}

// becomeFounder puts the logs of a node that has run alone under Raft.
func (c *cluster) becomeFounder(t *sched.Task) error {
	b, image := c.broker, c.broker.Image()
	self := image.Node(b.nodeID)
	if self == nil || self.Disk != c.identity.Load().Disk {
		return fmt.Errorf("%s holds a cluster's data, but its %s has been lost; empty the directory, and the node will copy everything from the others",
			b.options.Disk.Display("."), datadir.NodeFile)
	}
	// Raft's logs begin where the segments end.
	if err := b.journal.Drain(t); err != nil {
		return err
	}
	return c.becomeMember(t, image.ClusterID(), self.Since)
}

func (c *cluster) becomeMember(t *sched.Task, clusterID string, serial int32) error {
	self := *c.identity.Load()
	self.Cluster, self.Serial = clusterID, serial
	if err := self.store(t, c.broker.options.Disk); err != nil {
		return err
	}
	c.introduce(func(id *identity) { *id = self })
	return c.openReplicas(t)
}

// openReplicas starts the Raft groups of the logs that are open, before the metadata can change.
func (c *cluster) openReplicas(t *sched.Task) error {
	const founderSerial = 1
	b, self := c.broker, *c.identity.Load()
	current := b.catalog.Load()
	for topic := range current.image.Topics() {
		held, _ := current.topics.Get(topic.Name)
		held = held.resized(topic.Partitions, true)
		if err := b.replicate(t, current.image, topic, held); err != nil {
			return err
		}
		current.next.Set(topic.Name, held)
	}
	b.catalog.Store(&catalog{image: current.image, topics: current.next.Copy(), next: current.next})

	spec := replica.Spec{
		ID: replica.NewID(self.Node, self.Serial), Partition: b.metadataLog.log, Placement: metadataPlacement(current.image),
		MustResume: self.Started, OnTerm: func(bool) {},
	}
	if self.Serial == founderSerial {
		spec.Founders = []replica.ID{spec.ID}
	}
	group, err := c.replicas.Open(t, spec)
	if err != nil {
		return err
	}
	c.metadata.Store(group)
	// A node that founds a cluster alone can have had all its news before it counts as the controller.
	c.controllerNews.Notify()
	c.noteImage(nil, b.Image())
	if self.Started {
		return nil
	}
	if err := group.Sync(t); err != nil {
		return err
	}
	self.Started = true
	return self.store(t, b.options.Disk)
}

// register asks the controller, or else any node: each can change the metadata.
func (c *cluster) register(t *sched.Task, self meta.Node) (admitted admission, waitingFor string, err error) {
	const majority = "a majority of the nodes"
	b := c.broker
	candidates := slices.DeleteFunc(c.network.Nodes(), func(node int32) bool { return !c.network.Alive(node) })
	node := b.controllerID()
	if node < 0 && len(candidates) == 0 {
		return admitted, majority + c.refusal(), nil
	} else if node < 0 {
		node = candidates[b.host.Random()%uint64(len(candidates))]
	}
	admitted, err = registerNode.call(b, t, node, registration{Node: self, Serial: c.identity.Load().Serial})
	if err != nil && !errors.Is(err, kerr.BrokerIDNotRegistered) && t.Err() == nil {
		return admitted, majority, nil
	}
	return admitted, "", err
}

func (b *Broker) admitNode(t *sched.Task, _ int32, r registration) (admitted admission, err error) {
	if b.cluster.metadata.Load() == nil || b.controllerID() < 0 {
		return admitted, kerr.NotController
	}
	err = b.ChangeMetadata(t, func(draft *meta.Draft) error {
		if err := checkMember(draft.Image, identity{Node: r.Node.ID, Serial: r.Serial}); err != nil {
			return errcode.New(kerr.BrokerIDNotRegistered, "%w", err)
		}
		known := draft.Node(r.Node.ID)
		if known != nil && known.State == meta.Drained {
			return kerr.NotController // its record is about to go
		}
		admitted.Serial = draft.Register(r.Node).Since
		if known == nil {
			b.widenInternalTopics(draft)
		}
		return nil
	})
	_, admitted.End = b.metadataLog.draft()
	return admitted, err
}
