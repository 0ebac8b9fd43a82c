package client

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

const noPosition = -1

// cursor is the consumer's state for one owned partition.
type cursor struct {
	Partition
	position int64
	paused   bool
	// reset is set while the position waits for ListOffsets.
	reset *pendingReset

	// The buffer is what one fetch brought, from the position up to bufferEnd.
	buffer    []Record
	bufferEnd int64
	// seen is nil until a fetch has brought something.
	seen *sighting
	// referral is nil unless the leader has named a follower to read from.
	referral *referral
}

type pendingReset struct {
	policy resetPolicy
	cause  PositionCause
	asking bool
}

func (c *Consumer) cursor(p Partition) *cursor {
	at, found := slices.BinarySearchFunc(c.assigned, p, func(cur *cursor, p Partition) int { return comparePartitions(cur.Partition, p) })
	if !found {
		return nil
	}
	return c.assigned[at]
}

// adjust changes the state of an owned partition, on the application's behalf.
func (c *Consumer) adjust(p Partition, change func(*cursor)) error {
	defer c.enter()()
	cur := c.cursor(p)
	if cur == nil {
		return fmt.Errorf("%w: the consumer does not own partition %d of %s", ErrIllegalState, p.Index, p.Topic)
	}
	change(cur)
	return nil
}

// Seek moves a position. The offset may also be Earliest or Latest, which the next
// Poll looks up.
func (c *Consumer) Seek(to Offset) error {
	if to.Offset < Earliest {
		return fmt.Errorf("%w: %d is no offset", ErrIllegalState, to.Offset)
	}
	return c.adjust(to.Partition, func(cur *cursor) {
		if to.Offset < 0 {
			c.requestReset(cur, resetPolicy{timestamp: to.Offset}, FromSeek)
		} else {
			c.moveTo(cur, to.Offset, FromSeek)
		}
	})
}

// SetPaused stops or resumes the fetching and returning of a partition's records.
func (c *Consumer) SetPaused(p Partition, paused bool) error {
	return c.adjust(p, func(cur *cursor) { cur.paused = paused })
}

// Rewind forgets every position, so that the next Poll starts from the group's
// commits as a new owner would. An application does it after an abort.
func (c *Consumer) Rewind() {
	defer c.enter()()
	owned := c.owned()
	c.own(nil)
	c.own(owned)
}

func (c *Consumer) dropBuffer(cur *cursor) {
	cur.buffer = nil
	c.buffered = slices.DeleteFunc(c.buffered, func(other *cursor) bool { return other == cur })
}

func (c *Consumer) moveTo(cur *cursor, offset int64, cause PositionCause) {
	c.dropBuffer(cur)
	cur.position = offset
	cur.reset = nil
	cur.seen = nil
	c.emit(Positioned{Actor: c.env.Actor, Group: c.config.group, Offset: Offset{cur.Partition, offset}, Cause: cause})
}

func (c *Consumer) requestReset(cur *cursor, policy resetPolicy, cause PositionCause) {
	if policy.none {
		var err error = kerr.OffsetOutOfRange
		if cause == FromNoCommit {
			err = ErrNoOffset
		}
		c.failure = cmp.Or(c.failure, fmt.Errorf("partition %d of %s: %w", cur.Index, cur.Topic, err))
		return
	}
	c.dropBuffer(cur)
	cur.position = noPosition
	cur.reset = &pendingReset{policy: policy, cause: cause}
	cur.seen = nil
}

func (c *Consumer) isNew(cur *cursor) bool {
	return cur != nil && cur.position == noPosition && cur.reset == nil && c.cursor(cur.Partition) == cur
}

// findPositions starts the look-ups for partitions that have no position: first
// the group's commit, and failing that the reset policy.
func (c *Consumer) findPositions() {
	fresh := slices.DeleteFunc(slices.Clone(c.assigned), func(cur *cursor) bool { return !c.isNew(cur) })
	if c.config.group == "" {
		for _, cur := range fresh {
			c.requestReset(cur, c.config.reset, FromNoCommit)
		}
	} else if len(fresh) > 0 && !c.findingCommits && c.failure == nil {
		c.findingCommits = true
		c.background("find commits", func(t *sched.Task) {
			c.startFromCommits(t, fresh)
			c.findingCommits = false
		})
	}

	byLeader := map[string][]*cursor{}
	for _, cur := range c.assigned {
		if cur.reset != nil && !cur.reset.asking {
			leader := c.leader(cur.Partition)
			byLeader[leader] = append(byLeader[leader], cur)
		}
	}
	delete(byLeader, "")
	for _, leader := range slices.Sorted(maps.Keys(byLeader)) {
		c.resetPositions(leader, byLeader[leader])
	}
}

func (c *Consumer) startFromCommits(t *sched.Task, fresh []*cursor) {
	var partitions []Partition
	for _, cur := range fresh {
		partitions = append(partitions, cur.Partition)
	}
	commits, err := c.fetchCommits(t, partitions)
	if err != nil {
		c.failed(t, err)
		return
	}
	for _, commit := range commits {
		if cur := c.cursor(commit.Partition); !c.isNew(cur) || !slices.Contains(fresh, cur) {
			continue
		} else if commit.Offset >= 0 {
			c.moveTo(cur, commit.Offset, FromCommit)
		} else {
			c.requestReset(cur, c.config.reset, FromNoCommit)
		}
	}
}

func (c *Consumer) resetPositions(leader string, cursors []*cursor) {
	var queries []Offset
	resets := map[Partition]*pendingReset{}
	for _, cur := range cursors {
		cur.reset.asking, resets[cur.Partition] = true, cur.reset
		queries = append(queries, Offset{cur.Partition, cur.reset.policy.timestampAt(c.now())})
	}
	c.background("reset", func(t *sched.Task) {
		found, err := c.listOffsets(t, leader, c.config.readCommitted, queries)
		tooRecent := false
		for _, answer := range found {
			if cur := c.cursor(answer.Partition); answer.Offset < 0 {
				tooRecent = true
			} else if cur != nil && cur.reset != nil && cur.reset == resets[answer.Partition] {
				c.moveTo(cur, answer.Offset, cur.reset.cause)
			}
		}
		c.progress++
		if err != nil {
			c.failed(t, err)
		} else if tooRecent { // no record is as new as by_duration asks for
			c.unlocked(func() { _ = t.Sleep(c.network.requestTimeout) })
		}
		for _, query := range queries {
			resets[query.Partition].asking = false
		}
	})
}

// failed ends a piece of background work, which Poll will start again.
func (c *Consumer) failed(t *sched.Task, err error) {
	if !retriable(err) {
		c.failure = cmp.Or(c.failure, err)
		c.progress++
	}
	c.backOff(t)
}
