package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
)

// v2 has PRODUCER_FENCED. v5 bumps the epoch, and returns it with the producer id.
var _ = serve(0, 5, (*Broker).endTxn)

func (b *Broker) endTxn(t *sched.Task, _ *call, req *kmsg.EndTxnRequest) kmsg.Response {
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	next, err := b.transactions.End(t, req.TransactionalID, producer, txn.ProtocolOf(req.Version, 5), req.Commit)
	return &kmsg.EndTxnResponse{ErrorCode: fencedCode(err, req.Version, 2), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}
