package broker

import (
	"cmp"
	"container/list"
	"math"
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
)

// Listener is a socket that clients connect to, with the address that metadata
// gives them. An empty host or a port of 0 stands for the one they connected to.
type Listener struct {
	sys.Listener
	Security
	Name           string
	AdvertisedHost string
	AdvertisedPort uint16
}

// Serve accepts clients until Close, which also closes the listeners. It does not wait.
func (b *Broker) Serve(listeners ...Listener) {
	for _, l := range listeners {
		b.serving.OnCancel(func() { _ = l.Close() })
		b.serving.Go("listener", func(t *sched.Task) {
			for {
				conn, err := l.Accept(t)
				if err != nil {
					return
				}
				b.admit(l, conn)
			}
		})
	}
}

func (b *Broker) admit(l Listener, conn sys.Conn) {
	local := conn.LocalAddr()
	c := &connection{
		broker: b, conn: conn, listener: &l,
		advertisedHost: cmp.Or(l.AdvertisedHost, local.Addr().String()),
		advertisedPort: int32(cmp.Or(l.AdvertisedPort, local.Port())),
		caller:         Caller{Principal: Anonymous, Address: conn.RemoteAddr().Addr()},
		clientHost:     "/" + conn.RemoteAddr().Addr().String(),
	}
	c.touch()
	limit, bound := config.MaxConnections.Get(b.settings()), "max.connections"
	if sockets := b.options.maxSockets(); sockets < limit {
		limit, bound = sockets, "ulimit -n"
	}
	if !b.connections.add(c, limit) {
		b.logger.Warn("refusing a connection, as "+bound+" allows no more", "client", conn.RemoteAddr().String(), "connections", limit)
		_ = conn.Close()
		return
	}
	c.start()
}

// maxInflatingBatches is a bound because a tiny batch may inflate to batch.MaxDecompressedBytes.
const maxInflatingBatches = 8

// connectionTable is the open connections, and the memory that their requests share.
type connectionTable struct {
	requestBytes *sched.Semaphore
	decoding     *sched.Semaphore
	inflating    *sched.Semaphore

	mu     sched.Mutex
	open   list.List // of *connection
	lastID uint64
}

func (ct *connectionTable) init(host sched.Host, maxRequestBytes int64) {
	if maxRequestBytes <= 0 {
		maxRequestBytes = math.MaxInt64
	}
	ct.requestBytes = sched.NewSemaphore(maxRequestBytes)
	ct.decoding, ct.inflating = sched.NewSemaphore(1), sched.NewSemaphore(maxInflatingBatches)
	ct.mu.Init(host, sched.RankRegistry)
}

func (ct *connectionTable) add(c *connection, limit int) bool {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	if ct.open.Len() >= limit {
		return false
	}
	ct.lastID++
	c.id, c.entry = ct.lastID, ct.open.PushBack(c)
	return true
}

func (ct *connectionTable) remove(c *connection) {
	ct.mu.Lock()
	defer ct.mu.Unlock()
	ct.open.Remove(c.entry)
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

// maxStall is how long a client may pause inside a large request, which holds
// memory that other clients may be waiting for.
const maxStall = 30 * time.Second

func (b *Broker) closeIdleConnections(t *sched.Task) {
	maxIdle := config.ConnectionsMaxIdle.Get(b.settings())
	if maxIdle < 0 {
		maxIdle = math.MaxInt64
	}
	for t.Sleep(max(min(maxIdle, maxStall)/4, minChoreInterval)) == nil {
		for _, c := range b.connections.list() {
			idle := t.Now().Sub(time.UnixMilli(c.activeAtMillis.Load()))
			if idle > maxStall && c.receivingLarge.Load() || idle > maxIdle && !c.handling.Load() {
				_ = c.conn.Close()
			}
		}
	}
}
