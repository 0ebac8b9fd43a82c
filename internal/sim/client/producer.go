package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// Message is a record to be written.
type Message struct {
	Topic string
	// Partition is nil to leave the choice to the producer.
	Partition  *int32
	Key, Value []byte
	Headers    []batch.Header
	// Timestamp is the time of Send if it is zero.
	Timestamp time.Time
}

// size is close to what the message takes in a batch before compression.
func (m Message) size() int {
	const recordOverheadBytes, headerOverheadBytes = 7, 2
	size := recordOverheadBytes + len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += headerOverheadBytes + len(h.Key) + len(h.Value)
	}
	return size
}

// Producer batches messages and writes them in the background.
type Producer struct {
	base
	config producerConfig

	queues        []*sendQueue // in order of partition
	sticky        map[string]stickyChoice
	bufferedBytes int
	flushes       int                  // callers that want batches sent without lingering
	inFlight      map[string][]*flight // by broker, oldest first
	pausedUntil   time.Time            // after a failure that concerns no one batch
	identity      identity
	transaction   transaction
	enrolling     bool // an AddPartitionsToTxn is on its way
}

// NewProducer returns a producer that lives in scope.
func NewProducer(scope *sched.Scope, env Env, properties Properties) (*Producer, error) {
	config, err := parse(properties, readProducerConfig)
	if err != nil {
		return nil, err
	}
	p := &Producer{config: config, sticky: map[string]stickyChoice{}, inFlight: map[string][]*flight{}, identity: noIdentity}
	p.start(scope, env, config.network)
	p.background("sender", p.keepSending)
	return p, nil
}

// Delivery is the future outcome of one Send.
type Delivery struct {
	Partition
	producer *Producer
	batch    *sendBatch
	index    int
}

// Wait returns the message's offset, which is -1 under acks=0.
func (d Delivery) Wait(t *sched.Task) (int64, error) {
	defer d.producer.enter()()
	err := d.producer.await(t, sched.Forever, func() bool { return d.batch.done })
	err = cmp.Or(err, d.batch.err)
	if err != nil || d.batch.firstOffset < 0 {
		return -1, err
	}
	return d.batch.firstOffset + int64(d.index), nil
}

// Send adds a message to a batch. It waits, for up to max.block.ms, only for the
// topic's metadata and for room in the buffer.
func (p *Producer) Send(t *sched.Task, m Message) (Delivery, error) {
	defer p.enter()()
	size := m.size()
	if limit := min(p.config.maxRequestBytes, p.config.bufferBytes); batch.HeaderBytes+size > limit {
		return Delivery{}, fmt.Errorf("%w: the message takes %d bytes, over max.request.size or buffer.memory", kerr.MessageTooLarge, size)
	}
	deadline := p.now().Add(p.config.maxBlock)
	if err := p.awaitTopic(t, deadline, m); err != nil {
		return Delivery{}, err
	}
	if err := p.await(t, deadline, func() bool { return p.bufferedBytes+size <= p.config.bufferBytes }); err != nil {
		return Delivery{}, fmt.Errorf("waiting for room in buffer.memory: %w", err)
	}
	if p.transactional() {
		if err := p.transaction.require(transactionOpen); err != nil {
			return Delivery{}, err
		}
		p.transaction.started = p.transaction.started || !p.network.firstGeneration
	}
	if m.Timestamp.IsZero() {
		m.Timestamp = p.now()
	}
	queue := p.queueFor(Partition{Topic: m.Topic, Index: p.choosePartition(m, max(1, len(p.topics[m.Topic].leaders)))})
	b := queue.add(m, p.now(), p.config.batchBytes)
	p.bufferedBytes += size
	return Delivery{Partition: queue.Partition, producer: p, batch: b, index: len(b.messages) - 1}, nil
}

func (p *Producer) awaitTopic(t *sched.Task, deadline time.Time, m Message) error {
	needed := Partition{Topic: m.Topic, Index: *cmp.Or(m.Partition, new(int32))}
	refused := func() bool { return p.topics[m.Topic].err != nil && !retriable(p.topics[m.Topic].err) }
	err := p.await(t, deadline, func() bool { return p.leader(needed) != "" || refused() })
	err = errors.Join(err, p.topics[m.Topic].err)
	if err != nil {
		return fmt.Errorf("finding partition %d of %s: %w", needed.Index, m.Topic, err)
	}
	return nil
}

func (p *Producer) queueFor(partition Partition) *sendQueue {
	at, found := slices.BinarySearchFunc(p.queues, partition, func(q *sendQueue, target Partition) int {
		return comparePartitions(q.Partition, target)
	})
	if !found {
		p.queues = slices.Insert(p.queues, at, &sendQueue{Partition: partition, identity: noIdentity})
	}
	return p.queues[at]
}

// Flush sends everything at once, and waits until each batch has succeeded or
// been given up.
func (p *Producer) Flush(t *sched.Task) error {
	defer p.enter()()
	return p.flush(t, sched.Forever)
}

func (p *Producer) flush(t *sched.Task, deadline time.Time) error {
	p.flushes++
	defer func() { p.flushes-- }()
	return p.await(t, deadline, func() bool { return p.bufferedBytes == 0 })
}

// Close flushes, aborts a transaction that is still open, and drops the connections.
func (p *Producer) Close(t *sched.Task) error {
	defer p.scope.Cancel()
	defer p.enter()()
	err := p.flush(t, sched.Forever)
	if state := p.transaction.state; err == nil && (state == transactionOpen || state == transactionFailed) {
		err = p.endTransaction(t, StepAbort)
	}
	return err
}

func (p *Producer) transactional() bool { return p.config.transactionalID != "" }
