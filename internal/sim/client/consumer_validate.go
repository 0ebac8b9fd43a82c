package client

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// sighting is the last batch that a consumer has fetched. Under a new leader it asks
// whether the log still reaches that far, before it fetches more (KIP-320).
type sighting struct {
	batchEpoch int32
	end        int64
	// leaderEpoch is that of the last leader known to have the batch.
	leaderEpoch int32
	asking      bool
}

// isValid starts the question if it is due.
func (c *Consumer) isValid(cur *cursor) bool {
	seen, leader := cur.seen, c.leadership(cur.Partition)
	if seen == nil || seen.leaderEpoch >= leader.epoch {
		return true
	} else if !seen.asking && leader.address != "" {
		seen.asking = true
		c.background("validate", func(t *sched.Task) {
			if err := c.validate(t, cur, seen, leader); err != nil {
				c.stale = true
				c.failed(t, err)
			}
			seen.asking = false
		})
	}
	return false
}

func (c *Consumer) validate(t *sched.Task, cur *cursor, seen *sighting, leader leadership) error {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID, request.Topics = -1, []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      cur.Topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: cur.Index, CurrentLeaderEpoch: leader.epoch, LeaderEpoch: seen.batchEpoch}},
	}}
	response, err := send[*kmsg.OffsetForLeaderEpochResponse](&c.base, c.conn(leader.address, dataLane), request)(t)
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return cmp.Or(err, errEmptyResponse)
	}
	found := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(found.ErrorCode); err != nil || cur.seen != seen || c.cursor(cur.Partition) != cur {
		return err
	}
	switch {
	case found.EndOffset < 0:
		c.requestReset(cur, c.config.reset, FromTruncation)
	case found.EndOffset < seen.end:
		c.moveTo(cur, min(found.EndOffset, cur.position), FromTruncation)
	default:
		seen.leaderEpoch = leader.epoch
	}
	return nil
}
