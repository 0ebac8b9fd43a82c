package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
)

// v2 has PRODUCER_FENCED.
var _ = serve(0, 4, (*Broker).addOffsetsToTxn)

func (b *Broker) addOffsetsToTxn(t *sched.Task, _ *call, req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	// A producer looks for the group's coordinator only after this, so the topic may be missing.
	err := b.ensureCoordinator(t, meta.OffsetsTopic)
	if err == nil {
		offsets := event.Partition{Topic: meta.OffsetsTopic, Index: coord.PartitionFor(req.Group, int(b.Image().Topic(meta.OffsetsTopic).Partitions))}
		err = b.transactions.Enrol(t, req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, txn.V1, []event.Partition{offsets})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: fencedCode(err, req.Version, 2)}
}
