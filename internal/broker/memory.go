package broker

import (
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/storage/partition"
)

// This file shares out the node's memory. docs/limits.md gives the reasons for each share.

// What a partition that has been written to takes, alone and as a replica.
const partitionBytes, replicaBytes = 4 << 10, 8 << 10

// What each kind of stored state may take, in sixty-fourths of the memory.
const (
	allShares = 64

	partitionShares       = 8
	producerShares        = 8
	groupShares           = 4
	auditShares           = 4
	memberShares          = 2
	transactionalIDShares = 2
	compactionShares      = 2
	openTransactionShares = 1
	shareStateShares      = 1
	tableShares           = 1 // for each of three

	stateShares = partitionShares + producerShares + groupShares + auditShares + memberShares + transactionalIDShares +
		compactionShares + openTransactionShares + shareStateShares + 3*tableShares
	// This does not compile unless all of it together fits in the three fifths that the collector aims at.
	_ uint = allShares*3/5 - stateShares
)

func (o *Options) stateBytes(shares int64) int64 { return o.memoryBytes() / allShares * shares }

// memoryBytes is what the node sizes its limits by.
func (o *Options) memoryBytes() int64 { return conn.AssumedMemory(o.MemoryBytes) }

// fittedSettings lowers the defaults that would not fit the node's memory. docs/limits.md has the shares.
func (o *Options) fittedSettings() config.Values {
	perPartition := int64(partitionBytes)
	if !o.runsAlone() {
		perPartition = replicaBytes
	}
	values := config.CapDefault(o.Settings, config.MaxPartitions, int(o.stateBytes(partitionShares)/perPartition))
	return config.CapDefault(values, config.CleanerDedupeBufferBytes, o.stateBytes(compactionShares))
}

// tableBytes is the share of each of the metadata's tables: ACLs, users and settings.
func (o *Options) tableBytes() int64 { return o.stateBytes(tableShares) }

func (o *Options) auditBytes() int64 { return o.stateBytes(auditShares) }

// uncommittedBytes is the budget for writes that await their commit on other nodes.
func (o *Options) uncommittedBytes() int64 { return min(o.memoryBytes()/16, 64<<20) }

// requestBytes is the most that one request may take at any stage.
func (o *Options) requestBytes() int { return conn.RequestBytes(o.memoryBytes()) }

func (o *Options) inflatedBytes() int { return min(batch.MaxDecompressedBytes, o.requestBytes()) }

// inflatingBatches is how many may be inflated at once.
func (o *Options) inflatingBatches() int64 { return min(max(o.memoryBytes()>>27, 2), 8) }

// sessionPartitions bounds the partitions of all fetch sessions together.
func (o *Options) sessionPartitions() int { return o.requestBytes() / wire.ElementBytes * 2 }

// budgets bound the state that clients can make a node keep.
type budgets struct {
	coordinators.Budgets
	producers *partition.Budget
}

func (o *Options) budgets() (b budgets) {
	b.producers = partition.NewBudget(o.stateBytes(producerShares), "producer ids", "reuse producers, lower producer.id.expiration.ms")
	b.Groups = coord.Memory{
		Stored: partition.NewBudget(o.stateBytes(groupShares), "groups and offsets", "delete unused groups"),
		Live:   partition.NewBudget(o.stateBytes(memberShares), "members of groups", "stop some consumers"),
	}
	b.Transactions = coord.Memory{
		Stored: partition.NewBudget(o.stateBytes(transactionalIDShares), "transactional ids", "reuse ids, lower transactional.id.expiration.ms"),
		Live:   partition.NewBudget(o.stateBytes(openTransactionShares), "partitions in open transactions", "end some transactions"),
	}
	b.Shares.Stored = partition.NewBudget(o.stateBytes(shareStateShares), "partitions of share groups", "delete unused share groups")
	return b
}
