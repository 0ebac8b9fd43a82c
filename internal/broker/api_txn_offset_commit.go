package broker

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/txn"
)

// v2 adds leader epochs, and v3 the member. v4 has TRANSACTION_ABORTABLE. v5 enrols the
// group's partition by itself.
var _ = serve(0, 5, (*Broker).txnOffsetCommit)

func (b *Broker) txnOffsetCommit(t *sched.Task, c *call, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	resp, err := b.commitInTransaction(t, c, req)
	if err == nil {
		return resp
	}
	if req.Version < 2 && errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = kerr.CoordinatorNotAvailable // the oldest clients do not expect the other
	}
	resp = group.RefuseCommitInTransaction(req, err)
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if missing := b.checkExists(topicNamed(topic.Topic), topic.Partitions[i].Partition); missing != nil {
				topic.Partitions[i].ErrorCode = errcode.Of(missing)
			}
		}
	}
	return resp
}

func (b *Broker) commitInTransaction(t *sched.Task, c *call, req *kmsg.TxnOffsetCommitRequest) (*kmsg.TxnOffsetCommitResponse, error) {
	if req.Group == "" {
		return nil, kerr.InvalidGroupID
	}
	if !b.namesAPartition(req) {
		return nil, kerr.UnknownTopicOrPartition // and nothing is enrolled
	}
	shard, err := b.groupShard(t, req.Group)
	if err != nil {
		return nil, err
	}
	w := &write{partition: shard.Log()}
	b.confirm(t, transactionalWriter{
		id: req.TransactionalID, producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		protocol: txn.ProtocolOf(req.Version, 5), knowsAbortable: req.Version >= 4,
	}, []*write{w})
	if w.err != nil {
		return nil, w.err
	}
	var resp *kmsg.TxnOffsetCommitResponse
	err = shard.Do(t, func(m *group.Machine, op *coord.Op) {
		if w.err = op.InTransaction(req.ProducerID, req.ProducerEpoch, w.guard); w.err == nil {
			resp = m.CommitInTransaction(op, c.client, req)
		}
	})
	return resp, cmp.Or(err, w.err)
}

func (b *Broker) namesAPartition(req *kmsg.TxnOffsetCommitRequest) bool {
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			if b.checkExists(topicNamed(topic.Topic), part.Partition) == nil {
				return true
			}
		}
	}
	return false
}
