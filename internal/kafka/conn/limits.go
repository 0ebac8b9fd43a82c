package conn

import (
	"cmp"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// Limits bound what clients can make a server hold. docs/limits.md gives the reasons for each.
type Limits struct {
	wire.Limits
	// Connections is how many the memory allows, and Sockets how many the descriptors do.
	Connections, Sockets int
	// The pools for frames on their way in, for requests that are being decoded, and for decoded requests and unsent responses.
	ReceivingBytes, DecodingBytes, WorkingBytes int64
}

const (
	// ampleMemoryBytes is assumed where the memory is not known. It lowers no fixed limit.
	ampleMemoryBytes = 8 << 30
	// leastMemoryBytes keeps every limit above what clients send by default.
	leastMemoryBytes = 128 << 20
	// connectionBytes is a connection's stacks, its buffer, and a small request.
	connectionBytes = 48 << 10
)

// AssumedMemory is what limits are sized by, for a process that may use so many bytes, or 0 if that is not known.
func AssumedMemory(bytes int64) int64 { return max(cmp.Or(bytes, ampleMemoryBytes), leastMemoryBytes) }

// RequestBytes is the most that one request may take at any stage.
func RequestBytes(memory int64) int { return int(min(memory/16, math.MaxInt32)) }

// LimitsFor shares out the memory that AssumedMemory gave.
func LimitsFor(memory int64, sockets int, settings config.Values) Limits {
	limits := Limits{
		Limits: wire.Limits{
			RequestBytes:    min(config.SocketRequestMaxBytes.Get(settings), RequestBytes(memory)),
			RecordlessBytes: int(min(wire.MaxRecordlessBytes, memory/512)),
			Elements:        min(wire.MaxElements, RequestBytes(memory)/wire.ElementBytes),
		},
		Connections:    int(memory / 2 / connectionBytes),
		Sockets:        sockets,
		ReceivingBytes: memory / 8,
		DecodingBytes:  memory / 16,
		WorkingBytes:   memory / 8,
	}
	if queued := config.QueuedMaxRequestBytes.Get(settings); queued > 0 {
		limits.ReceivingBytes = min(limits.ReceivingBytes, queued)
	}
	return limits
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
	if s := c.server; s.counts.refusals[passed].count(s.host.Now()) {
		s.env.Logger.Warn("closing a connection", "client", c.socket.RemoteAddr().String(), "limit", limitNames[passed], "reason", fmt.Sprintf(format, args...))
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
	c.evicted.Store(true)
	if !c.scope.Canceled() {
		c.reportClosing(passed, format, args...)
		c.scope.Cancel()
	}
}

// CountOversizedBatch counts one that a handler refused for inflating too far.
func (s *Server) CountOversizedBatch() { s.counts.refusals[limitDecompressedSize].total.Add(1) }
