package broker

import (
	"cmp"
	"math"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/storage/partition"
)

// This file shares out the node's memory. docs/limits.md gives the reasons for each share.

const (
	// ampleMemoryBytes is assumed where the memory is not known. It lowers no fixed limit.
	ampleMemoryBytes = 8 << 30
	// leastMemoryBytes keeps every limit above what clients send by default.
	leastMemoryBytes = 128 << 20
	// connectionBytes is a connection's two stacks, its buffer, and a small request.
	connectionBytes = 48 << 10
)

// What a partition that has been written to takes, alone and as a replica.
const partitionBytes, replicaBytes = 4 << 10, 16 << 10

// memoryBytes is what the node sizes its limits by.
func (o *Options) memoryBytes() int64 {
	return max(cmp.Or(o.MemoryBytes, ampleMemoryBytes), leastMemoryBytes)
}

// fittedSettings lowers the defaults that would not fit the node's memory. docs/limits.md has the shares.
func (o *Options) fittedSettings() config.Values {
	perPartition := int64(partitionBytes)
	if !o.runsAlone() {
		perPartition = replicaBytes
	}
	values := config.CapDefault(o.Settings, config.MaxPartitions, int(o.memoryBytes()/4/perPartition))
	return config.CapDefault(values, config.CleanerDedupeBufferBytes, o.memoryBytes()/16)
}

// tableBytes is the share of each of the metadata's tables: ACLs, users and settings.
func (o *Options) tableBytes() int64 { return o.memoryBytes() / 32 }

func (o *Options) auditBytes() int64 { return o.memoryBytes() / 8 }

// uncommittedBytes is the budget for writes that await their commit on other nodes.
func (o *Options) uncommittedBytes() int64 { return min(o.memoryBytes()/16, 64<<20) }

// requestBytes is the most that one request may take at any stage.
func (o *Options) requestBytes() int { return int(min(o.memoryBytes()/16, math.MaxInt32)) }

func (o *Options) inflatedBytes() int { return min(batch.MaxDecompressedBytes, o.requestBytes()) }

// inflatingBatches is how many may be inflated at once.
func (o *Options) inflatingBatches() int64 { return min(max(o.memoryBytes()>>27, 2), 8) }

// sessionPartitions bounds the partitions of all fetch sessions together.
func (o *Options) sessionPartitions() int { return o.requestBytes() / wire.ElementBytes * 2 }

func (o *Options) connectionLimits() conn.Limits {
	memory := o.memoryBytes()
	limits := conn.Limits{
		Limits: wire.Limits{
			RequestBytes:    min(config.SocketRequestMaxBytes.Get(o.Settings), o.requestBytes()),
			RecordlessBytes: int(min(wire.MaxRecordlessBytes, memory/512)),
			Elements:        min(wire.MaxElements, o.requestBytes()/wire.ElementBytes),
		},
		Connections:    int(memory / 2 / connectionBytes),
		Sockets:        o.maxSockets(),
		ReceivingBytes: memory / 8,
		DecodingBytes:  memory / 16,
		WorkingBytes:   memory / 8,
	}
	if queued := config.QueuedMaxRequestBytes.Get(o.Settings); queued > 0 {
		limits.ReceivingBytes = min(limits.ReceivingBytes, queued)
	}
	return limits
}

// budgets bound the state that clients can make a node keep.
type budgets struct {
	coordinators.Budgets
	producers *partition.Budget
}

func (o *Options) budgets() (b budgets) {
	memory := o.memoryBytes()
	b.producers = partition.NewBudget(memory/4, "producer ids", "reuse producers, lower producer.id.expiration.ms")
	b.Groups = coord.Memory{
		Stored: partition.NewBudget(memory/8, "groups and offsets", "delete unused groups"),
		Live:   partition.NewBudget(memory/16, "members of groups", "stop some consumers"),
	}
	b.Transactions = coord.Memory{
		Stored: partition.NewBudget(memory/16, "transactional ids", "reuse ids, lower transactional.id.expiration.ms"),
		Live:   partition.NewBudget(memory/32, "partitions in open transactions", "end some transactions"),
	}
	b.Shares.Stored = partition.NewBudget(memory/32, "partitions of share groups", "delete unused share groups")
	return b
}
