package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

type shareConfig struct {
	readingConfig
	explicit, recordLimit bool
}

func readShareConfig(r *reader) shareConfig {
	c := shareConfig{
		readingConfig: readReadingConfig(r),
		explicit:      r.text("share.acknowledgement.mode", "implicit", "implicit", "explicit") == "explicit",
		recordLimit:   r.text("share.acquire.mode", "batch_optimized", "batch_optimized", "record_limit") == "record_limit",
	}
	if c.group == "" {
		r.refuse("group.id", "is required of a share consumer")
	}
	return c
}

// AckType is what a share consumer says of a record.
type AckType int8

// The acknowledgements, by their number on the wire. The client itself answers
// Gap for an offset that has no record.
const (
	Gap AckType = iota
	Accept
	Release
	Reject
	Renew

	undecided AckType = -1
)

func (a AckType) String() string {
	if a < Gap || a > Renew {
		return fmt.Sprintf("acknowledgement %d", int8(a))
	}
	return [...]string{"gap", "accept", "release", "reject", "renew"}[a]
}

// Ack is the acknowledgement of one offset.
type Ack struct {
	Offset int64
	Type   AckType
}

// lease is an acquired offset, from its arrival until it is acknowledged.
type lease struct {
	Record
	session *shareSession
	ack     AckType
	// endsBatch marks the last acquired record of a producer's batch.
	endsBatch bool
}

// ShareConsumer takes records from a share group's queue.
type ShareConsumer struct {
	base
	pollTimer
	config shareConfig

	member       epochMember
	subscription []string
	sentTopics   []string
	assigned     []Partition

	sessions       []*shareSession
	sessionsOpened int
	// hungry is set from a Poll that found nothing until records arrive, even if
	// that Poll has returned by then.
	hungry   bool
	buffered []*lease // acquired, and not yet returned
	current  []*lease // returned by the last Poll
	renewing int      // renewals without an answer
	renewed  []*lease // to be returned again
	// ackFailure is the first that the application has not been told of.
	ackFailure error
	failure    error
}

// NewShareConsumer returns a share consumer that lives in scope.
func NewShareConsumer(scope *sched.Scope, env Env, properties Properties) (*ShareConsumer, error) {
	config, err := parse(properties, readShareConfig)
	if err != nil {
		return nil, err
	}
	c := &ShareConsumer{config: config, pollTimer: pollTimer{interval: config.maxPollInterval}}
	c.start(scope, env, config.network)
	c.member = epochMember{client: &c.base, timer: &c.pollTimer, group: config.group, exchange: c.heartbeat, changed: func() {}}
	c.member.start()
	c.background("sessions", c.keepSessionsBusy)
	return c, nil
}

// Subscribe replaces the subscription. The group hears of it in the next Poll.
func (c *ShareConsumer) Subscribe(topics ...string) {
	defer c.enter()()
	c.subscription = slices.Compact(slices.Sorted(slices.Values(topics)))
	c.watch(topics...)
}

// Poll sends the acknowledgements for the last Poll's records, and returns the next
// ones: those that were renewed, if any. In implicit mode it accepts them all; in
// explicit mode it fails if one has not been acknowledged.
func (c *ShareConsumer) Poll(t *sched.Task, timeout time.Duration) (records []Record, err error) {
	defer c.enter()()
	if len(c.subscription) == 0 {
		return nil, fmt.Errorf("%w: the share consumer has no subscription", ErrIllegalState)
	} else if c.config.explicit && slices.ContainsFunc(c.current, func(l *lease) bool { return l.ack == undecided }) {
		return nil, fmt.Errorf("%w: in explicit mode every record must be acknowledged before the next poll", ErrIllegalState)
	}
	defer c.beginPoll(c.now)()
	c.queueAcks(!c.config.explicit)
	deadline := c.now().Add(timeout)
	for {
		seen := c.progress
		if err := c.maintainMembership(); err != nil {
			return nil, err
		}
		c.collect()
		if len(c.current) > 0 {
			break
		} else if err, c.failure = c.failure, nil; err != nil {
			return nil, err
		}
		c.hungry = c.renewing == 0
		if err := c.await(t, deadline, func() bool { return c.progress != seen }); errors.Is(err, ErrTimeout) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	for _, l := range c.current {
		records = append(records, l.Record)
	}
	c.emit(Polled{Actor: c.env.Actor, Group: c.config.group, Records: records})
	return records, nil
}

func (c *ShareConsumer) maintainMembership() error {
	switch m := &c.member; {
	case m.failure != nil:
		return m.failure
	case !m.active && !m.beating && c.sentTopics == nil:
		m.join("it has subscribed")
	case !m.active && !m.beating:
		m.join("it is no longer a member")
	case m.active && m.epoch != joinEpoch && !slices.Equal(c.sentTopics, c.subscription):
		m.beatNow()
	}
	return nil
}

// collect fills current. Unless the limit is a hard one, it never stops inside a
// producer's batch.
func (c *ShareConsumer) collect() {
	c.current, c.renewed = c.renewed, nil
	if len(c.current) > 0 || c.renewing > 0 {
		return
	}
	for len(c.buffered) > 0 {
		l := c.buffered[0]
		c.buffered, c.current = c.buffered[1:], append(c.current, l)
		if len(c.current) >= c.config.maxPollRecords && (l.endsBatch || c.config.recordLimit) {
			return
		}
	}
}

// Acknowledge decides a record of the last Poll, in explicit mode. Nothing is sent
// before the next Poll, commit or Close.
func (c *ShareConsumer) Acknowledge(r Record, ack AckType) error {
	defer c.enter()()
	at := slices.IndexFunc(c.current, func(l *lease) bool { return l.Partition == r.Partition && l.Offset == r.Offset })
	switch {
	case !c.config.explicit:
		return fmt.Errorf("%w: acknowledging one record needs share.acknowledgement.mode=explicit", ErrIllegalState)
	case at < 0 || ack < Accept || ack > Renew:
		return fmt.Errorf("%w: offset %d cannot be given %v", ErrIllegalState, r.Offset, ack)
	}
	c.current[at].ack = ack
	return nil
}

func (c *ShareConsumer) queueAcks(acceptTheRest bool) {
	c.current = slices.DeleteFunc(c.current, func(l *lease) bool {
		if l.ack == undecided && acceptTheRest {
			l.ack = Accept
		} else if l.ack == Renew {
			c.renewing++
		}
		if l.ack != undecided {
			l.session.unsent = append(l.session.unsent, l)
		}
		return l.ack != undecided
	})
}

// CommitAsync sends the acknowledgements now. The outcome is Acknowledged events.
func (c *ShareConsumer) CommitAsync() {
	defer c.enter()()
	c.queueAcks(!c.config.explicit)
}

// CommitSync sends the acknowledgements and returns the first failure among them.
func (c *ShareConsumer) CommitSync(t *sched.Task) error {
	defer c.enter()()
	c.ackFailure = nil
	c.queueAcks(!c.config.explicit)
	err := c.await(t, c.now().Add(c.config.apiTimeout), func() bool {
		return !slices.ContainsFunc(c.sessions, func(s *shareSession) bool { return len(s.unsent)+len(s.sent) > 0 })
	})
	return cmp.Or(err, c.ackFailure)
}

// Close sends the explicit acknowledgements, releases all other records, and
// leaves the group. It accepts nothing implicitly.
func (c *ShareConsumer) Close(t *sched.Task) error {
	defer c.scope.Cancel()
	defer c.enter()()
	c.ackFailure, c.hungry = nil, false
	c.queueAcks(false)
	for _, s := range c.sessions {
		s.closing = true
	}
	err := c.await(t, c.now().Add(c.config.apiTimeout), func() bool {
		return !slices.ContainsFunc(c.sessions, func(s *shareSession) bool { return s.busy || s.closing })
	})
	c.member.end(t)
	return cmp.Or(err, c.ackFailure)
}

func (c *ShareConsumer) heartbeat(t *sched.Task, epoch int32, full bool) (beatReply, error) {
	request := &kmsg.ShareGroupHeartbeatRequest{GroupID: c.config.group, MemberID: c.member.id, MemberEpoch: epoch}
	if full || epoch > 0 && !slices.Equal(c.sentTopics, c.subscription) {
		request.SubscribedTopicNames, c.sentTopics = c.subscription, c.subscription
	}
	response, err := askCoordinator(&c.base, t, groupKey(c.config.group), request,
		func(r *kmsg.ShareGroupHeartbeatResponse) error { return refusal(r.ErrorCode, r.ErrorMessage) })
	if err != nil {
		return beatReply{}, err
	}
	reply := beatReply{epoch: response.MemberEpoch, interval: time.Duration(response.HeartbeatIntervalMillis) * time.Millisecond}
	if response.Assignment != nil {
		reply.assignment = []topicPartitions{}
		for _, topic := range response.Assignment.TopicPartitions {
			reply.assignment = append(reply.assignment, topicPartitions{topic.TopicID, topic.Partitions})
		}
	}
	return reply, nil
}

// adoptTarget needs no Poll, as a share group has nothing to hand over.
func (c *ShareConsumer) adoptTarget() {
	before, target := c.assigned, c.member.resolvedTarget()
	report := func(change Change, partitions []Partition) {
		if len(partitions) > 0 {
			c.emit(Rebalanced{Actor: c.env.Actor, Group: c.config.group, MemberID: c.member.id, Change: change, Partitions: partitions, Owned: c.assigned})
		}
	}
	c.assigned = without(before, without(before, target))
	report(Revoked, without(before, target))
	c.assigned = target
	report(Assigned, without(target, before))
}
