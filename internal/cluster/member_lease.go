package cluster

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
)

// leaseTimeouts is the length of a lease in failure timeouts. It is renewed once in each, so it outlasts
// the election of another controller.
const leaseTimeouts = 4

var errNotCurrent = errcode.New(kerr.BrokerNotAvailable, "the node is out of touch with a majority of its cluster, so its settings and ACLs may be out of date")

// leases make a change that has been answered hold on every node, even on one that is frozen or cut off.
//
// A node asks the controller where the metadata ends, and enacts that much. It is then current until a lease's
// length after it asked. The controller answers a change only when each node has enacted it, or the last lease
// that it granted to that node has run out. So a node that is current has every change that has been answered.
// Only lengths of time are compared, so the nodes' clocks need not agree.
type leases struct {
	// ownEnd is when this node's runs out. It is nil before the first.
	ownEnd atomic.Pointer[time.Time]

	mu sched.Mutex // guards the rest, which is the controller's
	// termBegan stands for the grants of earlier controllers, which all came before it.
	termBegan time.Time
	grantedAt map[int32]time.Time
}

func (l *leases) noteTerm(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.termBegan = now
}

func (l *leases) noteGrant(node int32, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grantedAt[node] = now
}

func (l *leases) lastGrant(node int32) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := l.grantedAt[node]; at.After(l.termBegan) {
		return at
	}
	return l.termBegan
}

func (m *member) leaseLength() time.Duration { return leaseTimeouts * m.timeout }

func (m *member) IsCurrent() bool {
	end := m.leases.ownEnd.Load()
	return end != nil && m.node.env.Scope.Host().Now().Before(*end)
}

func (m *member) AwaitCurrent(t *sched.Task) error {
	if m.IsCurrent() {
		return nil
	}
	deadline := t.Now().Add(failoverPatience(m))
	// A node that has long been without a controller does not keep each client waiting for one.
	if end := m.leases.ownEnd.Load(); end != nil && m.ControllerID() < 0 {
		deadline = end.Add(m.timeout)
	}
	if m.node.metadata.await(t, deadline, m.IsCurrent) != nil {
		return errNotCurrent
	}
	return nil
}

func (m *member) IsServing(node int32) bool {
	return m.network.Alive(node) && !m.network.Condition(node).Has(peer.NotServing)
}

// keepLease also decides whether the node serves: it does not while it knows of changes that it cannot enact.
func (m *member) keepLease(t *sched.Task) {
	const triesPerTimeout = 20
	for pause := m.timeout; t.Sleep(pause) == nil; {
		pause = m.timeout
		if !m.renewLease(t) {
			pause = m.timeout / triesPerTimeout
		}
	}
}

func (m *member) renewLease(t *sched.Task) (isRenewed bool) {
	metadata, logger := m.node.metadata, m.node.env.Logger
	leaseEnd := t.Now().Add(m.leaseLength())
	controller := m.ControllerID()
	if controller < 0 {
		return false
	}
	end, err := m.askMetadataEnd.On(t, controller, None{})
	if err != nil {
		return false
	}
	if metadata.awaitEnacted(t, end, t.Now().Add(m.leaseLength())) != nil && t.Err() == nil {
		logger.Warn("this node cannot keep up with the metadata, and turns clients away until it can")
		m.network.Report(peer.NotServing, true)
		if metadata.awaitEnacted(t, end, sched.Forever) == nil {
			logger.Info("this node has caught up with the metadata")
		}
	}
	if t.Err() != nil || !t.Now().Before(leaseEnd) {
		return false
	}
	m.leases.ownEnd.Store(&leaseEnd)
	m.network.Report(peer.NotServing, false)
	metadata.notify()
	return true
}

// serveMetadataEnd is the controller's. Whatever a node asks for, the answer may serve as its lease.
func (m *member) serveMetadataEnd(t *sched.Task, from int32, _ None) (int64, error) {
	log, err := m.controlledLog()
	if err != nil {
		return 0, err
	}
	m.leases.noteGrant(from, t.Now())
	// A follower may have applied what its leader has yet to, so the high watermark will not do.
	end := log.Bounds().End
	if _, err := WhileLeading(log, None{})(t); err != nil {
		return 0, err
	}
	return end, log.AwaitCommit(t, partition.Receipt{LastOffset: end - 1, LeaderEpoch: log.LeaderEpoch()}, t.Now().Add(coord.CommitTimeout))
}

// awaitEverywhere is for the controller, once a change is committed.
func (m *member) awaitEverywhere(t *sched.Task, end int64) error {
	image := m.node.Catalog.Image()
	if image.FeatureLevel() < levelLeases {
		return nil
	}
	nodes := m.Members(image)
	sched.FanOut(t, "enact", len(nodes), len(nodes), func(t *sched.Task, i int) {
		leaseEnd := m.leases.lastGrant(nodes[i]).Add(m.leaseLength())
		for t.Now().Before(leaseEnd) && t.Err() == nil {
			_, err := m.awaitEnactedOn.On(t, nodes[i], end)
			if err == nil {
				return
			}
			_ = t.Sleep(m.timeout / 10) // the loop sees a cancellation
		}
	})
	return t.Err()
}

func (m *member) serveAwaitEnacted(t *sched.Task, _ int32, end int64) (None, error) {
	return None{}, m.node.metadata.awaitEnacted(t, end, t.Now().Add(m.timeout))
}
