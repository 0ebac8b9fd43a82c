package client

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// flight is one Produce request.
type flight struct{ batches []*sendBatch }

func (p *Producer) keepSending(t *sched.Task) {
	for p.awaitDue(t, p.workDue) == nil {
		p.expire()
		at := slices.IndexFunc(p.queues, p.isDue)
		if at < 0 {
			continue
		}
		var err error
		switch queue := p.queues[at]; {
		case p.config.idempotent && p.identity == noIdentity:
			err = p.initProducerID(t)
		case p.mustEnrol(queue):
			err = p.enrolPartitions(t)
		default:
			err = p.sendTo(t, p.leader(queue.Partition))
		}
		if err == nil {
			continue
		}
		p.pausedUntil, p.stale = p.now().Add(p.network.retryBackoff), true
		if !retriable(err) {
			p.giveUpWaiting(err)
		}
	}
}

func (p *Producer) workDue() (due time.Time) {
	for _, queue := range p.queues {
		due = earliest(due, p.sendDue(queue))
		for _, b := range queue.unfinished() {
			due = earliest(due, b.createdAt.Add(p.config.deliveryTimeout))
		}
	}
	return due
}

// sendDue is when the queue's first waiting batch is ready, if nothing changes.
func (p *Producer) sendDue(queue *sendQueue) time.Time {
	if !p.canSend(queue) {
		return sched.Forever
	}
	first, due := queue.waiting[0], p.now()
	full := len(queue.waiting) > 1 || batch.HeaderBytes+first.bytes >= p.config.batchBytes
	if first.attempts > 0 {
		due = first.retryAt
	} else if !full && p.flushes == 0 {
		due = first.createdAt.Add(p.config.linger)
	}
	if due.Before(p.pausedUntil) {
		return p.pausedUntil
	}
	return due
}

func (p *Producer) canSend(queue *sendQueue) bool {
	if len(queue.waiting) == 0 || queue.heldBack(p.identity) {
		return false
	}
	leader := p.leader(queue.Partition)
	return leader != "" && len(p.inFlight[leader]) < p.config.maxInFlight
}

func (p *Producer) isDue(queue *sendQueue) bool {
	due := p.sendDue(queue)
	return !due.IsZero() && !due.After(p.now())
}

func (p *Producer) expire() {
	for _, queue := range p.queues {
		for _, b := range queue.unfinished() {
			if !p.now().Before(b.createdAt.Add(p.config.deliveryTimeout)) {
				p.giveUp(b, fmt.Errorf("%w: delivery.timeout.ms has passed", ErrTimeout))
			}
		}
	}
}

// sendTo sends the first batch of every partition that the broker leads, whether
// or not that batch has lingered long enough itself.
func (p *Producer) sendTo(t *sched.Task, leader string) error {
	conn := p.conn(leader, dataLane)
	if _, err := p.ready(t, conn); err != nil {
		return err // a broker that cannot be reached uses up no retries
	}
	f, requestBytes := &flight{}, 0
	for _, queue := range p.queues {
		if !p.canSend(queue) || p.leader(queue.Partition) != leader || p.mustEnrol(queue) || queue.waiting[0].retryAt.After(p.now()) {
			continue
		}
		b := queue.waiting[0]
		requestBytes += batch.HeaderBytes + b.bytes
		if requestBytes > p.config.maxRequestBytes && len(f.batches) > 0 {
			break
		}
		if p.config.idempotent && !p.number(b) {
			break
		}
		b.attempts++
		queue.waiting, queue.flying = queue.waiting[1:], append(queue.flying, b)
		f.batches = append(f.batches, b)
	}
	if len(f.batches) == 0 {
		return nil
	}
	p.inFlight[leader] = append(p.inFlight[leader], f)
	wait := send[*kmsg.ProduceResponse](&p.base, conn, p.produceRequest(f))
	p.background("produce", func(t *sched.Task) {
		response, err := wait(t)
		if p.await(t, sched.Forever, func() bool { return p.inFlight[leader][0] == f }) == nil {
			p.inFlight[leader] = p.inFlight[leader][1:]
			p.land(f, response, err)
		}
	})
	return nil
}

// number gives a batch its sequence. It fails if the producer needs a new id first.
func (p *Producer) number(b *sendBatch) bool {
	queue := b.queue
	if queue.renumber {
		for _, waiting := range queue.waiting {
			waiting.sequence = noSequence
		}
		queue.renumber, queue.gap = false, true
	}
	if b.sequence != noSequence {
		return true
	}
	if queue.gap && queue.identity == p.identity && !p.transactional() {
		// A higher epoch lets the numbers start again.
		p.identity.epoch++
		if p.identity.epoch == math.MaxInt16 {
			p.identity = noIdentity
		}
	}
	if p.identity == noIdentity {
		return false
	} else if queue.identity != p.identity {
		queue.identity = p.identity
		queue.nextSequence = 0
		queue.gap = false
	}
	b.sequence, queue.nextSequence = queue.nextSequence, batch.AddSequence(queue.nextSequence, int32(len(b.messages)))
	return true
}

func (p *Producer) produceRequest(f *flight) *kmsg.ProduceRequest {
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID = optional(p.config.transactionalID)
	request.Acks = p.config.acks
	request.TimeoutMillis = toMillis(p.network.requestTimeout)
	for name, run := range byTopic(f.batches, func(b *sendBatch) Partition { return b.queue.Partition }) {
		topic := kmsg.ProduceRequestTopic{Topic: name, TopicID: p.topics[name].id}
		for _, b := range run {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: b.queue.Index, Records: b.encode(&p.config)})
			p.emit(Sent{
				Actor: p.env.Actor, Partition: b.queue.Partition, Messages: b.messages, Attempt: b.attempts,
				ProducerID: b.queue.identity.id, Epoch: b.queue.identity.epoch, Sequence: b.sequence,
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

// land settles a request's batches. The response is nil on an error and under acks=0.
func (p *Producer) land(f *flight, response *kmsg.ProduceResponse, requestErr error) {
	for _, b := range f.batches {
		offset, err := int64(-1), requestErr
		if response != nil {
			offset, err = p.resultFor(response, b.queue.Partition)
		}
		outOfOrder := errors.Is(err, kerr.OutOfOrderSequenceNumber)
		switch {
		case b.done: // it expired on the way
		case err == nil:
			p.finish(b, offset, nil)
			p.emit(Acked{Actor: p.env.Actor, Partition: b.queue.Partition, Messages: b.messages, FirstOffset: offset})
		case b.attempts > p.config.retries || p.transaction.state == transactionFatal:
			p.giveUp(b, err)
		case retriable(err) || outOfOrder && (!p.transactional() || !b.queue.isOldest(b)):
			b.queue.renumber = b.queue.renumber || outOfOrder && b.queue.isOldest(b)
			b.retryAt, p.stale = p.now().Add(p.network.retryBackoff), true
			b.queue.putBack(b)
			p.emit(SendFailed{Actor: p.env.Actor, Partition: b.queue.Partition, Messages: b.messages, Err: err})
		default:
			p.giveUp(b, err)
		}
	}
}

func (p *Producer) resultFor(response *kmsg.ProduceResponse, partition Partition) (int64, error) {
	for _, topic := range response.Topics {
		for _, result := range topic.Partitions {
			if result.Partition == partition.Index && p.topicName(topic.Topic, topic.TopicID) == partition.Topic {
				if result.ErrorCode != 0 {
					p.learnLeader(partition, result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch)
				}
				return result.BaseOffset, refusal(result.ErrorCode, result.ErrorMessage)
			}
		}
	}
	return -1, fmt.Errorf("%w: %w", kerr.UnknownTopicID, errEmptyResponse)
}

func (p *Producer) finish(b *sendBatch, firstOffset int64, err error) {
	b.done = true
	b.firstOffset = firstOffset
	b.err = err
	b.queue.remove(b)
	p.bufferedBytes -= b.bytes
}

func (p *Producer) giveUp(b *sendBatch, err error) {
	if b.done {
		return
	}
	p.finish(b, -1, err)
	b.queue.gap = b.queue.gap || b.sequence != noSequence
	p.emit(SendFailed{Actor: p.env.Actor, Partition: b.queue.Partition, Messages: b.messages, Err: err, Final: true})
	if p.transactional() && p.transaction.state != transactionAborting {
		p.failTransaction(err)
	}
}

// giveUpWaiting fails the batches that have never been sent.
func (p *Producer) giveUpWaiting(err error) {
	for _, queue := range p.queues {
		for _, b := range slices.Clone(queue.waiting) {
			if b.attempts == 0 || p.transaction.state == transactionFatal {
				p.giveUp(b, err)
			}
		}
	}
}
