package simhost

import (
	"net/netip"
	"time"
)

// route is one direction between two machines. It outlives their processes.
type route struct{ from, to netip.Addr }

// link is what is wrong with a route. Faults may overlap, so they add up.
type link struct {
	cuts  int
	delay time.Duration
}

// Cut makes a black hole of one direction between two machines, until heal is called,
// once. As with TCP, nothing fails and nothing is lost: what is sent from then on is
// held, even the news of a close or a reset, and a writer stalls once its window is
// full. A dial in either direction hangs.
func (w *World) Cut(from, to netip.Addr) (heal func()) {
	r := route{from, to}
	w.changeLink(r, 1, 0)
	return func() {
		w.changeLink(r, -1, 0)
		if w.isCut(r) {
			return
		}
		for _, p := range w.processes {
			for _, c := range p.conns {
				if c.inbound() == r {
					c.release()
				}
			}
		}
	}
}

// Separate cuts both directions between each of some machines and each of the others.
func (w *World) Separate(some, others []netip.Addr) (heal func()) {
	return betweenAll(some, others, w.Cut)
}

// Slow adds to the latency of both directions between each of some machines and each
// of the others, until heal is called, once.
func (w *World) Slow(some, others []netip.Addr, by time.Duration) (heal func()) {
	return betweenAll(some, others, func(from, to netip.Addr) func() {
		w.changeLink(route{from, to}, 0, by)
		return func() { w.changeLink(route{from, to}, 0, -by) }
	})
}

func betweenAll(some, others []netip.Addr, harm func(from, to netip.Addr) (heal func())) (heal func()) {
	var cures []func()
	for _, one := range some {
		for _, other := range others {
			if one != other {
				cures = append(cures, harm(one, other), harm(other, one))
			}
		}
	}
	return func() {
		for _, cure := range cures {
			cure()
		}
	}
}

func (w *World) changeLink(r route, cuts int, delay time.Duration) {
	if changed := (link{w.links[r].cuts + cuts, w.links[r].delay + delay}); changed == (link{}) {
		delete(w.links, r)
	} else {
		w.links[r] = changed
	}
}

func (w *World) isCut(r route) bool { return w.links[r].cuts > 0 }

func (w *World) latency(r route) time.Duration {
	return w.options.Latency.draw(w.networkRandom) + w.links[r].delay
}

func (c *conn) inbound() route { return route{c.peer.address.Addr(), c.address.Addr()} }

// release delivers what a cut has held, when the sender next tries again.
func (c *conn) release() {
	held, w := c.held, c.world
	c.held = nil
	if c.resetHeld {
		c.breakOff()
	} else if len(held) > 0 {
		if again := w.Now().Add(w.options.Retransmission.draw(w.networkRandom)); again.After(c.lastArrival) {
			c.lastArrival = again
		}
		for _, data := range held {
			c.deliver(data)
		}
		wake(c.writer)
	}
}
