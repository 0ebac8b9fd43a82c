package console

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	sampleInterval = 10 * time.Second
	maxSamples     = 360
	// watchTime is how long sampling outlasts the last look at the console. A tab that is hidden asks for nothing.
	watchTime = 10 * time.Minute
	// maxSeries bounds the pairs of a group and a topic that are followed.
	maxSeries  = 2000
	notSampled = -1
)

// History keeps the last hour of each group's lag, in memory. It keeps it by topic, so
// that a user is shown the sum of only the topics that they may see.
//
// A sample asks every coordinator and leader, so none is taken while nobody uses this node's console.
type History struct {
	source Source

	mu sync.Mutex
	// watchedUntil is by the real clock, which no fault moves.
	watchedUntil time.Time
	times        []time.Time
	// lags has a series for each pair. Each ends with the last of times, and may start later than the first.
	lags map[series][]int64
}

type series struct{ group, topic string }

// NewHistory needs a source that sees every group.
func NewHistory(source Source) *History {
	return &History{source: source, lags: map[series][]int64{}}
}

// watch has Run sample for the next watchTime.
func (h *History) watch() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watchedUntil = time.Now().Add(watchTime)
}

func (h *History) isWatched() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Now().Before(h.watchedUntil)
}

// Run samples while the console is in use, until ctx ends.
func (h *History) Run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if h.isWatched() {
				h.Sample(ctx)
			}
		case <-ctx.Done():
			return
		}
	}
}

// Sample adds the present. A lag that cannot be had leaves a gap.
func (h *History) Sample(ctx context.Context) {
	q := newInquiry(ctx, h.source)
	groups, _ := q.listGroups(nil)
	groups = pageOf(groups, Page{Limit: maxSeries})
	q.fetchOffsets(groups, nil)
	q.measureLag(groups)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.times = appendSample(h.times, h.source.Now().UTC())
	for key, lags := range h.lags {
		h.lags[key] = appendSample(lags, notSampled)
		if slices.Max(h.lags[key]) == notSampled {
			delete(h.lags, key)
		}
	}
	for _, g := range groups {
		h.record(g.ID, g.lagByTopic())
	}
}

// record takes all of a group's topics or none, as a partial sum would mislead.
func (h *History) record(group string, byTopic map[string]int64) {
	room := maxSeries - len(h.lags)
	for topic := range byTopic {
		if h.lags[series{group, topic}] == nil {
			room--
		}
	}
	if room < 0 {
		return
	}
	for topic, lag := range byTopic {
		lags := h.lags[series{group, topic}]
		if lags == nil {
			h.lags[series{group, topic}] = []int64{lag}
		} else {
			lags[len(lags)-1] = lag
		}
	}
}

func appendSample[T any](samples []T, sample T) []T {
	if len(samples) == maxSamples {
		samples = slices.Delete(samples, 0, 1)
	}
	return append(samples, sample)
}

// of returns a group's lag over the last hour, summed over some topics.
func (h *History) of(group string, topics []string) (samples []LagSample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	sums := make([]int64, len(h.times))
	sampled := make([]bool, len(h.times))
	for _, topic := range topics {
		lags := h.lags[series{group, topic}]
		first := len(h.times) - len(lags)
		for i, lag := range lags {
			if lag != notSampled {
				sums[first+i] += lag
				sampled[first+i] = true
			}
		}
	}
	oldest := h.source.Now().Add(-maxSamples * sampleInterval)
	for i, at := range h.times {
		if sampled[i] && at.After(oldest) {
			samples = append(samples, LagSample{At: at, Lag: sums[i]})
		}
	}
	return samples
}
