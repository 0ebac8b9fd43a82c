package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

// Positions returns, for each owned partition that has one, the next offset that
// Poll would return. That is what auto commit stores.
func (c *Consumer) Positions() []Offset {
	defer c.enter()()
	return c.positions()
}

func (c *Consumer) positions() (offsets []Offset) {
	for _, cur := range c.assigned {
		if cur.position != noPosition {
			offsets = append(offsets, Offset{cur.Partition, cur.position})
		}
	}
	return offsets
}

// CommitSync stores offsets, or all Positions if there are none, retrying for up
// to default.api.timeout.ms.
func (c *Consumer) CommitSync(t *sched.Task, offsets ...Offset) error {
	defer c.enter()()
	if len(offsets) == 0 {
		offsets = c.positions()
	}
	return c.commit(t, offsets, ByApplication, c.now().Add(c.config.apiTimeout))
}

// CommitAsync is CommitSync in the background, without retries. The outcome is a
// Committed event.
func (c *Consumer) CommitAsync(offsets ...Offset) {
	defer c.enter()()
	if len(offsets) == 0 {
		offsets = c.positions()
	}
	c.commitLater(offsets, ByApplication)
}

// Commits asks the coordinator for the group's offsets of the owned partitions,
// and waits for any transaction that holds one. No commit is -1.
func (c *Consumer) Commits(t *sched.Task) (offsets []Offset, err error) {
	defer c.enter()()
	if len(c.assigned) == 0 {
		return nil, nil
	}
	err = c.retry(t, c.now().Add(c.config.apiTimeout), func() (err error) {
		offsets, err = c.fetchCommits(t, c.owned())
		return err
	})
	return offsets, err
}

func (c *Consumer) fetchCommits(t *sched.Task, partitions []Partition) ([]Offset, error) {
	as := Outsider(c.config.group)
	if c.member != nil && !c.config.classic {
		if current, err := c.member.committer(); err == nil {
			as = current
		}
	}
	offsets, err := c.fetchOffsets(t, as, true, partitions)
	if isAny(err, kerr.StaleMemberEpoch, kerr.UnknownMemberID) {
		err = fmt.Errorf("%w: %w", kerr.RequestTimedOut, err) // a heartbeat will set it right
	}
	return offsets, err
}

func (c *Consumer) autoCommitIfDue() {
	if c.config.autoCommit && !c.now().Before(c.nextAutoCommit) {
		c.restartAutoCommit()
		c.commitLater(c.positions(), ByInterval)
	}
}

func (c *Consumer) restartAutoCommit() { c.nextAutoCommit = c.now().Add(c.config.autoCommitInterval) }

// commitBeforeRebalance gives the next owners the present positions. A failure
// does not stop the rebalance.
func (c *Consumer) commitBeforeRebalance(t *sched.Task) {
	if c.config.autoCommit {
		_ = c.commit(t, c.positions(), ByRebalance, c.now().Add(c.config.maxPollInterval))
	}
}

func (c *Consumer) commit(t *sched.Task, offsets []Offset, cause CommitCause, deadline time.Time) error {
	if len(offsets) == 0 {
		return nil
	}
	return c.reserveCommit(offsets, cause)(t, deadline)
}

func (c *Consumer) commitLater(offsets []Offset, cause CommitCause) {
	if len(offsets) == 0 {
		return
	}
	run := c.reserveCommit(offsets, cause)
	c.background("commit", func(t *sched.Task) {
		if err := run(t, c.now()); cause == ByInterval && retriable(err) {
			c.nextAutoCommit = c.now()
		}
	})
}

// reserveCommit takes a place in line, so that commits reach the coordinator in
// the order in which they were asked for.
func (c *Consumer) reserveCommit(offsets []Offset, cause CommitCause) (run func(t *sched.Task, deadline time.Time) error) {
	turn := c.commitsStarted
	askedAt := c.now()
	member := c.member
	c.commitsStarted++
	return func(t *sched.Task, deadline time.Time) error {
		defer func() { c.commitsDone++ }()
		err := c.await(t, sched.Forever, func() bool { return c.commitsDone >= turn })
		if err == nil {
			err = c.retry(t, deadline, func() error { return c.attemptCommit(t, member, offsets, cause) })
		}
		c.emit(Committed{Actor: c.env.Actor, Group: c.config.group, Offsets: sortedOffsets(offsets), Cause: cause, AskedAt: askedAt, Err: err})
		return err
	}
}

func (c *Consumer) attemptCommit(t *sched.Task, member membership, offsets []Offset, cause CommitCause) error {
	if c.config.group == "" {
		return fmt.Errorf("%w: a commit needs a group.id", ErrIllegalState)
	} else if member == nil {
		return c.commitOffsets(t, Outsider(c.config.group), offsets)
	}
	as, err := member.committer()
	if err != nil {
		return err
	}
	err = c.commitOffsets(t, as, offsets)
	if err != nil {
		member.commitRefused(as, err)
	}
	switch {
	case errors.Is(err, kerr.StaleMemberEpoch) && cause == ByRebalance:
		return fmt.Errorf("%w: %w", kerr.RequestTimedOut, err) // worth a retry, once a heartbeat has the new epoch
	case isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.StaleMemberEpoch):
		return fmt.Errorf("%w: %w", ErrCommitFailed, err)
	}
	return err
}
