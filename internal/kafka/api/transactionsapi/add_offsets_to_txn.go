package transactionsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 has PRODUCER_FENCED.
var addOffsetsToTxnAPI = api.Serve(0, 4, (*handlers).addOffsetsToTxn,
	api.Guarded("Write on the transactional id, and Read on the group", guardAddOffsetsToTxn))

func (h *handlers) addOffsetsToTxn(t *sched.Task, _ api.Call, req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	// A producer looks for the group's coordinator only after this, so the topic may be missing.
	err := h.Topics.Ensure(t, meta.OffsetsTopic)
	if err == nil {
		offsets := event.Partition{Topic: meta.OffsetsTopic, Index: coord.PartitionFor(req.Group, int(h.Catalog.Image().Topic(meta.OffsetsTopic).Partitions))}
		err = h.Transactions.Enrol(t, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, txn.V1, []event.Partition{offsets})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: fencedCode(err, req.Version, 2)}
}

func guardAddOffsetsToTxn(a *api.Access, req *kmsg.AddOffsetsToTxnRequest) api.Ruling {
	if err := needToCommitInTransaction(a, req.TransactionalID, req.Group); err != nil {
		return api.Refuse(&kmsg.AddOffsetsToTxnResponse{ErrorCode: errcode.Of(err)})
	}
	return api.Ruling{}
}

func needToCommitInTransaction(a *api.Access, transactionalID, groupID string) error {
	if err := a.Need(acl.Write, acl.TransactionalID(transactionalID)); err != nil {
		return err
	}
	return a.Need(acl.Read, acl.Group(groupID))
}
