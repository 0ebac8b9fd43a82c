package client

import (
	"encoding/base64"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	joinEpoch        = 0
	leaveEpoch       = -1
	staticLeaveEpoch = -2
)

// topicPartitions is a part of an assignment that the coordinator made.
type topicPartitions struct {
	id      [16]byte
	indexes []int32
}

// beatReply is what the two kinds of heartbeat response have in common.
type beatReply struct {
	epoch    int32
	interval time.Duration
	// assignment is nil if it has not changed.
	assignment []topicPartitions
}

// epochMember is the membership that KIP-848 and share groups have in common: one
// heartbeat joins, stays, learns the assignment and leaves.
type epochMember struct {
	client *base
	timer  *pollTimer
	group  string
	// exchange sends one heartbeat. A full one repeats what has not changed.
	exchange func(t *sched.Task, epoch int32, full bool) (beatReply, error)
	// changed is told when the target has, or the membership has ended.
	changed func()
	static  bool

	id                     string
	epoch                  int32
	active, beating, ended bool
	full                   bool
	nextBeat               time.Time
	target                 []topicPartitions
	failure                error
}

func (m *epochMember) start() {
	id := sched.NewID(m.client.scope.Host())
	m.id = base64.RawURLEncoding.EncodeToString(id[:])
	m.client.background("heartbeat", m.keepBeating)
}

// join is for a member that is not active.
func (m *epochMember) join(reason string) {
	m.active = true
	m.epoch = joinEpoch
	m.full = true
	m.nextBeat = m.client.now()
	m.client.emit(Joining{Actor: m.client.env.Actor, Group: m.group, Reason: reason})
}

func (m *epochMember) beatNow() { m.nextBeat = m.client.now() }

func (m *epochMember) keepBeating(t *sched.Task) {
	c := m.client
	due := func() time.Time {
		if m.ended {
			return c.now()
		} else if !m.active {
			return sched.Forever
		}
		return earliest(m.nextBeat, m.timer.expiry())
	}
	for c.awaitDue(t, due) == nil && !m.ended {
		m.beating = true
		if m.timer.expired(c.now()) {
			m.sendLeave(t, true)
		} else {
			m.beat(t)
		}
		m.beating = false
		c.progress++
	}
}

func (m *epochMember) beat(t *sched.Task) {
	sentAt, full := m.client.now(), m.full
	m.nextBeat, m.full = sched.Forever, false
	reply, err := m.exchange(t, m.epoch, full)
	switch {
	case err == nil:
		m.epoch, m.nextBeat = reply.epoch, earliest(m.nextBeat, sentAt.Add(max(reply.interval, time.Millisecond)))
		if reply.assignment != nil {
			m.target = reply.assignment
			m.changed()
		}
	case retriable(err):
		m.full, m.nextBeat = true, m.client.now().Add(m.client.network.retryBackoff)
	default:
		if !isAny(err, kerr.FencedMemberEpoch, kerr.UnknownMemberID) && !errors.Is(err, sched.ErrCanceled) {
			m.failure = err
		}
		m.drop()
	}
}

func (m *epochMember) drop() {
	m.active, m.target = false, nil
	m.changed()
}

func (m *epochMember) sendLeave(t *sched.Task, tooSlow bool) {
	epoch := int32(leaveEpoch)
	if m.static {
		epoch = staticLeaveEpoch
	}
	m.client.emit(Left{Actor: m.client.env.Actor, Group: m.group, TooSlow: tooSlow})
	m.drop()
	_, _ = m.exchange(t, epoch, false) // if it is lost, the session ends in its own time
}

// end leaves for good, after any heartbeat that is on its way.
func (m *epochMember) end(t *sched.Task) {
	m.ended = true
	if m.client.await(t, sched.Forever, func() bool { return !m.beating }) == nil && m.active {
		m.sendLeave(t, false)
	}
}

// resolvedTarget is the part of the target whose topics the client can name.
func (m *epochMember) resolvedTarget() (partitions []Partition) {
	for _, topic := range m.target {
		if name := m.client.topicName("", topic.id); name != "" {
			partitions = appendPartitions(partitions, name, topic.indexes)
		} else {
			m.client.stale = true
		}
	}
	slices.SortFunc(partitions, comparePartitions)
	return partitions
}
