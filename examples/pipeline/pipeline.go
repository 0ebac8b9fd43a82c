package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	inputTopic  = "orders"
	outputTopic = "orders-enriched"
	group       = "enrichers"

	recordsPerTransaction = 100
	transactionTimeout    = 30 * time.Second
)

type pipeline struct {
	broker          string
	transactionalID string
	transform       func(*kgo.Record) (*kgo.Record, error)
	logger          *slog.Logger
}

// run processes orders until ctx ends.
func (p *pipeline) run(ctx context.Context) error {
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(p.broker),
		kgo.TransactionalID(p.transactionalID),
		kgo.TransactionTimeout(transactionTimeout),
		kgo.ConsumerGroup(group),
		// As a static member, a restarted instance need not wait for its old session to lapse.
		kgo.InstanceID(p.transactionalID),
		kgo.ConsumeTopics(inputTopic),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		return err
	}
	defer session.Close()
	// This fences an earlier instance and aborts what it left open. Until then, the
	// offsets that it had sent would keep the group from reading.
	if _, _, err := session.Client().ProducerID(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("taking the transactional id from %s: %w", p.broker, err)
	}
	for {
		fetches := session.PollRecords(ctx, recordsPerTransaction)
		if ctx.Err() != nil {
			return nil
		}
		fetches.EachError(func(topic string, partition int32, err error) {
			p.logger.Warn("cannot read", "topic", topic, "partition", partition, "error", err)
		})
		if inputs := fetches.Records(); len(inputs) > 0 {
			if err := p.transact(ctx, session, inputs); err != nil {
				return err
			}
		}
	}
}

// transact writes the inputs' results and moves the group past them, or does neither.
func (p *pipeline) transact(ctx context.Context, session *kgo.GroupTransactSession, inputs []*kgo.Record) error {
	// A request to stop lets the transaction finish.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transactionTimeout)
	defer cancel()
	if err := session.Begin(); err != nil {
		return err
	}
	failure := p.write(ctx, session, inputs)
	// End adds the input offsets to the transaction. If it aborts, which it also does
	// after a rebalance, it rewinds to the committed offsets, so the inputs come again.
	committed, err := session.End(ctx, kgo.TransactionEndTry(failure == nil))
	switch {
	case err != nil:
		return fmt.Errorf("ending a transaction: %w", errors.Join(err, failure))
	case committed:
		p.logger.Info("committed", "orders", len(inputs))
	default:
		p.logger.Warn("aborted; the orders will be read again", "orders", len(inputs), "error", failure)
	}
	return nil
}

func (p *pipeline) write(ctx context.Context, session *kgo.GroupTransactSession, inputs []*kgo.Record) error {
	var outputs []*kgo.Record
	for _, input := range inputs {
		output, err := p.transform(input)
		if err != nil {
			return err
		}
		outputs = append(outputs, output)
	}
	return session.ProduceSync(ctx, outputs...).FirstErr()
}
