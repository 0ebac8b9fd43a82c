package metrics

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

var (
	depth = Gauge("test_depth", "A gauge.", "name")
	waits = Durations("test_wait_seconds", "A histogram.", "api")
)

func text(t *testing.T, s *Scrape) string {
	var out strings.Builder
	if _, err := s.WriteTo(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestBucketsAreCumulativeAndIncludeTheirBound(t *testing.T) {
	var h Histogram
	for _, d := range []time.Duration{time.Millisecond, time.Millisecond + 1, time.Minute} {
		h.Observe(d)
	}
	var s Scrape
	s.AddHistogram(waits, &h, "Fetch")
	got := text(t, &s)
	for _, want := range []string{
		"# TYPE test_wait_seconds histogram", `_bucket{api="Fetch",le="0.0005"} 0`, `le="0.001"} 1`, `le="0.0025"} 2`, `le="30"} 2`, `le="+Inf"} 3`,
		`_sum{api="Fetch"} 60.002`, `_count{api="Fetch"} 3`,
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
}

func TestAClientsNameStaysOneShortDistinctLabel(t *testing.T) {
	long := strings.Repeat("é", 16_000)
	names := []string{"a\"} 1\nforged\\", long + "1", long + "2", "\xff", "\xfe"}
	var s Scrape
	for _, name := range names {
		s.Add(depth, 1, name)
	}
	lines := strings.Split(strings.TrimSpace(text(t, &s)), "\n")[2:]
	distinct := map[string]bool{}
	for _, line := range lines {
		if distinct[line] = true; !utf8.ValidString(line) || len(line) > MaxLabelBytes+len(`test_depth{name=""} 1`) {
			t.Errorf("the line %q", line)
		}
	}
	if len(distinct) != len(names) || lines[0] != `test_depth{name="a\"} 1\nforged\\"} 1` {
		t.Errorf("got %q", lines)
	}
}

func TestSeriesPastTheLimitAreCountedAndLeftOut(t *testing.T) {
	var s Scrape
	for i := range MaxSeries + 3 {
		s.Add(depth, 1, strconv.Itoa(i))
	}
	if got := text(t, &s); strings.Count(got, "test_depth{") != MaxSeries || !strings.HasSuffix(got, "weir_metrics_dropped_series{metric=\"test_depth\"} 3\n") {
		t.Errorf("it ends with %s", got[len(got)-300:])
	}
}

func TestATallyLosesNothingWhileItGrows(t *testing.T) {
	var tally Tally[int]
	var adders sync.WaitGroup
	for range 8 {
		adders.Go(func() {
			for key := range 100 {
				tally.Add(key, 2)
			}
		})
	}
	adders.Wait()
	next := 0
	for key, count := range tally.All() {
		if next++; key != next-1 || count != 16 {
			t.Errorf("key %d has %d", key, count)
		}
	}
	if next != 100 {
		t.Errorf("%d keys", next)
	}
}

func BenchmarkObserve(b *testing.B) {
	var h Histogram
	for b.Loop() {
		h.Observe(3 * time.Millisecond)
	}
}
