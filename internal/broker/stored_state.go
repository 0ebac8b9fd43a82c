package broker

import (
	"cmp"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/metrics"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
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

func (b *Broker) makeBudgets() {
	b.storage.Producers = partition.NewBudget(b.options.memoryBytes() / 4)
	b.coordinatorMemory = partition.NewBudget(b.options.memoryBytes() / 8)
}

var (
	_ = collect((*Broker).collectStoredState)

	stateMemory      = metrics.Gauge("weir_state_memory_bytes", "Memory charged to producer ids (producers), and to groups, offsets, transactional ids and share state (coordinators).", "pool")
	stateMemoryLimit = metrics.Gauge("weir_state_memory_limit_bytes", "The size of each pool of state memory. At it, new state is refused.", "pool")
)

func (b *Broker) collectStoredState(_ *sched.Task, s *metrics.Scrape) {
	add := func(pool string, budget *partition.Budget) {
		used, limit := budget.Usage()
		s.Add(stateMemory, used, pool)
		s.Add(stateMemoryLimit, limit, pool)
	}
	add("coordinators", b.coordinatorMemory)
	add("producers", b.storage.Producers)
}
