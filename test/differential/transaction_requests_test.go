package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

const unissuedProducerID = 1 << 50

type producer struct {
	transactionalID string // empty for one that is only idempotent
	id              int64
	epoch           int16
}

// useFirstGeneration pins the versions under which partitions are enrolled by hand,
// and an epoch outlasts its transaction.
func useFirstGeneration(s *session) {
	s.Pin(kmsg.Produce, 11)
	s.Pin(kmsg.AddPartitionsToTxn, 3)
	s.Pin(kmsg.TxnOffsetCommit, 4)
	s.Pin(kmsg.EndTxn, 4)
}

func initProducer(transactionalID *string, timeoutMillis int32) *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: transactionalID, TransactionTimeoutMillis: timeoutMillis, ProducerID: -1, ProducerEpoch: -1}
}

// loaded passes over the replies that Kafka gives while it fetches a block of producer ids.
func loaded(response kmsg.Response) bool { return !probe.Loading(response) }

func newIdempotentProducer(s *session) producer {
	var p producer
	p.obey(s.Until(initProducer(nil, unhurriedMillis), loaded))
	return p
}

func newProducer(s *session, name string) producer {
	p := producer{transactionalID: s.Name(name)}
	p.obey(s.Until(initProducer(&p.transactionalID, unhurriedMillis), loaded))
	return p
}

// obey takes the identity that a successful reply gives.
func (p *producer) obey(reply kmsg.Response) {
	switch response := reply.(type) {
	case *kmsg.InitProducerIDResponse:
		if response.ErrorCode == 0 {
			p.id, p.epoch = response.ProducerID, response.ProducerEpoch
		}
	case *kmsg.EndTxnResponse:
		if response.ErrorCode == 0 && response.Version >= 5 {
			p.id, p.epoch = response.ProducerID, response.ProducerEpoch
		}
	}
}

func (p producer) shifted(epochs int16) producer {
	return producer{p.transactionalID, p.id, p.epoch + epochs}
}

// impostors are the producer with one part of its identity wrong.
func (p producer) impostors(s *session) []producer {
	return []producer{p.shifted(-1), p.shifted(1), {p.transactionalID, unissuedProducerID, p.epoch}, {s.Name("unknown"), p.id, p.epoch}}
}

func (p producer) reinit() *kmsg.InitProducerIDRequest {
	request := initProducer(&p.transactionalID, unhurriedMillis)
	request.ProducerID, request.ProducerEpoch = p.id, p.epoch
	return request
}

func (p producer) write(s *session, to partition, sequence int32, entries ...string) *kmsg.ProduceRequest {
	request := produce(to, newBatch(s, 0, entries...).from(p, sequence).bytes())
	if p.transactionalID != "" {
		request.TransactionID = &p.transactionalID
	}
	return request
}

// addPartitions fills in both the clients' form, up to v3, and the brokers'.
func (p producer) addPartitions(partitions ...partition) *kmsg.AddPartitionsToTxnRequest {
	request := &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch}
	batched := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch}
	for i, added := range partitions {
		if i == 0 || partitions[i-1].topic != added.topic {
			request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: added.name})
			batched.Topics = append(batched.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: added.name})
		}
		last := len(request.Topics) - 1
		request.Topics[last].Partitions = append(request.Topics[last].Partitions, added.index)
		batched.Topics[last].Partitions = request.Topics[last].Partitions
	}
	request.Transactions = append(request.Transactions, batched)
	return request
}

func (p producer) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: group}
}

// commitOffsets is the transactional form of a plain commit.
func (p producer) commitOffsets(plain *kmsg.OffsetCommitRequest) *kmsg.TxnOffsetCommitRequest {
	request := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch,
		Group: plain.Group, Generation: plain.Generation, MemberID: plain.MemberID, InstanceID: plain.InstanceID,
	}
	for _, t := range plain.Topics {
		row := kmsg.TxnOffsetCommitRequestTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			row.Partitions = append(row.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
			})
		}
		request.Topics = append(request.Topics, row)
	}
	return request
}

const commits, aborts = true, false

func (p producer) end(outcome bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: outcome}
}

func (p *producer) finish(s *session, outcome bool) { p.obey(s.Must(p.end(outcome))) }

// whichOffsetsPartition is left out: it follows from the group's name, which differs between plays.
var whichOffsetsPartition = probe.Ignoring(`__consumer_offsets\]\.Partitions`)

func (p producer) describe(s *session) {
	s.Send(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{p.transactionalID}}, whichOffsetsPartition)
}

func describeProducers(p partition) *kmsg.DescribeProducersRequest {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: p.name, Partitions: []int32{p.index}}}}
}

// readBothWays shows a partition under each isolation level.
func readBothWays(s *session, from position) {
	s.Must(fetch(from))
	s.Must(fetchCommitted(from))
	s.Must(listOffsets(from.partition, latest, readUncommitted))
	s.Must(listOffsets(from.partition, latest, readCommitted))
}
