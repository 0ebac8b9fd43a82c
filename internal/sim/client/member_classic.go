package client

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

type classicState int

const (
	unjoined classicState = iota
	joining               // JoinGroup is on its way
	syncing
	synced // the assignment waits for Poll to take it
	stable
	departed
)

// classicMember speaks JoinGroup, SyncGroup and Heartbeat. Only heartbeats go on
// while the application is away from Poll.
type classicMember struct {
	*Consumer
	state      classicState
	id         string
	generation int32
	// rejoinReason is set when the member has to join again.
	rejoinReason string
	// prepared is set from the revocation that precedes a join until the join completes.
	prepared bool
	// reported is the identity of the last completed join. A fenced member must
	// keep it, as one with no identity could commit for any partition.
	reported GroupMetadata

	joinedTopics  []string
	plannedSizes  map[string]int // what the leader based its plan on
	assignment    []Partition
	nextHeartbeat time.Time
}

func newClassicMember(c *Consumer) *classicMember {
	m := &classicMember{Consumer: c, generation: -1, rejoinReason: "it has subscribed", reported: Outsider(c.config.group)}
	c.background("heartbeat", m.keepBeating)
	return m
}

func (m *classicMember) current() GroupMetadata {
	return GroupMetadata{Group: m.config.group, Generation: m.generation, MemberID: m.id, InstanceID: m.config.instanceID}
}

func (m *classicMember) metadata() GroupMetadata { return m.reported }

func (m *classicMember) committer() (GroupMetadata, error) {
	switch {
	case m.state == joining || m.state == syncing:
		return GroupMetadata{}, kerr.RebalanceInProgress
	case m.generation < 0:
		return GroupMetadata{}, ErrCommitFailed
	}
	return m.current(), nil
}

func (m *classicMember) commitRefused(as GroupMetadata, err error) { m.learn(as, err) }

// learn draws the conclusions from an error, unless the member has moved on since
// it made the request.
func (m *classicMember) learn(as GroupMetadata, err error) {
	if as != m.current() || m.state == departed {
		return
	}
	switch {
	case errors.Is(err, kerr.FencedInstanceID):
		m.forget(false, "another member has its group.instance.id")
		m.failure = err
	case m.state == joining:
	case errors.Is(err, kerr.RebalanceInProgress) && m.state != syncing:
		m.requestRejoin("the group is rebalancing")
	case errors.Is(err, kerr.IllegalGeneration):
		m.forget(true, "the group has moved to a later generation")
	case errors.Is(err, kerr.UnknownMemberID):
		m.forget(false, "the group has dropped it")
	}
}

func (m *classicMember) requestRejoin(reason string) {
	if m.rejoinReason == "" {
		m.rejoinReason = reason
		m.progress++
	}
}

// forget drops the generation, so that the next Poll counts the partitions as lost.
func (m *classicMember) forget(keepID bool, reason string) {
	m.generation, m.prepared = -1, false
	if !keepID {
		m.id = ""
	}
	if m.state == synced || m.state == stable {
		m.state = unjoined
	}
	m.requestRejoin(reason)
}

func (m *classicMember) cooperative() bool {
	return !slices.ContainsFunc(m.config.strategies, func(s strategy) bool { return !s.cooperative })
}

func (m *classicMember) poll(t *sched.Task) (settled bool, err error) {
	if m.state == synced {
		m.completeJoin(t)
	}
	if m.state == stable && !slices.Equal(m.joinedTopics, m.subscription) {
		m.requestRejoin("its subscription has changed")
	} else if m.state == stable && m.planIsStale() {
		m.requestRejoin("a topic's partitions have changed")
	}
	if m.failure != nil || m.state == joining || m.state == syncing || m.rejoinReason == "" {
		return m.state == stable, nil
	}
	for !m.prepared {
		m.prepareJoin(t)
	}
	m.emit(Joining{Actor: m.env.Actor, Group: m.config.group, Reason: m.rejoinReason})
	m.state, m.joinedTopics = joining, m.subscription
	m.background("join", m.join)
	return false, nil
}

func (m *classicMember) prepareJoin(t *sched.Task) {
	m.commitBeforeRebalance(t)
	m.prepared, m.plannedSizes = true, nil
	switch {
	case m.generation < 0:
		m.rebalance(t, Lost, m.owned())
	case m.cooperative():
		m.rebalance(t, Revoked, slices.DeleteFunc(m.owned(), func(p Partition) bool { return slices.Contains(m.subscription, p.Topic) }))
	default:
		m.rebalance(t, Revoked, m.owned())
	}
}

func (m *classicMember) completeJoin(t *sched.Task) {
	m.state = stable
	m.prepared = false
	m.reported = m.current()
	if revoked := without(m.owned(), m.assignment); len(revoked) > 0 {
		// They are held back from their next owner until one more round, and the
		// commit that precedes it comes too late for them.
		m.rebalance(t, Revoked, revoked)
		m.requestRejoin("it has given up partitions")
	}
	m.restartAutoCommit()
	m.rebalance(t, Assigned, without(m.assignment, m.owned()))
}

func (m *classicMember) keepBeating(t *sched.Task) {
	due := func() time.Time {
		switch m.state {
		case departed:
			return m.now()
		case unjoined, joining:
			return sched.Forever
		default:
		}
		if m.generation < 0 {
			return sched.Forever
		}
		return earliest(m.nextHeartbeat, m.expiry())
	}
	for m.awaitDue(t, due) == nil && m.state != departed {
		if m.expired(m.now()) {
			m.sendLeave(t, true)
			continue
		}
		as := m.current()
		m.nextHeartbeat = m.now().Add(m.config.heartbeatInterval)
		request := &kmsg.HeartbeatRequest{Group: as.Group, Generation: as.Generation, MemberID: as.MemberID, InstanceID: optional(as.InstanceID)}
		_, err := askCoordinator(&m.base, t, groupKey(as.Group), request, func(r *kmsg.HeartbeatResponse) error { return kerr.ErrorForCode(r.ErrorCode) })
		m.learn(as, err)
		if retriable(err) {
			m.nextHeartbeat = m.now().Add(m.network.retryBackoff)
		}
	}
}

func (m *classicMember) leave(t *sched.Task) {
	change := Revoked
	if _, err := m.committer(); err != nil {
		change = Lost
	}
	m.rebalance(t, change, m.owned())
	m.state = departed
	m.sendLeave(t, false)
}

// sendLeave tries once. A static member says nothing, so that its partitions wait
// for it until its session ends.
func (m *classicMember) sendLeave(t *sched.Task, tooSlow bool) {
	id := m.id
	m.forget(false, "it had not polled within max.poll.interval.ms")
	if id == "" {
		return
	}
	m.emit(Left{Actor: m.env.Actor, Group: m.config.group, TooSlow: tooSlow})
	if m.config.instanceID == "" {
		reason := "the consumer is being closed"
		if tooSlow {
			reason = "consumer poll timeout has expired."
		}
		request := &kmsg.LeaveGroupRequest{Group: m.config.group, MemberID: id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id, Reason: &reason}}}
		_, _ = askCoordinator(&m.base, t, groupKey(m.config.group), request, func(r *kmsg.LeaveGroupResponse) error { return kerr.ErrorForCode(r.ErrorCode) })
	}
}
