package broker

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
)

const (
	// firstScrubDelay leaves the disk to a node that is catching up.
	firstScrubDelay = 10 * time.Minute
	// minScrubStepBytes is what a step is taken to cost, so that small logs do not use up the disk's seeks.
	minScrubStepBytes = 64 << 10
)

var (
	damagedLogs   = metrics.Gauge("weir_logs_damaged", "This node's logs in which damage has been found and not yet mended. In a cluster, each is a replica.")
	mendedLogs    = metrics.Counter("weir_logs_mended_total", "Damaged logs that were mended, by method: in_place or copy.", "method")
	scrubbedBytes = metrics.Counter("weir_scrub_bytes_total", "Bytes that the background scan for damage has verified.")
	scrubPasses   = metrics.Counter("weir_scrub_passes_total", "Passes over all logs that the background scan for damage has completed.")

	errScrubIsOff = errors.New("the scrub has been turned off")
)

// scrubProgress counts from the node's start.
type scrubProgress struct{ bytes, passes atomic.Int64 }

// scrub reads all logs now and then, to find damage before a reader does and while other replicas are sound.
func (b *Broker) scrub(t *sched.Task) {
	interval := config.ScrubInterval.Get(b.Settings())
	for pause := min(interval, firstScrubDelay); t.Sleep(pause) == nil; {
		pause = interval
		if err := b.scrubAll(t); err != nil {
			pause = min(interval, firstScrubDelay) // it may be turned on again
		}
	}
}

// scrubAll begins at any log, so that a node that is often restarted still gets round to all.
func (b *Broker) scrubAll(t *sched.Task) error {
	if config.ScrubBytesPerSecond.Get(b.Settings()) == 0 {
		return errScrubIsOff
	}
	pace := func(bytes int64) error {
		b.scrubbed.bytes.Add(bytes)
		rate := config.ScrubBytesPerSecond.Get(b.Settings())
		if rate == 0 {
			return errScrubIsOff
		}
		return t.Sleep(time.Duration(max(bytes, minScrubStepBytes)) * time.Second / time.Duration(rate))
	}
	logs := b.Node.Logs()
	first := int(t.Scope().Host().Random() % uint64(len(logs))) // there is always the metadata's
	for i := range logs {
		if err := logs[(first+i)%len(logs)].Scrub(t, pace); err != nil {
			return err
		}
	}
	b.scrubbed.passes.Add(1)
	return nil
}

// Integrity is what a node knows of the state of its logs. All but Damaged count from its start.
type Integrity struct {
	Damaged       int64 `json:"Damaged"`
	MendedInPlace int64 `json:"MendedInPlace"`
	MendedByCopy  int64 `json:"MendedByCopy"`
	ScrubbedBytes int64 `json:"ScrubbedBytes"`
	ScrubPasses   int64 `json:"ScrubPasses"`
}

// IntegrityOf asks a node.
func (b *Broker) IntegrityOf(t *sched.Task, node int32) (Integrity, error) {
	return b.askIntegrity.On(t, node, cluster.None{})
}

func (b *Broker) integrity() Integrity {
	state := Integrity{
		MendedInPlace: b.store.Mends.InPlace.Load(), MendedByCopy: b.store.Mends.ByCopy.Load(),
		ScrubbedBytes: b.scrubbed.bytes.Load(), ScrubPasses: b.scrubbed.passes.Load(),
	}
	for _, log := range b.Node.Logs() {
		if log.Damage() != nil {
			state.Damaged++
		}
	}
	return state
}

func (b *Broker) serveIntegrity(*sched.Task, int32, cluster.None) (Integrity, error) {
	return b.integrity(), nil
}

func (b *Broker) collectIntegrity(s *metrics.Scrape) {
	state := b.integrity()
	s.Add(damagedLogs, state.Damaged)
	s.Add(mendedLogs, state.MendedInPlace, "in_place")
	s.Add(mendedLogs, state.MendedByCopy, "copy")
	s.Add(scrubbedBytes, state.ScrubbedBytes)
	s.Add(scrubPasses, state.ScrubPasses)
}
