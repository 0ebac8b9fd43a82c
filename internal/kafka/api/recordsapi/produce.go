package recordsapi

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/storage/partition"
)

// v7 allows zstd. v8 adds messages and refusals by record. v10 points to the leader. v13 names topics by id.
var produceAPI = api.ServePipelined(3, 13, (*handlers).produce,
	api.Guarded("Write on each topic; for a transaction, Write on its id", guardProduce))

// minCommitWait stands in for a shorter timeout. In Kafka the timeout covers only
// replication, so clients that set a tiny one do not expect a sync to trip it.
const minCommitWait = 30 * time.Second

// write is one partition's part of a Produce.
type write struct {
	coordinators.Write // its Batch is kept only until it is appended
	producerID         int64
	digest             []event.RecordDigest
	receipt            partition.Receipt
	hadBatch           bool
	appended           bool
}

func (h *handlers) produce(t *sched.Task, c api.Call, req *kmsg.ProduceRequest) conn.Finisher {
	writes := h.planWrites(t, req)
	h.verifyTransactional(t, req, writes)
	now := t.Now()
	for i := range writes { // every partition starts before any is awaited
		if w := &writes[i]; w.Err == nil {
			h.appendWrite(t, c, now, w)
		}
	}
	forgetRecords(req, writes)
	return func(t *sched.Task) kmsg.Response {
		deadline := c.Arrived.Add(max(wire.Duration(req.TimeoutMillis), minCommitWait))
		var failure error
		for i := range writes {
			w := &writes[i]
			if w.Err == nil && req.Acks != 0 {
				w.Err = w.Partition.AwaitAcknowledgement(t, w.receipt, req.Acks == -1, deadline)
			}
			if w.Err != nil {
				failure = w.Err
			}
			// A write whose client has hung up is committed all the same.
			if w.Err == nil || w.appended && t.Err() != nil {
				h.Observer.Emit(t.Now(), event.Written{
					Client: c.Client, Partition: w.Partition.Name(), ProducerID: w.producerID, Digests: w.digest,
					FirstOffset: w.receipt.FirstOffset, LastOffset: w.receipt.LastOffset, Duplicate: w.receipt.Duplicate,
				})
			} else if len(w.digest) > 0 {
				h.Observer.Emit(t.Now(), event.WriteInDoubt{Partition: w.Partition.Name(), ProducerID: w.producerID, Digests: w.digest})
			}
		}
		switch {
		case req.Acks != 0:
			return h.produceResponse(c, req, writes)
		case failure != nil:
			h.Logger.Warn("closing a connection, as a write with acks=0 failed", "client", c.Client.ID, "error", failure)
			return nil
		default:
			return conn.NoResponse
		}
	}
}

// forgetRecords lets the frame go, which no limit counts while the response waits its turn.
func forgetRecords(req *kmsg.ProduceRequest, writes []write) {
	req.UnknownTags = kmsg.Tags{}
	for i := range req.Topics {
		topic := &req.Topics[i]
		topic.UnknownTags = kmsg.Tags{}
		for j, part := range topic.Partitions {
			topic.Partitions[j] = kmsg.ProduceRequestTopicPartition{Partition: part.Partition}
		}
	}
	for i := range writes {
		writes[i].hadBatch = writes[i].Batch != nil
		writes[i].Batch = nil
	}
}

// planWrites finds each partition and its batch, in the order of the request.
func (h *handlers) planWrites(t *sched.Task, req *kmsg.ProduceRequest) []write {
	var writes []write
	for _, topic := range req.Topics {
		ref := cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: req.Version >= 13}
		for _, part := range topic.Partitions {
			var w write
			w.Partition, w.Err = h.Catalog.Partition(ref, part.Partition)
			if w.Err == nil {
				w.Batch, w.Err = acceptableBatch(req, w.Partition, part.Records)
			}
			if w.Err == nil {
				w.producerID = w.Batch.ProducerID()
				h.awaitRoom(t, &w)
			}
			if w.Err == nil && req.Acks == -1 {
				w.Err = h.checkInSync(ref, w.Partition)
				w.noteIfRefused(t)
			}
			writes = append(writes, w)
		}
	}
	return writes
}

// awaitRoom holds a write back while too many await their commit, and refuses one that its partition cannot take.
func (h *handlers) awaitRoom(t *sched.Task, w *write) {
	const patienceTimeouts = 3
	w.Err = w.Partition.AwaitRoom(t, patienceTimeouts*h.Router.FailureTimeout())
	w.noteIfRefused(t)
}

// noteIfRefused keeps a producer's later batches behind one that it will send again.
func (w *write) noteIfRefused(t *sched.Task) {
	if w.Err != nil {
		w.Partition.NoteAttempt(t.Now(), w.Batch)
	}
}

// checkInSync holds a write to min.insync.replicas. Its commit needs a majority in any case.
func (h *handlers) checkInSync(ref cluster.TopicRef, p *partition.Partition) error {
	wanted, index := p.Config().MinInSyncReplicas, p.Name().Index
	if wanted <= 1 {
		return nil
	}
	image := h.Catalog.Image()
	topic := ref.In(image)
	if topic == nil || index >= topic.Partitions {
		return kerr.UnknownTopicOrPartition
	}
	leader := h.Router.LeaderOf(image, topic, index)
	wanted = min(wanted, h.Router.ReplicationFactor(topic, index))
	if leader.Node == h.Router.Self() && len(leader.InSync) < wanted {
		return errcode.New(kerr.NotEnoughReplicas, "%d replicas are in sync, and min.insync.replicas asks for %d", len(leader.InSync), wanted)
	}
	return nil
}

func acceptableBatch(req *kmsg.ProduceRequest, p *partition.Partition, records []byte) (batch.Batch, error) {
	found, err := batch.FromProduce(records)
	switch {
	case err != nil:
		return nil, err
	case found.Codec() == batch.Zstd && req.Version < 7:
		return nil, kerr.UnsupportedCompressionType
	case req.Acks < -1 || req.Acks > 1:
		return nil, kerr.InvalidRequiredAcks
	case meta.IsInternal(p.Name().Topic):
		return nil, errcode.New(kerr.InvalidTopicException, "only the broker writes to %s", p.Name().Topic)
	}
	return found, nil
}

func (h *handlers) produceResponse(c api.Call, req *kmsg.ProduceRequest, writes []write) kmsg.Response {
	resp := kmsg.NewPtrProduceResponse()
	resp.Topics = make([]kmsg.ProduceResponseTopic, 0, len(req.Topics))
	for _, topic := range req.Topics {
		if len(topic.Partitions) == 0 {
			continue
		}
		parts := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		for j := range parts {
			parts[j] = writes[0].outcome(topic.Partitions[j].Partition)
			writes = writes[1:]
			if parts[j].ErrorCode != kerr.NotLeaderForPartition.Code {
				continue
			}
			if leader, epoch, ok := h.Addresses.Leader(c, cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: req.Version >= 13}, parts[j].Partition); ok {
				parts[j].CurrentLeader.LeaderID, parts[j].CurrentLeader.LeaderEpoch = leader.ID, epoch
				if !slices.ContainsFunc(resp.Brokers, func(known kmsg.ProduceResponseBroker) bool { return known.NodeID == leader.ID }) {
					resp.Brokers = append(resp.Brokers, kmsg.ProduceResponseBroker{NodeID: leader.ID, Host: leader.Host, Port: leader.Port, Rack: leader.Rack})
				}
			}
		}
		resp.Topics = append(resp.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: parts})
	}
	return resp
}

func (w *write) outcome(index int32) kmsg.ProduceResponseTopicPartition {
	part := kmsg.NewProduceResponseTopicPartition()
	part.Partition, part.BaseOffset = index, -1
	if w.hadBatch && !errors.Is(w.Err, kerr.CorruptMessage) && !errors.Is(w.Err, kerr.MessageTooLarge) && !errors.Is(w.Err, kerr.RecordListTooLarge) {
		part.LogStartOffset = w.Partition.Bounds().Start
	}
	if w.Err == nil {
		part.BaseOffset, part.LogAppendTime = w.receipt.FirstOffset, w.receipt.AppendTime
		return part
	}
	part.ErrorCode, part.ErrorMessage = errcode.Of(w.Err), errcode.Message(w.Err)
	faults, _ := errors.AsType[batch.RecordFaults](w.Err)
	for _, f := range faults {
		part.ErrorRecords = append(part.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: f.Index, ErrorMessage: new("the record " + f.Message)})
	}
	return part
}

func guardProduce(a *api.Access, req *kmsg.ProduceRequest) api.Ruling {
	var whole error
	if req.TransactionID != nil && holdsTransaction(req) { // without an id, the handler refuses it
		whole = a.Need(acl.Write, acl.TransactionalID(*req.TransactionID))
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.ProduceRequestTopic) error {
		if whole != nil {
			return whole
		}
		return a.NeedTopic(acl.Write, cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: req.Version >= 13})
	}, func(topic kmsg.ProduceRequestTopic, err error) kmsg.ProduceResponseTopic {
		refused := write{Write: coordinators.Write{Err: err}}
		return kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: api.Mapped(topic.Partitions,
			func(part kmsg.ProduceRequestTopicPartition) kmsg.ProduceResponseTopicPartition {
				return refused.outcome(part.Partition)
			})}
	})
	switch {
	case denied == nil:
		return api.Ruling{}
	case req.Acks == 0: // closing the connection is the only way to tell such a client
		return api.Ruling{Amend: func(kmsg.Response) kmsg.Response { return nil }}
	}
	return api.Amend(func(resp *kmsg.ProduceResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func holdsTransaction(req *kmsg.ProduceRequest) bool {
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			if first, _, err := batch.Split(part.Records); err == nil && first.Transactional() {
				return true
			}
		}
	}
	return false
}
