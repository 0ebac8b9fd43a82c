package transactionsapi

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 adds leader epochs, and v3 the member. v4 has TRANSACTION_ABORTABLE. v5 enrols the
// group's partition by itself.
var txnOffsetCommitAPI = api.Serve(0, 5, (*handlers).txnOffsetCommit,
	api.Guarded("Write on the transactional id, and Read on the group and on each topic", guardTxnOffsetCommit))

func (h *handlers) txnOffsetCommit(t *sched.Task, c api.Call, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	resp, err := h.commitInTransaction(t, c, req)
	if err == nil {
		return resp
	}
	if req.Version < 2 && errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = kerr.CoordinatorNotAvailable // the oldest clients do not expect the other
	}
	resp = group.RefuseCommitInTransaction(req, err)
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			if missing := h.Catalog.CheckExists(cluster.Named(topic.Topic), topic.Partitions[i].Partition); missing != nil {
				topic.Partitions[i].ErrorCode = errcode.Of(missing)
			}
		}
	}
	return resp
}

func (h *handlers) commitInTransaction(t *sched.Task, c api.Call, req *kmsg.TxnOffsetCommitRequest) (*kmsg.TxnOffsetCommitResponse, error) {
	if req.Group == "" {
		return nil, kerr.InvalidGroupID
	}
	if !h.namesAPartition(req) {
		return nil, kerr.UnknownTopicOrPartition // and nothing is enrolled
	}
	shard, err := h.Groups.Shard(t, req.Group)
	if err != nil {
		return nil, err
	}
	w := &coordinators.Write{Partition: shard.Log()}
	h.Transactions.VerifyWrites(t, coordinators.TransactionalWriter{
		ID: req.TransactionalID, Producer: txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		Protocol: txn.ProtocolOf(req.Version, 5), KnowsAbortable: req.Version >= 4,
	}, []*coordinators.Write{w})
	if w.Err != nil {
		return nil, w.Err
	}
	var resp *kmsg.TxnOffsetCommitResponse
	err = shard.Do(t, func(m *group.Machine, op *coord.Op) {
		w.Err = op.InTransaction(req.ProducerID, req.ProducerEpoch, w.Guard)
		if w.Err == nil {
			resp = m.CommitInTransaction(op, c.Client, req)
		}
	})
	return resp, cmp.Or(err, w.Err)
}

func (h *handlers) namesAPartition(req *kmsg.TxnOffsetCommitRequest) bool {
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			if h.Catalog.CheckExists(cluster.Named(topic.Topic), part.Partition) == nil {
				return true
			}
		}
	}
	return false
}

func guardTxnOffsetCommit(a *api.Access, req *kmsg.TxnOffsetCommitRequest) api.Ruling {
	if err := needToCommitInTransaction(a, req.TransactionalID, req.Group); err != nil {
		return api.Refuse(group.RefuseCommitInTransaction(req, err))
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.TxnOffsetCommitRequestTopic) error {
		return a.Need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.TxnOffsetCommitRequestTopic, err error) kmsg.TxnOffsetCommitResponseTopic {
		return group.RefuseCommitInTransaction(&kmsg.TxnOffsetCommitRequest{Topics: []kmsg.TxnOffsetCommitRequestTopic{topic}}, err).Topics[0]
	})
	return api.Amend(func(resp *kmsg.TxnOffsetCommitResponse) { resp.Topics = append(resp.Topics, denied...) })
}
