package broker

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// collector adds some of a node's metrics to a scrape. It must not wait for a commit or
// for another node, so that a node in trouble can still be watched.
type collector func(*Broker, *sched.Task, *metrics.Scrape)

var collectors []collector

// collect declares a collector. Any file may, beside the families that it reports.
func collect(c collector) collector {
	collectors = append(collectors, c)
	return c
}

// Collect adds the node's metrics to a scrape.
func (b *Broker) Collect(t *sched.Task, scrape *metrics.Scrape) {
	for _, c := range collectors {
		c(b, t, scrape)
	}
}

var _, _ = collect((*Broker).collectRequests), collect((*Broker).collectEvents)

var (
	requestDuration = metrics.Durations("weir_request_duration_seconds", "Time from a request's last byte to its response being ready. It includes the wait that a Fetch or JoinGroup asks for.", "api")
	requestBytes    = metrics.Counter("weir_request_bytes_total", "Bytes of requests.", "api")
	responseBytes   = metrics.Counter("weir_response_bytes_total", "Bytes of responses, with their records.", "api")
	responseErrors  = metrics.Counter("weir_response_errors_total", "Error codes in responses, one for each partition or other element that has one.", "api", "error")
	allErrors       = metrics.Counter("weir_errors_total", "The same errors as `weir_response_errors_total`, over all APIs. Every error has its series from the start, so use this one for alerts.", "error")

	openConnections     = metrics.Gauge("weir_connections", "Open client connections.")
	connectionLimit     = metrics.Gauge("weir_connections_limit", "The most connections that the settings, the memory and the descriptors allow.")
	acceptedConnections = metrics.Counter("weir_connections_total", "Client connections that were let in.")
	refusals            = metrics.Counter("weir_refusals_total", "Connections closed, and batches refused, for passing a limit.", "limit")
	panics              = metrics.Counter("weir_handler_panics_total", "Connections closed by a bug in Weir. The log has the stack.")
	heldMemory          = metrics.Gauge("weir_request_memory_bytes", "Memory charged to frames on their way in (receiving), and to decoded requests and unsent responses (working).", "pool")
	heldMemoryLimit     = metrics.Gauge("weir_request_memory_limit_bytes", "The size of each pool of request memory.", "pool")
	waitingFrames       = metrics.Gauge("weir_requests_waiting_for_memory", "Requests that are not being read, as the receiving pool is full.")

	recordsWritten    = metrics.Counter("weir_records_written_total", "Records that producers wrote, without retries that were recognised.")
	rebalances        = metrics.Counter("weir_rebalances_total", "Rebalances that completed, in groups of every type.")
	membersLeft       = metrics.Counter("weir_members_left_total", "Members that left a group or were removed.", "reason")
	transactionsEnded = metrics.Counter("weir_transactions_total", "Transactions decided: committed, aborted or timed-out.", "outcome")
	shareOutcomes     = metrics.Counter("weir_share_records_total", "Offsets of share groups that were acquired, or changed state for another cause.", "cause")
)

// counts is what the node has counted since it started.
type counts struct {
	byAPI    [kmsg.MaxKey + 1]apiCounts
	refusals [len(limitNames)]refusalCount
	panics   atomic.Int64

	records, rebalances                     atomic.Int64
	membersLeft, transactions, shareRecords metrics.Tally[string]
}

type apiCounts struct {
	duration                    metrics.Histogram
	requestBytes, responseBytes atomic.Int64
	errors                      metrics.Tally[int16]
}

func (a *apiCounts) countErrors(response kmsg.Response) {
	wire.EachError(response, func(code int16) {
		if kerr.TypedErrorForCode(code).Code != code { // an injected fault may have any number
			code = kerr.UnknownServerError.Code
		}
		a.errors.Add(code, 1)
	})
}

// startAtZero makes each series exist before its first event, which Prometheus's rate() would otherwise miss.
func (c *counts) startAtZero() {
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
	// Every pair of an API and an error would be too many.
	for _, api := range APIs() {
		c.byAPI[api.Key].errors.Add(kerr.KafkaStorageError.Code, 0)
	}
}

// observeForMetrics must come before anything takes a copy of the observer.
func (b *Broker) observeForMetrics() {
	b.counts.startAtZero()
	outer := b.options.Observer
	b.options.Observer = func(at time.Time, e event.Event) {
		b.counts.observe(e)
		outer.Emit(at, e)
	}
	b.storage.Observer = b.options.Observer
}

func (c *counts) observe(e event.Event) {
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

func (b *Broker) collectEvents(_ *sched.Task, s *metrics.Scrape) {
	s.Add(recordsWritten, b.counts.records.Load())
	s.Add(rebalances, b.counts.rebalances.Load())
	s.AddTally(membersLeft, &b.counts.membersLeft)
	s.AddTally(transactionsEnded, &b.counts.transactions)
	s.AddTally(shareOutcomes, &b.counts.shareRecords)
}

func (b *Broker) collectRequests(_ *sched.Task, s *metrics.Scrape) {
	byCode := map[int16]int64{}
	for key := range b.counts.byAPI {
		api, name := &b.counts.byAPI[key], kmsg.Key(key).Name()
		for code, count := range api.errors.All() {
			s.Add(responseErrors, count, name, kerr.TypedErrorForCode(code).Message)
			byCode[code] += count
		}
		if api.requestBytes.Load() == 0 {
			continue
		}
		s.AddHistogram(requestDuration, &api.duration, name)
		s.Add(requestBytes, api.requestBytes.Load(), name)
		s.Add(responseBytes, api.responseBytes.Load(), name)
	}
	for code := kerr.UnknownServerError.Code; code <= math.MaxUint8; code++ {
		if known := kerr.TypedErrorForCode(code); known != nil && known.Code == code {
			s.Add(allErrors, byCode[code], known.Message)
		}
	}
	for i, name := range limitNames {
		s.Add(refusals, b.counts.refusals[i].total.Load(), name)
	}
	s.Add(panics, b.counts.panics.Load())

	table := &b.connections
	open, accepted := table.count()
	most, _ := b.maxConnections()
	s.Add(openConnections, int64(open))
	s.Add(acceptedConnections, int64(accepted))
	s.Add(connectionLimit, int64(most))
	receiving, waiting := table.receiving.usage()
	s.Add(heldMemory, receiving, "receiving")
	s.Add(heldMemory, table.workingBytes.Load(), "working")
	s.Add(heldMemoryLimit, table.limits.receivingBytes, "receiving")
	s.Add(heldMemoryLimit, table.limits.workingBytes, "working")
	s.Add(waitingFrames, int64(waiting))
}
