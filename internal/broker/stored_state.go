package broker

import (
	"cmp"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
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
	if o.Cluster != nil {
		perPartition = replicaBytes
	}
	values := config.CapDefault(o.Settings, config.MaxPartitions, int(o.memoryBytes()/4/perPartition))
	return config.CapDefault(values, config.CleanerDedupeBufferBytes, o.memoryBytes()/16)
}

// budgets gives each kind of state its own share of the memory, so that a flood of one kind leaves room for the others.
type budgets struct{ groups, transactions, shares coord.Memory }

// tableBytes is the share of each of the metadata's tables: ACLs, users and settings.
func (o *Options) tableBytes() int64 { return o.memoryBytes() / 32 }

func (b *Broker) makeBudgets() {
	memory := b.options.memoryBytes()
	b.storage.Producers = partition.NewBudget(memory/4, "producer ids", "reuse producers, lower producer.id.expiration.ms")
	b.budgets.groups = coord.Memory{
		Stored: partition.NewBudget(memory/8, "groups and offsets", "delete unused groups"),
		Live:   partition.NewBudget(memory/16, "members of groups", "stop some consumers"),
	}
	b.budgets.transactions = coord.Memory{
		Stored: partition.NewBudget(memory/16, "transactional ids", "reuse ids, lower transactional.id.expiration.ms"),
		Live:   partition.NewBudget(memory/32, "partitions in open transactions", "end some transactions"),
	}
	b.budgets.shares.Stored = partition.NewBudget(memory/32, "partitions of share groups", "delete unused share groups")
}

var (
	_ = collect((*Broker).collectStoredState)

	stateMemory = metrics.Gauge("weir_state_memory_bytes",
		"Memory charged to each pool of stored state: acls, groups, members, open_transactions, producers, settings, share_state, transactional_ids and users.", "pool")
	stateMemoryLimit = metrics.Gauge("weir_state_memory_limit_bytes", "The size of each pool of state memory. At it, new state is refused.", "pool")
)

func (b *Broker) collectStoredState(_ *sched.Task, s *metrics.Scrape) {
	add := func(pool string, used, limit int64) {
		s.Add(stateMemory, used, pool)
		s.Add(stateMemoryLimit, limit, pool)
	}
	addBudget := func(pool string, budget *partition.Budget) {
		used, limit := budget.Usage()
		add(pool, used, limit)
	}
	tables := b.Image().TableBytes()
	add("acls", tables.ACLs, b.options.tableBytes())
	addBudget("groups", b.budgets.groups.Stored)
	addBudget("members", b.budgets.groups.Live)
	addBudget("open_transactions", b.budgets.transactions.Live)
	addBudget("producers", b.storage.Producers)
	add("settings", tables.Settings, b.options.tableBytes())
	addBudget("share_state", b.budgets.shares.Stored)
	addBudget("transactional_ids", b.budgets.transactions.Stored)
	add("users", tables.Users, b.options.tableBytes())
}
