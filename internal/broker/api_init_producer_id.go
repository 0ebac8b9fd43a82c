package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
)

// v3 lets a running producer name its id and epoch. v4 has PRODUCER_FENCED.
var _ = serve(0, 5, (*Broker).initProducerID)

func (b *Broker) initProducerID(t *sched.Task, _ *call, req *kmsg.InitProducerIDRequest) kmsg.Response {
	granted, err := b.grantProducer(t, req)
	return &kmsg.InitProducerIDResponse{ErrorCode: fencedCode(err, req.Version, 4), ProducerID: granted.ID, ProducerEpoch: granted.Epoch}
}

func (b *Broker) grantProducer(t *sched.Task, req *kmsg.InitProducerIDRequest) (txn.Producer, error) {
	claimed := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	if (claimed.ID == txn.NoProducer.ID) != (claimed.Epoch == txn.NoProducer.Epoch) {
		return txn.NoProducer, kerr.InvalidRequest
	}
	if req.TransactionalID != nil {
		return b.transactions.Initialize(t, *req.TransactionalID, req.TransactionTimeoutMillis, claimed)
	}
	id, err := b.newProducerID(t)
	if err != nil {
		return txn.NoProducer, err
	}
	return txn.Producer{ID: id}, nil
}
