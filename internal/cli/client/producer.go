package client

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/props"
)

// Producer is what Kafka's producer properties ask for: options for Connect, and what the tool itself must do.
type Producer struct {
	Options         []kgo.Opt
	Transactional   bool
	BatchBytes      int // flush before a batch passes this size; 0 leaves batching to the client
	MaxRequestBytes int
	TopicWait       time.Duration // how long a missing topic may take to appear
	DeliveryTimeout time.Duration
}

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

// ProducerProperties reads the properties of a producer.
func ProducerProperties(properties *props.Set) Producer {
	transactionalID := properties.Text("transactional.id", "")
	producer := Producer{
		Transactional:   properties.Has("transactional.id"),
		MaxRequestBytes: properties.Int("max.request.size", 1<<20, 1<<10, 1<<29),
		TopicWait:       properties.Millis("max.block.ms", 5*time.Second, 0),
		DeliveryTimeout: properties.Millis("delivery.timeout.ms", 2*time.Minute, time.Second),
	}
	if properties.Has("batch.size") {
		producer.BatchBytes = max(1, properties.Int("batch.size", 0, 0, math.MaxInt32))
	}
	producer.Options = append(acknowledgementOptions(properties),
		kgo.ProducerBatchCompression(codecs[properties.Choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")]),
		kgo.ProducerBatchMaxBytes(int32(producer.MaxRequestBytes)),
		kgo.BrokerMaxWriteBytes(int32(max(100<<20, 2*producer.MaxRequestBytes))),
		kgo.MaxBufferedBytes(properties.Int("buffer.memory", max(32<<20, producer.MaxRequestBytes), 1, math.MaxInt)),
		kgo.ProducerLinger(properties.Millis("linger.ms", 5*time.Millisecond, 0)),
		kgo.ProduceRequestTimeout(properties.Millis("request.timeout.ms", 30*time.Second, 100*time.Millisecond)),
		kgo.RecordDeliveryTimeout(producer.DeliveryTimeout),
		kgo.RecordRetries(properties.Int("retries", math.MaxInt32, 0, math.MaxInt32)),
	)
	if ClassName(properties.Peek("partitioner.class")) == "RoundRobinPartitioner" {
		properties.Text("partitioner.class", "")
		producer.Options = append(producer.Options, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	}
	if !producer.Transactional {
		// Without this, records in flight to a broker that has died would outlast delivery.timeout.ms for ever.
		producer.Options = append(producer.Options, kgo.AllowIdempotentProduceCancellation())
		return producer
	}
	if transactionalID == "" {
		properties.Fail("transactional.id", "is empty; give a name that no other running producer uses")
	}
	producer.Options = append(producer.Options,
		kgo.TransactionalID(transactionalID),
		kgo.TransactionTimeout(properties.Millis("transaction.timeout.ms", time.Minute, time.Millisecond)),
	)
	return producer
}

// acknowledgementOptions turns idempotence off for weaker acks, as Kafka does, unless it was asked for.
func acknowledgementOptions(properties *props.Set) []kgo.Opt {
	acks := properties.Choice("acks", "all", "-1", "1", "0")
	fromAll := acks == "all" || acks == "-1"
	idempotent := properties.Bool("enable.idempotence", fromAll)
	if idempotent && !fromAll {
		properties.Fail("enable.idempotence", "needs acks=all; remove one of the two")
	}
	if !idempotent && properties.Has("transactional.id") {
		properties.Fail("transactional.id", "needs acks=all and enable.idempotence=true; remove the other values")
	}
	if idempotent {
		return nil
	}
	required := kgo.AllISRAcks()
	switch acks {
	case "0":
		required = kgo.NoAck()
	case "1":
		required = kgo.LeaderAck()
	}
	inFlight := properties.Int("max.in.flight.requests.per.connection", 1, 1, math.MaxInt32)
	return []kgo.Opt{kgo.DisableIdempotentWrite(), kgo.RequiredAcks(required), kgo.MaxProduceRequestsInflightPerBroker(inFlight)}
}
