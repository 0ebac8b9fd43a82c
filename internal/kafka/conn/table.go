package conn

import (
	"container/list"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// newcomerGrace is how long a connection may take to ask for something before a later one may displace it.
const newcomerGrace = 2 * time.Second

// connectionTable is the open connections, and the memory that they share.
type connectionTable struct {
	limits       Limits
	receiving    receivingMemory
	decoding     *sched.Semaphore // in bytes
	workingBytes atomic.Int64
	shedding     atomic.Bool

	mu   sched.Mutex
	open list.List // of *connection
	// newcomers have asked for nothing yet, beyond versions and a login. The oldest is first.
	newcomers list.List
	byAddress map[netip.Addr]int
	lastID    uint64
}

func (ct *connectionTable) init(host sched.Host, limits Limits) {
	ct.limits, ct.byAddress = limits, map[netip.Addr]int{}
	ct.receiving.init(host, limits.ReceivingBytes)
	ct.decoding = sched.NewSemaphore(limits.DecodingBytes)
	ct.mu.Init(host, sched.RankRegistry)
}

// add enters a connection, or says which limit forbids that. In a full table it may take
// the place of a newcomer, which the caller must then close.
func (ct *connectionTable) add(c *connection, most, mostFromAddress int) (displaced *connection, passed limit, added bool) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	if ct.byAddress[c.caller.Address] >= mostFromAddress {
		return nil, limitConnectionsPerAddress, false
	}
	c.openedAtMillis = c.activeAtMillis.Load()
	if ct.open.Len() >= most {
		oldest := ct.newcomers.Front()
		if oldest == nil || c.openedAtMillis-oldest.Value.(*connection).openedAtMillis < newcomerGrace.Milliseconds() {
			return nil, limitConnections, false
		}
		displaced = ct.newcomers.Remove(oldest).(*connection)
	}
	ct.lastID++
	ct.byAddress[c.caller.Address]++
	c.id = ct.lastID
	c.entry = ct.open.PushBack(c)
	c.newcomer = ct.newcomers.PushBack(c)
	return displaced, 0, true
}

// establish keeps a connection from being displaced.
func (ct *connectionTable) establish(c *connection) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	ct.newcomers.Remove(c.newcomer)
}

func (ct *connectionTable) remove(c *connection) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	ct.open.Remove(c.entry)
	ct.newcomers.Remove(c.newcomer)
	ct.byAddress[c.caller.Address]--
	if ct.byAddress[c.caller.Address] == 0 {
		delete(ct.byAddress, c.caller.Address)
	}
}

func (ct *connectionTable) count() (open int, accepted uint64) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	return ct.open.Len(), ct.lastID
}

func (ct *connectionTable) list() []*connection {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	all := make([]*connection, 0, ct.open.Len())
	for e := ct.open.Front(); e != nil; e = e.Next() {
		all = append(all, e.Value.(*connection))
	}
	return all
}
