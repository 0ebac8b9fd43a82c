package released

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
)

// These send single requests, because a whole client would choose its own ids and sequence numbers,
// and would tidy up the state that is to be left behind.

func (r *rig) topic(name string) (found kmsg.MetadataResponseTopic) {
	r.Helper()
	r.eventually(func() error {
		view, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}).RequestWith(r.ctx, r.client)
		if err != nil {
			return err
		}
		found = view.Topics[0]
		return kerr.ErrorForCode(found.ErrorCode)
	})
	return found
}

// leaderOf is for partition 0, the only one that holds records here.
func (r *rig) leaderOf(topic string) func() kmsg.Requestor {
	return func() kmsg.Requestor { return r.client.Broker(int(r.topic(topic).Partitions[0].Leader)) }
}

// producer writes under an identity, and counts its sequence numbers.
type producer struct {
	batch.Producer
	transactionalID *string
	codec           batch.Codec
}

func anonymous(codec batch.Codec) *producer {
	return &producer{Producer: batch.Anonymous, codec: codec}
}

func (r *rig) newProducer(transactionalID *string) *producer {
	r.Helper()
	request := &kmsg.InitProducerIDRequest{TransactionalID: transactionalID, TransactionTimeoutMillis: longMillis, ProducerID: -1, ProducerEpoch: -1}
	given := insist(r, request, func(a *kmsg.InitProducerIDResponse) int16 { return a.ErrorCode })
	return &producer{Producer: batch.Producer{ID: given.ProducerID, Epoch: given.ProducerEpoch, Transactional: transactionalID != nil}, transactionalID: transactionalID}
}

// tryWrite sends one batch, with a record a second. Each is "VALUE", "KEY=VALUE", or "KEY=" for a tombstone,
// and may end in " NAME:VALUE" for a header.
func (r *rig) tryWrite(p *producer, topic string, texts ...string) (offset int64, err error) {
	r.Helper()
	var records []batch.Record
	for _, text := range texts {
		text, header, _ := strings.Cut(text, " ")
		record := batch.Record{Timestamp: r.nextTime.UnixMilli(), Value: []byte(text)}
		if key, value, keyed := strings.Cut(text, "="); keyed && value == "" {
			record.Key, record.Value = []byte(key), nil
		} else if keyed {
			record.Key, record.Value = []byte(key), []byte(value)
		}
		if name, value, ok := strings.Cut(header, ":"); ok {
			record.Headers = batch.NewHeaders(batch.Header{Key: name, Value: []byte(value)})
		}
		records, r.nextTime = append(records, record), r.nextTime.Add(time.Second)
	}
	request := &kmsg.ProduceRequest{TransactionID: p.transactionalID, Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: r.topic(topic).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build(p.Producer, p.codec, records...)}},
	}}}
	answer := ask(r, r.leaderOf(topic), request, func(a *kmsg.ProduceResponse) int16 { return a.Topics[0].Partitions[0].ErrorCode }).Topics[0].Partitions[0]
	if p.ID != batch.NoProducerID {
		p.BaseSequence += int32(len(records))
	}
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}

func (r *rig) write(p *producer, topic string, texts ...string) {
	r.Helper()
	must(r.tryWrite(p, topic, texts...))(r.T)
}

// endTransaction waits until the markers are written, so that the offsets after them are known.
func (r *rig) endTransaction(p *producer, commit bool) {
	r.Helper()
	request := &kmsg.EndTxnRequest{TransactionalID: *p.transactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit}
	ended := insist(r, request, func(a *kmsg.EndTxnResponse) int16 { return a.ErrorCode })
	p.ID, p.Epoch, p.BaseSequence = ended.ProducerID, ended.ProducerEpoch, 0
	r.eventually(func() error {
		if state := r.transaction(*p.transactionalID).State; !strings.HasPrefix(state, "Complete") {
			return fmt.Errorf("the transaction is in the state %s", state)
		}
		return nil
	})
}

func (r *rig) transaction(id string) kmsg.DescribeTransactionsResponseTransactionState {
	r.Helper()
	request := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}
	return insist(r, request, func(a *kmsg.DescribeTransactionsResponse) int16 { return a.TransactionStates[0].ErrorCode }).TransactionStates[0]
}

func (r *rig) commitInTransaction(p *producer, group, topic string, offset int64) {
	r.Helper()
	request := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: *p.transactionalID, Group: group, ProducerID: p.ID, ProducerEpoch: p.Epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: topic, TopicID: r.topic(topic).TopicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
		}},
	}
	insist(r, request, func(a *kmsg.TxnOffsetCommitResponse) int16 { return a.Topics[0].Partitions[0].ErrorCode })
}

// member is who commits. An epoch of -1 is somebody outside the group.
type member struct {
	group, id string
	epoch     int32
}

func (r *rig) commit(by member, topic string, offset int64, metadata string) {
	r.Helper()
	request := &kmsg.OffsetCommitRequest{Group: by.group, MemberID: by.id, Generation: by.epoch, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: topic, TopicID: r.topic(topic).TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Metadata: &metadata}},
	}}}
	insist(r, request, func(a *kmsg.OffsetCommitResponse) int16 { return a.Topics[0].Partitions[0].ErrorCode })
}

// read returns what franz-go makes of a partition from an offset on.
func (r *rig) read(topic string, offset int64, isolation kgo.IsolationLevel) (records []*kgo.Record) {
	r.Helper()
	var level int8
	if isolation == kgo.ReadCommitted() {
		level = 1
	}
	for {
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel, request.Topics = level, []kmsg.FetchRequestTopic{{Topic: topic, TopicID: r.topic(topic).TopicID, Partitions: []kmsg.FetchRequestTopicPartition{
			{FetchOffset: offset, PartitionMaxBytes: 1 << 20, CurrentLeaderEpoch: -1, LastFetchedEpoch: -1},
		}}}
		answer := ask(r, r.leaderOf(topic), request, func(a *kmsg.FetchResponse) int16 { return a.Topics[0].Partitions[0].ErrorCode })
		options := kgo.ProcessFetchPartitionOpts{Topic: topic, Offset: offset, IsolationLevel: isolation}
		fetched, next := kgo.ProcessFetchPartition(options, &answer.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		check(r.T, fetched.Err)
		if records = append(records, fetched.Records...); next == offset {
			return records
		}
		offset = next
	}
}

// texts gives each record as "OFFSET:" and the form that tryWrite takes.
func texts(records []*kgo.Record) (lines []string) {
	for _, record := range records {
		line := fmt.Sprint(record.Offset, ":")
		if record.Key != nil {
			line += string(record.Key) + "="
		}
		line += string(record.Value)
		for _, header := range record.Headers {
			line += fmt.Sprintf(" %s:%s", header.Key, header.Value)
		}
		lines = append(lines, line)
	}
	return lines
}

func (r *rig) beatShare(m member, topics ...string) *kmsg.ShareGroupHeartbeatResponse {
	r.Helper()
	request := &kmsg.ShareGroupHeartbeatRequest{GroupID: m.group, MemberID: m.id, MemberEpoch: m.epoch, SubscribedTopicNames: topics}
	return insist(r, request, func(a *kmsg.ShareGroupHeartbeatResponse) int16 { return a.ErrorCode })
}

// acquire opens a share session, and returns the locks that it is given as "FIRST-LAST/DELIVERIES".
func (r *rig) acquire(m member, topic string) (locks []string) {
	r.Helper()
	request := &kmsg.ShareFetchRequest{
		GroupID: &m.group, MemberID: &m.id, MaxWaitMillis: 5000, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: r.topic(topic).TopicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}
	r.eventually(func() error {
		answer, err := request.RequestWith(r.ctx, r.leaderOf(topic)())
		if err != nil {
			return err
		}
		if len(answer.Topics) == 0 || len(answer.Topics[0].Partitions[0].AcquiredRecords) == 0 {
			return fmt.Errorf("%s was given no record: %+v", m.group, answer)
		}
		for _, lock := range answer.Topics[0].Partitions[0].AcquiredRecords {
			locks = append(locks, fmt.Sprintf("%d-%d/%d", lock.FirstOffset, lock.LastOffset, lock.DeliveryCount))
		}
		return nil
	})
	return locks
}

// acknowledge is the request that follows acquire.
func (r *rig) acknowledge(m member, topic string, first int64, verdicts ...kgo.AckStatus) {
	r.Helper()
	run := kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{FirstOffset: first, LastOffset: first + int64(len(verdicts)) - 1}
	for _, verdict := range verdicts {
		run.AcknowledgeTypes = append(run.AcknowledgeTypes, int8(verdict))
	}
	request := &kmsg.ShareAcknowledgeRequest{GroupID: &m.group, MemberID: &m.id, ShareSessionEpoch: 1, Topics: []kmsg.ShareAcknowledgeRequestTopic{{
		TopicID:    r.topic(topic).TopicID,
		Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{run}}},
	}}}
	answer := must(request.RequestWith(r.ctx, r.leaderOf(topic)()))(r.T)
	r.accepted(answer.ErrorCode)
	r.accepted(answer.Topics[0].Partitions[0].ErrorCode)
}

// configure takes "NAME=VALUE".
func (r *rig) configure(kind kmsg.ConfigResourceType, name string, settings ...string) {
	r.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	insist(r, request, func(a *kmsg.IncrementalAlterConfigsResponse) int16 { return a.Resources[0].ErrorCode })
	r.awaitMetadata()
}

// configured returns, sorted, the settings that come from one source.
func (r *rig) configured(kind kmsg.ConfigResourceType, name string, source kmsg.ConfigSource) (settings []string) {
	r.Helper()
	request := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	for _, c := range insist(r, request, func(a *kmsg.DescribeConfigsResponse) int16 { return a.Resources[0].ErrorCode }).Resources[0].Configs {
		if c.Source == source {
			settings = append(settings, c.Name+"="+*cmp.Or(c.Value, new("")))
		}
	}
	return sorted(settings)
}

func (r *rig) createTopic(name string, partitions int32, settings ...string) {
	r.Helper()
	given := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		given[key] = &value
	}
	must(r.admin.CreateTopic(r.ctx, partitions, -1, given, name))(r.T)
	r.awaitMetadata()
}
