package broker

import (
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

var (
	stateMemory = metrics.Gauge("weir_state_memory_bytes",
		"Memory charged to each pool of stored state: acls, groups, members, open_transactions, producers, settings, share_state, transactional_ids and users.", "pool")
	stateMemoryLimit = metrics.Gauge("weir_state_memory_limit_bytes", "The size of each pool of state memory. At it, new state is refused.", "pool")
)

// Collect adds the node's metrics to a scrape. No part waits for a commit or for
// another node, so that a node in trouble can still be watched.
func (b *Broker) Collect(t *sched.Task, scrape *metrics.Scrape) {
	b.Connections.Collect(scrape)
	b.Node.Collect(scrape)
	b.Coordinators.Collect(t, scrape)
	b.Auditor.Collect(scrape)
	b.counts.Collect(scrape)
	b.collectStoredState(scrape)
	b.collectIntegrity(scrape)
}

func (b *Broker) collectStoredState(s *metrics.Scrape) {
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
	addBudget("groups", b.budgets.Groups.Stored)
	addBudget("members", b.budgets.Groups.Live)
	addBudget("open_transactions", b.budgets.Transactions.Live)
	addBudget("producers", b.budgets.producers)
	add("settings", tables.Settings, b.options.tableBytes())
	addBudget("share_state", b.budgets.Shares.Stored)
	addBudget("transactional_ids", b.budgets.Transactions.Stored)
	add("users", tables.Users, b.options.tableBytes())
}
