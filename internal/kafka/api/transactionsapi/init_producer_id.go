package transactionsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v3 lets a running producer name its id and epoch. v4 has PRODUCER_FENCED.
var initProducerIDAPI = api.Serve(0, 5, (*handlers).initProducerID,
	api.Guarded("Write on the transactional id; without one, Write on some topic or IdempotentWrite on the cluster", guardInitProducerID))

func (h *handlers) initProducerID(t *sched.Task, _ api.Call, req *kmsg.InitProducerIDRequest) kmsg.Response {
	granted, err := h.grantProducer(t, req)
	return &kmsg.InitProducerIDResponse{ErrorCode: fencedCode(err, req.Version, 4), ProducerID: granted.ID, ProducerEpoch: granted.Epoch}
}

func (h *handlers) grantProducer(t *sched.Task, req *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	claimed := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	if (claimed.ID == txn.NoProducer.ID) != (claimed.Epoch == txn.NoProducer.Epoch) {
		return txn.NoProducer, kerr.InvalidRequest
	}
	if req.TransactionalID != nil {
		return h.Transactions.Initialize(t, *req.TransactionalID, req.TransactionTimeoutMillis, claimed)
	}
	id, err := h.Transactions.NewProducerID(t)
	if err != nil {
		return txn.NoProducer, err
	}
	return txn.Producer{ID: id}, nil
}

func guardInitProducerID(a *api.Access, req *kmsg.InitProducerIDRequest) api.Ruling {
	var err error
	switch {
	case req.TransactionalID != nil:
		err = a.Need(acl.Write, acl.TransactionalID(*req.TransactionalID))
	case !a.MayOnSome(acl.Write, kmsg.ACLResourceTypeTopic):
		err = a.Need(acl.IdempotentWrite, acl.Cluster)
	}
	if err != nil {
		return api.Refuse(&kmsg.InitProducerIDResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1})
	}
	return api.Ruling{}
}
