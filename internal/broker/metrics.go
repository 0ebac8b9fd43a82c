package broker

import (
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

var (
	recordsWritten    = metrics.Counter("weir_records_written_total", "Records that producers wrote, without retries that were recognised.")
	rebalances        = metrics.Counter("weir_rebalances_total", "Rebalances that completed, in groups of every type.")
	membersLeft       = metrics.Counter("weir_members_left_total", "Members that left a group or were removed.", "reason")
	transactionsEnded = metrics.Counter("weir_transactions_total", "Transactions decided: committed, aborted or timed-out.", "outcome")
	shareOutcomes     = metrics.Counter("weir_share_records_total", "Offsets of share groups that were acquired, or changed state for another cause.", "cause")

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
	b.counts.collect(scrape)
	b.collectStoredState(scrape)
	b.collectIntegrity(scrape)
}

// eventCounts is what has been counted from events since the node started.
type eventCounts struct {
	records, rebalances                     atomic.Int64
	membersLeft, transactions, shareRecords metrics.Tally[string]
}

// startAtZero makes each series exist before its first event, which Prometheus's rate() would otherwise miss.
func (c *eventCounts) startAtZero() {
	for _, outcome := range []string{"committed", "aborted", "timed-out"} {
		c.transactions.Add(outcome, 0)
	}
	for _, reason := range event.LeaveReasons {
		c.membersLeft.Add(string(reason), 0)
	}
	c.shareRecords.Add("acquired", 0)
	for _, cause := range event.ShareCauses {
		c.shareRecords.Add(string(cause), 0)
	}
}

func (c *eventCounts) observe(_ time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Written:
		if !e.Duplicate {
			c.records.Add(e.LastOffset - e.FirstOffset + 1)
		}
	case event.RebalanceCompleted:
		c.rebalances.Add(1)
	case event.MemberLeft:
		c.membersLeft.Add(string(e.Reason), 1)
	case event.TransactionDecided:
		outcome := "aborted"
		if e.Commit {
			outcome = "committed"
		} else if e.By == event.DecidedByTimeout {
			outcome = "timed-out"
		}
		c.transactions.Add(outcome, 1)
	case event.ShareAcquired:
		for _, r := range e.Ranges {
			c.shareRecords.Add("acquired", r.LastOffset-r.FirstOffset+1)
		}
	case event.ShareChanged:
		c.shareRecords.Add(string(e.Cause), e.LastOffset-e.FirstOffset+1)
	}
}

func (c *eventCounts) collect(s *metrics.Scrape) {
	s.Add(recordsWritten, c.records.Load())
	s.Add(rebalances, c.rebalances.Load())
	s.AddTally(membersLeft, &c.membersLeft)
	s.AddTally(transactionsEnded, &c.transactions)
	s.AddTally(shareOutcomes, &c.shareRecords)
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
