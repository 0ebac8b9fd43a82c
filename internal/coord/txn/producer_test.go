package txn_test

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/storage/partition"
)

var noGuard partition.Guard

// producer sends a transactional producer's requests one at a time and never retries,
// so that a test sees every answer.
type producer struct {
	txn.Producer
	s         *stage
	id        string
	topic     string
	protocol  txn.Protocol
	sequences map[int32]int32
}

func (s *stage) newProducer(id string, protocol txn.Protocol) *producer {
	s.Helper()
	p := s.unborn(id, protocol)
	s.ok(p.initialize(5))
	return p
}

func (s *stage) unborn(id string, protocol txn.Protocol) *producer {
	return &producer{Producer: txn.NoProducer, s: s, id: id, topic: topic, protocol: protocol, sequences: map[int32]int32{}}
}

// at returns a copy whose epoch is off by shift.
func (p *producer) at(shift int16) *producer {
	other := *p
	other.Epoch, other.sequences = p.Epoch+shift, maps.Clone(p.sequences)
	return &other
}

func (p *producer) version(v1, v2 int16) int16 {
	if p.protocol == txn.V2 {
		return v2
	}
	return v1
}

func (p *producer) become(next txn.Producer) {
	if next != p.Producer {
		p.Producer, p.sequences = next, map[int32]int32{}
	}
}

func (p *producer) initialize(version int16) int16 {
	response := send[*kmsg.InitProducerIDResponse](p.s, &kmsg.InitProducerIDRequest{
		TransactionalID: &p.id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: p.ID, ProducerEpoch: p.Epoch,
	}, version)
	if response.ErrorCode == 0 {
		p.become(txn.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch})
	}
	return response.ErrorCode
}

func (p *producer) addPartition(version int16, index int32) int16 {
	return send[*kmsg.AddPartitionsToTxnResponse](p.s, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.topic, Partitions: []int32{index}}},
	}, version).Topics[0].Partitions[0].ErrorCode
}

func (p *producer) addOffsets(version int16) int16 {
	request := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: group}
	return send[*kmsg.AddOffsetsToTxnResponse](p.s, request, version).ErrorCode
}

func (p *producer) produceRequest(index int32, value string) *kmsg.ProduceRequest {
	writer := batch.Producer{ID: p.ID, Epoch: p.Epoch, BaseSequence: p.sequences[index], Transactional: true}
	return p.s.produceRequest(&p.id, writer, p.topic, index, value)
}

func (p *producer) produce(version int16, index int32, value string) int16 {
	code := p.s.produce(p.produceRequest(index, value), version)
	if code == 0 {
		p.sequences[index]++
	}
	return code
}

func (p *producer) commitRequest(offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.id, Group: group, ProducerID: p.ID, ProducerEpoch: p.Epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	}
}

func (p *producer) commitOffset(version int16, offset int64) int16 {
	return send[*kmsg.TxnOffsetCommitResponse](p.s, p.commitRequest(offset), version).Topics[0].Partitions[0].ErrorCode
}

func (p *producer) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit}
}

func (p *producer) endAt(version int16, commit bool) int16 {
	response := send[*kmsg.EndTxnResponse](p.s, p.endRequest(commit), version)
	if response.ErrorCode == 0 && version >= 5 {
		p.become(txn.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch})
	}
	return response.ErrorCode
}

// write, sendOffset and end do what a client of the producer's generation would.

func (p *producer) write(index int32, value string) int16 {
	if p.protocol == txn.V1 {
		if code := p.addPartition(3, index); code != 0 {
			return code
		}
	}
	return p.produce(p.version(11, 12), index, value)
}

func (p *producer) sendOffset(offset int64) int16 {
	if p.protocol == txn.V1 {
		if code := p.addOffsets(4); code != 0 {
			return code
		}
	}
	return p.commitOffset(p.version(4, 5), offset)
}

func (p *producer) end(commit bool) int16 { return p.endAt(p.version(4, 5), commit) }

// fill writes a value to both partitions, and sends an offset.
func (p *producer) fill(value string, offset int64) {
	p.s.Helper()
	p.s.ok(p.write(0, value))
	p.s.ok(p.write(1, value))
	p.s.ok(p.sendOffset(offset))
}

// takeOver starts a new instance under an id that has a transaction open.
func (s *stage) takeOver(id string, protocol txn.Protocol) *producer {
	s.Helper()
	s.want("InitProducerId over an open transaction", s.unborn(id, protocol).initialize(5), errConcurrent)
	return s.newProducer(id, protocol)
}
