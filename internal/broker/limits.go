package broker

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/wire"
)

const (
	// ampleMemoryBytes is assumed where the memory is not known. It lowers no fixed limit.
	ampleMemoryBytes = 8 << 30
	// leastMemoryBytes keeps every limit above what clients send by default.
	leastMemoryBytes = 128 << 20
	// connectionBytes is a connection's two stacks, its buffer, and a small request.
	connectionBytes = 48 << 10
)

// limits shares out the node's memory. docs/limits.md gives the reasons for each share.
type limits struct {
	wire.Limits
	connections       int
	receivingBytes    int64
	decodingBytes     int64
	workingBytes      int64
	inflatedBytes     int
	inflatingBatches  int64
	sessionPartitions int
}

func (o *Options) limits() limits {
	memory := o.memoryBytes()
	oneRequest := int(min(memory/16, math.MaxInt32))
	l := limits{
		Limits: wire.Limits{
			RequestBytes:    min(config.SocketRequestMaxBytes.Get(o.Settings), oneRequest),
			RecordlessBytes: int(min(wire.MaxRecordlessBytes, memory/512)),
			Elements:        min(wire.MaxElements, oneRequest/wire.ElementBytes),
		},
		connections:       int(memory / 2 / connectionBytes),
		receivingBytes:    memory / 8,
		decodingBytes:     memory / 16,
		workingBytes:      memory / 8,
		inflatedBytes:     min(batch.MaxDecompressedBytes, oneRequest),
		inflatingBatches:  min(max(memory>>27, 2), 8),
		sessionPartitions: min(maxSessionPartitions, oneRequest/wire.ElementBytes*2),
	}
	if queued := config.QueuedMaxRequestBytes.Get(o.Settings); queued > 0 {
		l.receivingBytes = min(l.receivingBytes, queued)
	}
	return l
}

// limit is a reason to refuse a client.
type limit int

const (
	limitConnections limit = iota
	limitConnectionsPerAddress
	limitRequestSize
	limitRequestElements
	limitDecompressedSize
	limitSlowRequest
	limitWorkingMemory
	limitIdle
	limitProtocol
)

var limitNames = [...]string{
	"connections", "connections_per_ip", "request_size", "request_elements", "decompressed_size",
	"slow_request", "working_memory", "idle", "protocol",
}

// refusalCount also keeps a flood of refusals from flooding the log.
type refusalCount struct {
	total          atomic.Int64
	minute, logged atomic.Int64
}

const maxLoggedRefusalsPerMinute = 30

// count tells whether the refusal should be logged.
func (r *refusalCount) count(now time.Time) bool {
	r.total.Add(1)
	if minute := now.Unix() / 60; r.minute.Swap(minute) != minute {
		r.logged.Store(0)
	}
	return r.logged.Add(1) <= maxLoggedRefusalsPerMinute
}

// reportClosing counts and logs a connection that is closed for passing a limit.
func (c *connection) reportClosing(passed limit, format string, args ...any) {
	if b := c.broker; b.counts.refusals[passed].count(b.host.Now()) {
		b.logger.Warn("closing a connection", "client", c.conn.RemoteAddr().String(), "limit", limitNames[passed], "reason", fmt.Sprintf(format, args...))
	}
}

func (c *connection) reportBreach(breach *wire.ProtocolError) {
	passed := limitProtocol
	switch breach.Excess {
	case wire.TooManyBytes:
		passed = limitRequestSize
	case wire.TooManyElements:
		passed = limitRequestElements
	}
	c.reportClosing(passed, "%s", breach.Reason)
}

// evict closes a connection, ends its waits and drops its queue. It must not be called under a lock.
func (c *connection) evict(passed limit, format string, args ...any) {
	if c.evicted.Store(true); !c.scope.Canceled() {
		c.reportClosing(passed, format, args...)
		c.scope.Cancel()
	}
}
