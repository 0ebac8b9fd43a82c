package clients

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"

	"github.com/weirmq/weir/test/fixture"
)

type saramaClient struct{ rack string }

func (saramaClient) produce(t *testing.T, job write) {
	t.Helper()
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // a SyncProducer refuses to start without
	if fixture.AgainstKafka() {
		config.Producer.RequiredAcks = sarama.WaitForAll // or a cluster answers before the records can be read
	}
	if job.codec != "" {
		fixture.Must(t, config.Producer.Compression.UnmarshalText([]byte(job.codec)))
	}
	if job.transactionalID != "" {
		config.Producer.Transaction.ID = job.transactionalID
		config.Producer.Idempotent = true
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Net.MaxOpenRequests = 1
	}
	producer, err := sarama.NewSyncProducer([]string{job.address}, config)
	fixture.Must(t, err)
	defer func() { fixture.Must(t, producer.Close()) }()

	var messages []*sarama.ProducerMessage
	for _, pair := range job.pairs {
		key, value, _ := strings.Cut(pair, ":")
		messages = append(messages, &sarama.ProducerMessage{
			Topic: job.topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(value),
		})
	}
	if producer.IsTransactional() {
		fixture.Must(t, producer.BeginTxn())
	}
	fixture.Must(t, producer.SendMessages(messages))
	if producer.IsTransactional() {
		fixture.Must(t, producer.CommitTxn())
	}
}

func (c saramaClient) consume(t *testing.T, job read, deliver func(string)) func() {
	t.Helper()
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.RackID = c.rack
	group, err := sarama.NewConsumerGroup([]string{job.address}, job.group, config)
	fixture.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var consuming sync.WaitGroup
	consuming.Go(func() {
		for ctx.Err() == nil { // Consume returns at each rebalance
			if err := group.Consume(ctx, []string{job.topic}, saramaHandler(deliver)); err != nil && ctx.Err() == nil {
				t.Errorf("consuming: %v", err)
				return
			}
		}
	})
	return func() {
		cancel()
		consuming.Wait()
		fixture.Must(t, group.Close())
	}
}

type saramaHandler func(line string)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (deliver saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		deliver(deliveryLine(message.Partition, message.Offset, message.Key, message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}
