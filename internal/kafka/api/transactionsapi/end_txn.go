package transactionsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 has PRODUCER_FENCED. v5 bumps the epoch, and returns it with the producer id.
var endTxnAPI = api.Serve(0, 5, (*handlers).endTxn,
	api.Guarded("Write on the transactional id", guardEndTxn))

func (h *handlers) endTxn(t *sched.Task, _ api.Call, req *kmsg.EndTxnRequest) kmsg.Response {
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	next, err := h.Transactions.End(t, req.TransactionalID, producer, txn.ProtocolOf(req.Version, 5), req.Commit)
	return &kmsg.EndTxnResponse{ErrorCode: fencedCode(err, req.Version, 2), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}

func guardEndTxn(a *api.Access, req *kmsg.EndTxnRequest) api.Ruling {
	if err := a.Need(acl.Write, acl.TransactionalID(req.TransactionalID)); err != nil {
		return api.Refuse(&kmsg.EndTxnResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1})
	}
	return api.Ruling{}
}
