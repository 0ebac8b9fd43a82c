package console

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// countingSource counts requests, and answers none.
type countingSource struct {
	Source
	asked atomic.Int64
}

func (s *countingSource) Ask(context.Context, int32, kmsg.Request) (kmsg.Response, error) {
	s.asked.Add(1)
	return nil, errors.New("no answer")
}

func (*countingSource) Now() time.Time { return time.Now() }

func TestGroupsAreSampledOnlyWhileTheConsoleIsInUse(t *testing.T) {
	for name, look := range map[string]func(context.Context, *Console){
		"any page":   func(ctx context.Context, c *Console) { _, _ = c.Cluster(ctx) },
		"the groups": func(ctx context.Context, c *Console) { _, _ = c.Groups(ctx, GroupQuery{}) },
		"one group":  func(ctx context.Context, c *Console) { _, _ = c.Group(ctx, "g", Page{}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sampled := new(countingSource)
				history := NewHistory(sampled)
				go history.Run(t.Context())
				requestsIn := func(d time.Duration) int64 {
					time.Sleep(d)
					synctest.Wait()
					return sampled.asked.Swap(0)
				}
				if count := requestsIn(time.Hour); count > 0 {
					t.Errorf("%d requests before anybody looked", count)
				}
				look(t.Context(), New(new(countingSource), history))
				if requestsIn(sampleInterval) == 0 || requestsIn(watchTime) == 0 {
					t.Error("no sample followed a look")
				}
				if count := requestsIn(time.Hour); count > 0 {
					t.Errorf("%d requests long after the last look", count)
				}
			})
		})
	}
}

func TestSamplesFromAnEarlierVisitLastAnHour(t *testing.T) {
	history := NewHistory(new(countingSource))
	history.times = []time.Time{time.Now().Add(-2 * time.Hour), time.Now().Add(-time.Minute)}
	history.lags[series{"g", "t"}] = []int64{1, 2}
	if samples := history.of("g", []string{"t"}); len(samples) != 1 || samples[0].Lag != 2 {
		t.Errorf("got %v, want only the lag of 2", samples)
	}
}
