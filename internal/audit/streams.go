package audit

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/event"
)

// identity is all that a Fetch says of who sent it. Many clients may share one.
type identity struct{ clientID, host string }

func identityOf(c event.Client) identity {
	// One process may reach this machine by 127.0.0.1 and by ::1.
	if address, err := netip.ParseAddr(strings.TrimPrefix(c.Host, "/")); err == nil && address.IsLoopback() {
		return identity{clientID: c.ID}
	}
	return identity{c.ID, c.Host}
}

type connection struct {
	streams map[event.Partition]*stream
	order   []event.Partition
	// awaited holds the tenures whose owner asked for its commit over this connection.
	awaited []*tenure
}

func (m *model) connection(id uint64) *connection {
	if m.connections[id] == nil {
		m.connections[id] = &connection{streams: map[event.Partition]*stream{}}
	}
	return m.connections[id]
}

// stream is one connection reading one partition without a jump.
type stream struct {
	client event.Client
	reader identity
	log    *logModel
	// start is where it began, asked where it last fetched, and next where what it was served ends.
	start, asked, next int64
	// logStart is the log's at the last fetch.
	logStart int64
	closed   bool
	servedAt time.Time
	// tenures are those whose owner it may belong to.
	tenures []*tenure
	// contested is set once it has been claimed by more owners than there were streams.
	contested bool

	advanced    bool
	uncommitted span // served under read_uncommitted since the last review
	abortedRead *episode
	// group and owner are set once the stream has been one owner's sole candidate.
	group string
	owner *Member
}

// resumesAt tells whether a fetch goes on from this stream. One from inside the last
// response, or from its start, is a retry: the client may never have had it.
func (s *stream) resumesAt(offset int64) bool { return s.asked <= offset && offset <= s.next }

func (s *stream) outOfRange() bool { return s.asked < s.logStart }

func (m *model) fetching(at time.Time, e event.Fetching) {
	c := m.connection(e.Connection)
	old, known := c.streams[e.Partition]
	if known && !old.closed && old.resumesAt(e.Offset) {
		old.asked, old.logStart = e.Offset, e.LogStart
		for _, t := range old.log.tenures {
			m.offerContinuation(at, t, old)
		}
		return
	}
	if m.streams >= maxStreams {
		if known {
			m.closeStream(old)
		}
		return
	}
	s := &stream{client: e.Client, reader: identityOf(e.Client), log: m.log(e.Partition), start: e.Offset, asked: e.Offset, next: e.Offset, logStart: e.LogStart}
	if !known {
		c.order = append(c.order, e.Partition)
	}
	c.streams[e.Partition], s.log.streams = s, append(s.log.streams, s)
	m.streams++
	if known {
		m.closeStream(old)
	}
	for _, t := range s.log.tenures {
		if t.reader == s.reader {
			m.offerStart(at, t, old, s)
		}
	}
}

func (m *model) served(at time.Time, e event.Served) {
	var s *stream
	if c := m.connections[e.Connection]; c != nil {
		s = c.streams[e.Partition]
	}
	if s == nil || s.closed {
		// Past maxStreams nobody can be told apart, so anybody may have been served.
		for _, t := range m.log(e.Partition).tenures {
			t.progress.High = max(t.progress.High, e.LastOffset+1)
		}
		return
	}
	s.next, s.servedAt = max(s.next, e.LastOffset+1), at
	for _, t := range s.log.tenures {
		t.noteServed(at, s, span{e.FetchOffset, e.LastOffset + 1})
	}
	if !e.ReadCommitted {
		if s.uncommitted.empty() {
			s.uncommitted.From = max(e.FetchOffset, s.uncommitted.To)
		}
		s.uncommitted.To = s.next
	}
	m.markAdvanced(s)
}

// fellOff sees a fetch refused because retention passed it while it waited.
func (m *model) fellOff(e event.OutOfRange) {
	if c := m.connections[e.Connection]; c != nil && c.streams[e.Partition] != nil {
		s := c.streams[e.Partition]
		s.logStart = max(s.logStart, e.LogStart)
	}
}

func (m *model) markAdvanced(s *stream) {
	if !s.advanced {
		s.advanced, m.advanced = true, append(m.advanced, s)
	}
}

func (m *model) closeStream(s *stream) {
	if !s.closed {
		s.closed, s.log.streams = true, without(s.log.streams, s)
		m.streams--
	}
}

func (m *model) disconnected(at time.Time, id uint64) {
	c := m.connections[id]
	if c == nil {
		return
	}
	delete(m.connections, id)
	for _, name := range c.order {
		m.closeStream(c.streams[name])
	}
	for _, t := range c.awaited {
		if t.admitsUntil.After(at) {
			t.admitsUntil = at
		}
	}
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(list, func(element T) bool { return element == unwanted })
}
