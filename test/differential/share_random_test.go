package differential

import (
	"github.com/weirmq/weir/test/differential/probe"
)

// randomShareGroup writes before each fetch, so that no fetch has to wait out its
// deadline to show that there is nothing.
func randomShareGroup(s *session, d dice) {
	p := newPartition(s, "t")
	a := newQueue(s, "g", p, "share.record.lock.duration.ms=60000", pick(d, "share.delivery.count.limit=2", "share.delivery.count.limit=5"))
	workers := []*worker{a, newWorker(s, "g", "b", p).join(s)}
	held := map[*worker][]acknowledgement{}
	var highest int64
	takeAs := func(w *worker) {
		s.Must(produce(p, plain(s, d.entries()...)), probe.Only("ErrorCode"))
		for _, got := range acquired(w.Must(w.take(1+d.Int32N(5)), probe.Ignoring(`\.Records\[\d+\]\.[^H]`))) {
			held[w], highest = append(held[w], ack(got.FirstOffset, got.LastOffset)), max(highest, got.LastOffset)
		}
	}
	for _, w := range workers {
		w.mode = pick[int8](d, batchOptimized, recordLimit)
		takeAs(w)
	}
	outcome := func() int8 { return pick[int8](d, accept, accept, release, release, reject, gap) }
	take := func() { takeAs(pick(d, workers...)) }
	settle := func() {
		w := pick(d, workers...)
		if len(held[w]) == 0 {
			return
		}
		done := held[w][0]
		held[w] = held[w][1:]
		if done.types = []int8{outcome()}; d.oneIn(2) {
			for range done.last - done.first {
				done.types = append(done.types, outcome())
			}
		}
		w.Send(w.acknowledge(done))
	}
	d.steps(60, take, take, take, settle, settle, settle, settle,
		func() {
			w, first := pick(d, workers...), d.Int64N(highest+2)
			w.Send(w.acknowledge(ack(first, first+d.Int64N(2), outcome())))
		},
		func() { s.Send(shareOffsets(a.group)) },
	)
}
