// Package eventcount has the metrics that are counted from events.
package eventcount

import (
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
)

var (
	recordsWritten    = metrics.Counter("weir_records_written_total", "Records that producers wrote, without retries that were recognised.")
	rebalances        = metrics.Counter("weir_rebalances_total", "Rebalances that completed, in groups of every type.")
	membersLeft       = metrics.Counter("weir_members_left_total", "Members that left a group or were removed.", "reason")
	transactionsEnded = metrics.Counter("weir_transactions_total", "Transactions decided: committed, aborted or timed-out.", "outcome")
	shareOutcomes     = metrics.Counter("weir_share_records_total", "Offsets of share groups that were acquired, or changed state for another cause.", "cause")
)

// Counts is what has been counted since the start. It is safe for concurrent use.
type Counts struct {
	records, rebalances                     atomic.Int64
	membersLeft, transactions, shareRecords metrics.Tally[string]
}

// New makes each series exist before its first event, which Prometheus's rate() would otherwise miss.
func New() *Counts {
	c := new(Counts)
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
	return c
}

// Observe is an event.Observer.
func (c *Counts) Observe(_ time.Time, e event.Event) {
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

// Collect adds the counts to a scrape.
func (c *Counts) Collect(s *metrics.Scrape) {
	s.Add(recordsWritten, c.records.Load())
	s.Add(rebalances, c.rebalances.Load())
	s.AddTally(membersLeft, &c.membersLeft)
	s.AddTally(transactionsEnded, &c.transactions)
	s.AddTally(shareOutcomes, &c.shareRecords)
}
