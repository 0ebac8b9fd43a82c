package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

var (
	// ErrNoOffset is a partition without a commit, under auto.offset.reset=none.
	ErrNoOffset = errors.New("no offset is committed, and auto.offset.reset is none")
	// ErrCommitFailed is a commit by a consumer that its group has moved on without.
	ErrCommitFailed = errors.New("the consumer is no longer a current member of its group")
)

// Listener is told of rebalances inside Poll, Unsubscribe and Close, on their
// task. It may call the consumer: to commit what is Revoked, say.
type Listener func(t *sched.Task, change Change, partitions []Partition)

// membership is one of the two group protocols.
type membership interface {
	// poll does the protocol's part of a turn of Poll. It reports whether
	// the member is settled enough to commit and to look up positions.
	poll(t *sched.Task) (settled bool, err error)
	metadata() GroupMetadata
	// committer is the identity for a commit, or why none can be sent.
	committer() (GroupMetadata, error)
	// commitRefused draws the conclusions from a failed commit.
	commitRefused(as GroupMetadata, err error)
	leave(t *sched.Task)
}

// Consumer reads partitions, as a member of a group or on its own.
type Consumer struct {
	base
	pollTimer
	config consumerConfig

	member       membership // nil unless it has subscribed
	subscription []string
	listener     Listener

	assigned       []*cursor // in order of partition
	buffered       []*cursor // in order of arrival
	fetching       map[string]bool
	findingCommits bool
	failure        error // from the background, for the next Poll

	nextAutoCommit              time.Time
	commitsStarted, commitsDone int
}

// NewConsumer returns a consumer that lives in scope.
func NewConsumer(scope *sched.Scope, env Env, properties Properties) (*Consumer, error) {
	config, err := parse(properties, readConsumerConfig)
	if err != nil {
		return nil, err
	}
	c := &Consumer{config: config, fetching: map[string]bool{}, pollTimer: pollTimer{interval: config.maxPollInterval}}
	c.nextAutoCommit = scope.Host().Now().Add(config.autoCommitInterval)
	c.start(scope, env, config.network)
	return c, nil
}

// Subscribe replaces the subscription. The group hears of it in the next Poll.
// The listener may be nil.
func (c *Consumer) Subscribe(listener Listener, topics ...string) error {
	defer c.enter()()
	switch {
	case c.config.group == "" || len(topics) == 0:
		return fmt.Errorf("%w: a subscription needs a group.id and a topic", ErrIllegalState)
	case c.member == nil && len(c.assigned) > 0:
		return fmt.Errorf("%w: the consumer has assigned itself partitions", ErrIllegalState)
	case c.member == nil && c.config.classic:
		c.member = newClassicMember(c)
	case c.member == nil:
		c.member = newConsumerMember(c)
	}
	c.subscription, c.listener = slices.Compact(slices.Sorted(slices.Values(topics))), listener
	c.watch(topics...)
	return nil
}

// Assign reads exactly these partitions, without joining a group.
func (c *Consumer) Assign(partitions ...Partition) error {
	defer c.enter()()
	if c.member != nil {
		return fmt.Errorf("%w: the consumer has subscribed", ErrIllegalState)
	}
	c.autoCommitIfDue()
	c.own(partitions)
	return nil
}

// Assignment is what the consumer owns, in order.
func (c *Consumer) Assignment() []Partition {
	defer c.enter()()
	return c.owned()
}

// GroupMetadata is for SendOffsetsToTransaction.
func (c *Consumer) GroupMetadata() GroupMetadata {
	defer c.enter()()
	if c.member == nil {
		return Outsider(c.config.group)
	}
	return c.member.metadata()
}

// Poll takes part in rebalances, commits if auto commit is due, and only then
// returns up to max.poll.records records. It waits for up to timeout, or longer if
// a rebalance needs a commit first.
func (c *Consumer) Poll(t *sched.Task, timeout time.Duration) ([]Record, error) {
	defer c.enter()()
	if c.member == nil && len(c.assigned) == 0 {
		return nil, fmt.Errorf("%w: the consumer has neither a subscription nor an assignment", ErrIllegalState)
	}
	defer c.beginPoll(c.now)()
	deadline := c.now().Add(timeout)
	for {
		records, moved, err := c.pollOnce(t, deadline)
		if err != nil {
			return nil, err
		} else if moved || !c.now().Before(deadline) {
			c.emit(Polled{Actor: c.env.Actor, Group: c.config.group, Records: records})
			return records, nil
		}
	}
}

func (c *Consumer) pollOnce(t *sched.Task, deadline time.Time) (records []Record, moved bool, err error) {
	seen, settled := c.progress, true
	if c.member != nil {
		settled, err = c.member.poll(t)
		if err != nil {
			return nil, false, err
		}
	}
	if settled {
		c.autoCommitIfDue()
		c.findPositions()
		if c.config.autoCommit {
			deadline = earliest(deadline, c.nextAutoCommit)
		}
	}
	records, moved = c.collect()
	if !moved && c.failure == nil {
		c.sendFetches()
		if err := c.await(t, deadline, func() bool { return c.progress != seen }); errors.Is(err, sched.ErrCanceled) {
			return nil, false, err
		}
		records, moved = c.collect()
	}
	if moved {
		c.sendFetches() // so that the next Poll need not wait
	} else {
		err, c.failure = c.failure, nil
	}
	return records, moved, cmp.Or(err, t.Err())
}

// Unsubscribe leaves the group without committing.
func (c *Consumer) Unsubscribe(t *sched.Task) {
	defer c.enter()()
	c.unsubscribe(t)
}

func (c *Consumer) unsubscribe(t *sched.Task) {
	if c.member != nil {
		c.member.leave(t)
	}
	c.member, c.subscription = nil, nil
	c.own(nil)
}

// Close commits if auto commit is on, and leaves the group unless it is a static
// member. It returns the commit's error.
func (c *Consumer) Close(t *sched.Task) (err error) {
	defer c.scope.Cancel()
	defer c.enter()()
	const closeTimeout = 30 * time.Second
	deadline := c.now().Add(closeTimeout)
	if c.config.autoCommit {
		err = c.commit(t, c.positions(), ByClose, deadline)
	}
	err = cmp.Or(err, c.await(t, deadline, func() bool { return c.commitsDone == c.commitsStarted }))
	c.unsubscribe(t)
	return err
}

func (c *Consumer) owned() []Partition {
	partitions := make([]Partition, len(c.assigned))
	for i, cur := range c.assigned {
		partitions[i] = cur.Partition
	}
	return partitions
}

// own replaces the assignment. Partitions that stay keep their position and buffer.
func (c *Consumer) own(partitions []Partition) {
	var assigned []*cursor
	for _, p := range slices.Compact(slices.SortedFunc(slices.Values(partitions), comparePartitions)) {
		assigned = append(assigned, cmp.Or(c.cursor(p), &cursor{Partition: p, position: noPosition}))
		c.watch(p.Topic)
	}
	c.assigned = assigned
	c.buffered = slices.DeleteFunc(c.buffered, func(cur *cursor) bool { return !slices.Contains(assigned, cur) })
}

// rebalance applies one change. The listener sees a partition before it is
// Revoked or Lost, and after it is Assigned, which it hears even of none.
func (c *Consumer) rebalance(t *sched.Task, change Change, partitions []Partition) {
	if change == Assigned {
		c.own(append(c.owned(), partitions...))
	} else if len(partitions) == 0 {
		return
	}
	notify := func() {
		if listener := c.listener; listener != nil {
			c.unlocked(func() { listener(t, change, partitions) })
		}
	}
	if change != Assigned {
		notify()
		c.own(without(c.owned(), partitions))
	}
	c.emit(Rebalanced{
		Actor: c.env.Actor, Group: c.config.group, MemberID: c.member.metadata().MemberID,
		Change: change, Partitions: partitions, Owned: c.owned(),
	})
	if change == Assigned {
		notify()
	}
}

// pollTimer tells a member's heartbeats when the application has been away too long.
type pollTimer struct {
	interval time.Duration
	polling  bool
	returned time.Time
}

func (p *pollTimer) beginPoll(now func() time.Time) (end func()) {
	p.polling = true
	return func() { p.polling, p.returned = false, now() }
}

func (p *pollTimer) expiry() time.Time {
	if p.polling || p.returned.IsZero() {
		return sched.Forever
	}
	return p.returned.Add(p.interval)
}

func (p *pollTimer) expired(now time.Time) bool {
	return !p.expiry().IsZero() && !now.Before(p.expiry())
}
