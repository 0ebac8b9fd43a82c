package client

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// mustEnrol reports whether the coordinator has to hear of a partition before its
// leader gets a batch, as in the first generation of transactions.
func (p *Producer) mustEnrol(queue *sendQueue) bool {
	return p.network.firstGeneration && !queue.enrolled && len(queue.waiting) > 0
}

// enrolPartitions makes one attempt for all partitions that need it.
func (p *Producer) enrolPartitions(t *sched.Task) error {
	var partitions []Partition
	for _, queue := range p.queues {
		if p.mustEnrol(queue) {
			partitions = append(partitions, queue.Partition)
		}
	}
	request := &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.config.transactionalID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch}
	for topic, indexes := range indexesByTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: indexes})
	}
	p.enrolling = true
	err := p.enrol(func() error {
		_, err := askCoordinator(&p.base, t, transactionKey(p.config.transactionalID), request, func(response *kmsg.AddPartitionsToTxnResponse) (err error) {
			for _, topic := range response.Topics {
				for _, result := range topic.Partitions {
					if err == nil || errors.Is(err, kerr.OperationNotAttempted) {
						err = cmp.Or(coordinatorError(result.ErrorCode), err)
					}
				}
			}
			return err
		})
		return err
	})
	p.enrolling = false
	for _, partition := range partitions {
		p.queueFor(partition).enrolled = err == nil
	}
	return err
}

// enrol runs a request that starts the transaction. If it is unknown whether it
// did, only a new epoch can end the transaction for certain.
func (p *Producer) enrol(attempt func() error) error {
	x := &p.transaction
	err := attempt()
	if err == nil {
		x.started, x.inDoubt = true, false
	} else if !x.started {
		x.inDoubt = true
	}
	return err
}

// SendOffsetsToTransaction makes a commit of the consumer's offsets a part of the
// open transaction.
func (p *Producer) SendOffsetsToTransaction(t *sched.Task, as GroupMetadata, offsets ...Offset) error {
	defer p.enter()()
	if err := p.transaction.require(transactionOpen); err != nil || len(offsets) == 0 {
		return err
	}
	askedAt, enrolled := p.now(), !p.network.firstGeneration
	p.transaction.started = p.transaction.started || enrolled
	offsets = sortedOffsets(offsets)
	err := p.retry(t, askedAt.Add(p.config.maxBlock), func() error {
		if !enrolled {
			if err := p.enrol(func() error { return p.enrolGroup(t, as.Group) }); err != nil {
				return err
			}
			enrolled = true
		}
		return p.commitInTransaction(t, as, offsets)
	})
	if isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration) {
		err = fmt.Errorf("%w: %w", ErrCommitFailed, err)
	}
	err = p.settle(err)
	p.emit(Committed{Actor: p.env.Actor, Group: as.Group, Offsets: offsets, Cause: ByTransaction, AskedAt: askedAt, Err: err})
	return err
}

func (p *Producer) enrolGroup(t *sched.Task, group string) error {
	request := &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.config.transactionalID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch, Group: group}
	_, err := askCoordinator(&p.base, t, transactionKey(p.config.transactionalID), request,
		func(response *kmsg.AddOffsetsToTxnResponse) error { return coordinatorError(response.ErrorCode) })
	return err
}

func (p *Producer) commitInTransaction(t *sched.Task, as GroupMetadata, offsets []Offset) error {
	request := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.config.transactionalID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch,
		Group: as.Group, Generation: as.Generation, MemberID: as.MemberID, InstanceID: optional(as.InstanceID),
	}
	for name, run := range byTopic(offsets, offsetPartition) {
		topic := kmsg.TxnOffsetCommitRequestTopic{Topic: name}
		for _, o := range run {
			topic.Partitions = append(topic.Partitions,
				kmsg.TxnOffsetCommitRequestTopicPartition{Partition: o.Index, Offset: o.Offset, LeaderEpoch: -1, Metadata: new("")})
		}
		request.Topics = append(request.Topics, topic)
	}
	_, err := askCoordinator(&p.base, t, groupKey(as.Group), request, func(response *kmsg.TxnOffsetCommitResponse) (err error) {
		for _, topic := range response.Topics {
			for _, result := range topic.Partitions {
				err = cmp.Or(err, coordinatorError(result.ErrorCode))
			}
		}
		return err
	})
	return err
}
