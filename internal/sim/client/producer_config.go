package client

import (
	"math"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
)

// maxIdempotentInFlight is how many batches a broker remembers of each producer.
const maxIdempotentInFlight = 5

type producerConfig struct {
	network                                      networkConfig
	acks                                         int16
	idempotent                                   bool
	retries, maxInFlight                         int
	batchBytes, maxRequestBytes, bufferBytes     int
	linger, deliveryTimeout, maxBlock            time.Duration
	codec                                        batch.Codec
	transactionalID                              string
	transactionTimeout                           time.Duration
	onlyFirstGeneration, partitionerIgnoringKeys bool
}

func readProducerConfig(r *reader) producerConfig {
	c := producerConfig{
		acks:                    map[string]int16{"all": -1, "-1": -1, "0": 0, "1": 1}[r.text("acks", "all", "all", "-1", "0", "1")],
		idempotent:              r.boolean("enable.idempotence", true),
		retries:                 r.integer("retries", math.MaxInt32, 0),
		maxInFlight:             r.integer("max.in.flight.requests.per.connection", maxIdempotentInFlight, 1),
		batchBytes:              r.integer("batch.size", 16<<10, 0),
		maxRequestBytes:         r.integer("max.request.size", 1<<20, 0),
		bufferBytes:             r.integer("buffer.memory", 32<<20, 0),
		linger:                  r.duration("linger.ms", 5, 0),
		deliveryTimeout:         r.duration("delivery.timeout.ms", 120_000, 0),
		maxBlock:                r.duration("max.block.ms", 60_000, 0),
		partitionerIgnoringKeys: r.boolean("partitioner.ignore.keys", false),
		transactionalID:         r.text("transactional.id", ""),
		transactionTimeout:      r.duration("transaction.timeout.ms", 60_000, 1),
		// 1 plays a client from before KIP-890, whatever the broker offers.
		onlyFirstGeneration: r.text("weir.transaction.version", "2", "1", "2") == "1",
	}
	c.codec, _ = batch.CodecNamed(r.text("compression.type", "none", "none", "gzip", "snappy", "lz4", "zstd"))
	clientID := "producer-1"
	if c.transactionalID != "" {
		clientID = "producer-" + c.transactionalID
	}
	c.network = readNetworkConfig(r, clientID)
	c.network.autoCreateTopics = true

	if least := c.linger + c.network.requestTimeout; c.deliveryTimeout < least {
		if r.has("delivery.timeout.ms") {
			r.refuse("delivery.timeout.ms", "must be at least linger.ms + request.timeout.ms, which is %d", least.Milliseconds())
		}
		c.deliveryTimeout = least
	}
	if c.idempotent && (c.acks != -1 || c.retries == 0) {
		if r.has("enable.idempotence") {
			r.refuse("enable.idempotence", "needs acks=all and retries above 0")
		}
		c.idempotent = false
	}
	if c.idempotent && c.maxInFlight > maxIdempotentInFlight {
		r.refuse("max.in.flight.requests.per.connection", "must be at most %d, or set enable.idempotence=false", maxIdempotentInFlight)
	}
	if c.transactionalID != "" && !c.idempotent {
		r.refuse("transactional.id", "needs idempotence, and so acks=all and retries above 0")
	}
	return c
}
