package broker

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
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// v7 allows zstd. v8 adds messages and refusals by record. v10 points to the leader. v13 names topics by id.
var _ = servePipelined(3, 13, (*Broker).produce)

// minCommitWait stands in for a shorter timeout. In Kafka the timeout covers only
// replication, so clients that set a tiny one do not expect a sync to trip it.
const minCommitWait = 30 * time.Second

// write is one partition's part of a Produce.
type write struct {
	partition  *partition.Partition
	batch      batch.Batch // only until it is appended
	guard      partition.Guard
	producerID int64
	digest     []event.RecordDigest
	receipt    partition.Receipt
	hadBatch   bool
	appended   bool
	err        error
}

func (b *Broker) produce(t *sched.Task, c *call, req *kmsg.ProduceRequest) finisher {
	if b.cluster != nil {
		_ = b.cluster.replicas.AwaitRoom(t) // what has been read is applied, even if its client has gone
	}
	writes := b.planWrites(req)
	b.confirmProduce(t, req, writes)
	now := t.Now()
	for i := range writes { // every partition starts before any is awaited
		if w := &writes[i]; w.err == nil {
			b.appendWrite(t, c, now, w)
		}
	}
	forgetRecords(req, writes)
	return func(t *sched.Task) kmsg.Response {
		deadline := c.arrived.Add(max(millis(req.TimeoutMillis), minCommitWait))
		var failure error
		for i := range writes {
			w := &writes[i]
			if w.err == nil && req.Acks != 0 {
				w.err = w.partition.AwaitCommit(t, w.receipt, deadline)
			}
			if w.err != nil {
				failure = w.err
			}
			// A write whose client has hung up is committed all the same.
			if (w.err == nil || w.appended && t.Err() != nil) && b.options.Observer != nil {
				b.emit(event.Written{
					Client: c.client, Partition: w.partition.Name(), ProducerID: w.producerID, Digests: w.digest,
					FirstOffset: w.receipt.FirstOffset, LastOffset: w.receipt.LastOffset, Duplicate: w.receipt.Duplicate,
				})
			} else if len(w.digest) > 0 {
				b.emit(event.WriteInDoubt{Partition: w.partition.Name(), ProducerID: w.producerID, Digests: w.digest})
			}
		}
		switch {
		case req.Acks != 0:
			return b.produceResponse(c, req, writes)
		case failure != nil:
			b.logger.Warn("closing a connection, as a write with acks=0 failed", "client", c.client.ID, "error", failure)
			return nil
		default:
			return noResponse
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
		writes[i].hadBatch, writes[i].batch = writes[i].batch != nil, nil
	}
}

// planWrites finds each partition and its batch, in the order of the request.
func (b *Broker) planWrites(req *kmsg.ProduceRequest) []write {
	var writes []write
	for _, topic := range req.Topics {
		ref := topicRef{name: topic.Topic, id: topic.TopicID, byID: req.Version >= 13}
		for _, part := range topic.Partitions {
			var w write
			if w.partition, w.err = b.partition(ref, part.Partition); w.err == nil {
				w.batch, w.err = acceptableBatch(req, w.partition, part.Records)
			}
			if w.err == nil && req.Acks == -1 {
				w.err = b.checkInSync(ref, w.partition)
			}
			if w.err == nil {
				w.producerID = w.batch.ProducerID()
			}
			writes = append(writes, w)
		}
	}
	return writes
}

// checkInSync holds a write to min.insync.replicas. Its commit needs a majority in any case.
func (b *Broker) checkInSync(ref topicRef, p *partition.Partition) error {
	wanted, index := p.Config().MinInSyncReplicas, p.Name().Index
	if wanted <= 1 || b.cluster == nil {
		return nil
	}
	image := b.Image()
	topic := ref.in(image)
	if topic == nil || int(index) >= len(topic.Placements) {
		return kerr.UnknownTopicOrPartition
	}
	leader := b.leaderOf(image, topic, index)
	if wanted = min(wanted, len(topic.Placements[index].Replicas)); leader.Node == b.nodeID && len(leader.InSync) < wanted {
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

func (b *Broker) produceResponse(c *call, req *kmsg.ProduceRequest, writes []write) kmsg.Response {
	resp := kmsg.NewPtrProduceResponse()
	resp.Topics = make([]kmsg.ProduceResponseTopic, 0, len(req.Topics))
	for _, topic := range req.Topics {
		if len(topic.Partitions) == 0 {
			continue
		}
		parts := make([]kmsg.ProduceResponseTopicPartition, len(topic.Partitions))
		for j := range parts {
			parts[j] = writes[0].outcome(topic.Partitions[j].Partition)
			if writes = writes[1:]; parts[j].ErrorCode != kerr.NotLeaderForPartition.Code {
				continue
			}
			if leader, epoch, ok := b.redirect(c, topicRef{topic.Topic, topic.TopicID, req.Version >= 13}, parts[j].Partition); ok {
				parts[j].CurrentLeader.LeaderID, parts[j].CurrentLeader.LeaderEpoch = leader.id, epoch
				if !slices.ContainsFunc(resp.Brokers, func(known kmsg.ProduceResponseBroker) bool { return known.NodeID == leader.id }) {
					resp.Brokers = append(resp.Brokers, kmsg.ProduceResponseBroker{NodeID: leader.id, Host: leader.host, Port: leader.port, Rack: leader.rack})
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
	if w.hadBatch && !errors.Is(w.err, kerr.CorruptMessage) && !errors.Is(w.err, kerr.MessageTooLarge) && !errors.Is(w.err, kerr.RecordListTooLarge) {
		part.LogStartOffset = w.partition.Bounds().Start
	}
	if w.err == nil {
		part.BaseOffset, part.LogAppendTime = w.receipt.FirstOffset, w.receipt.AppendTime
		return part
	}
	part.ErrorCode, part.ErrorMessage = errcode.Of(w.err), errcode.Message(w.err)
	faults, _ := errors.AsType[batch.RecordFaults](w.err)
	for _, f := range faults {
		part.ErrorRecords = append(part.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: f.Index, ErrorMessage: new("the record " + f.Message)})
	}
	return part
}
