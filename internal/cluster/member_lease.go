package cluster

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// leaseTimeouts is the length of a lease in failure timeouts. It is renewed once in each, so it outlasts
// the election of another controller.
const leaseTimeouts = 4

var errNotCurrent = errcode.New(kerr.BrokerNotAvailable, "the node is out of touch with a majority of its cluster, so its settings and ACLs may be out of date")

// leases make a change that has been answered hold on every node, even on one that is frozen or cut off.
//
// A node asks the controller where the last such change ends, and enacts that much. It is then current until a lease's
// length after it asked. The controller answers a change only when each node has enacted it, or the last lease
// that it granted to that node has run out. So a node that is current has every change that has been answered.
// Only lengths of time are compared, so the nodes' clocks need not agree.
type leases struct {
	// ownEnd is when this node's runs out. It is nil before the first.
	ownEnd atomic.Pointer[time.Time]
	ownLag lag // belongs to the task that renews

	mu sched.Mutex // guards the rest, which is the controller's
	// termBegan stands for the grants of earlier controllers, which all came before it.
	termBegan time.Time
	grantedAt map[int32]time.Time
	// requiredEnd is past every committed change that must hold everywhere.
	requiredEnd int64
}

// leaseTerms is the controller's answer to a node that asks for a lease.
type leaseTerms struct {
	// Required is how far the node must enact the metadata for the lease to hold.
	Required int64 `json:"Required"`
	// Enacted is how far the controller has. A node that stays behind that is of no use to clients.
	Enacted int64 `json:"Enacted"`
}

// lag is what a node has yet to enact, of what the controller had at some time.
type lag struct {
	end   int64
	since time.Time
}

// noteTerm is told where the log ends, as any change of an earlier term may be one that must hold everywhere.
func (l *leases) noteTerm(now time.Time, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.termBegan = now
	l.requiredEnd = end
}

func (l *leases) require(end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requiredEnd = max(l.requiredEnd, end)
}

func (l *leases) noteGrant(node int32, now time.Time) (requiredEnd int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grantedAt[node] = now
	return l.requiredEnd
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
	return m.network.Alive(node) && !m.network.Condition(node).Has(peer.NotServing) && !m.isDrained(node)
}

// isDrained is true of a node that is being removed and has no replica left. It may still lead the metadata.
func (m *member) isDrained(node int32) bool {
	known := m.node.Catalog.Image().Node(node)
	return known != nil && known.State == meta.Drained
}

// keepLease also decides whether the node serves: it does not while it stays a whole lease behind the controller.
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
	metadata := m.node.metadata
	leaseEnd := t.Now().Add(m.leaseLength())
	terms, err := m.askForLease(t, leaseEnd)
	if err != nil {
		return false
	}
	m.noteLag(t.Now(), terms.Enacted)
	isRenewed = metadata.awaitEnacted(t, terms.Required, leaseEnd) == nil && t.Now().Before(leaseEnd)
	if isRenewed {
		m.leases.ownEnd.Store(&leaseEnd)
		metadata.notify()
	}
	isLagging := m.noteLag(t.Now(), terms.Enacted) >= m.leaseLength()
	switch wasServing := m.IsServing(m.node.id); {
	case wasServing && isLagging:
		m.node.env.Logger.Warn("this node cannot keep up with the metadata, and turns clients away until it can")
		m.network.Report(peer.NotServing, true)
	case !wasServing && isRenewed && !isLagging:
		m.network.Report(peer.NotServing, false)
	}
	return isRenewed
}

// noteLag returns for how long this node has lacked something that the controller had enacted.
func (m *member) noteLag(now time.Time, controllersEnd int64) time.Duration {
	own := &m.leases.ownLag
	if m.node.metadata.enactedEnd() >= own.end {
		*own = lag{end: controllersEnd, since: now}
	}
	return now.Sub(own.since)
}

// askForLease gives up on a controller that has been replaced, which may never answer.
func (m *member) askForLease(t *sched.Task, deadline time.Time) (terms leaseTerms, err error) {
	const looksPerTimeout = 10
	controller := m.ControllerID()
	if controller < 0 {
		return terms, errNoController
	}
	var answered sched.Signal
	asking := t.Scope().Child()
	asking.Go("ask for a lease", func(t *sched.Task) {
		defer answered.Notify()
		if m.node.Catalog.Image().FeatureLevel() >= levelLeases {
			terms, err = m.askLease.On(t, controller, None{})
			return
		}
		terms.Required, err = m.askMetadataEnd.On(t, controller, None{})
		terms.Enacted = terms.Required
	})
	for m.ControllerID() == controller && t.Now().Before(deadline) {
		if !errors.Is(t.Wait(&answered, t.Now().Add(m.timeout/looksPerTimeout)), sched.ErrDeadline) {
			break
		}
	}
	asking.Stop(t)
	return terms, err
}

// serveLease is the controller's.
func (m *member) serveLease(t *sched.Task, from int32, _ None) (leaseTerms, error) {
	log, err := m.controlledLog()
	if err != nil {
		return leaseTerms{}, err
	}
	if err := log.AwaitReadIndex(t, log.ReadIndex()); err != nil {
		return leaseTerms{}, err
	}
	required := m.leases.noteGrant(from, t.Now())
	return leaseTerms{Required: required, Enacted: m.node.metadata.enactedEnd()}, nil
}

// serveMetadataEnd is the controller's. Below levelLeases its answer serves as a lease.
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
	m.leases.require(end) // before the grants are looked at, so that each either is waited for or has the change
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
