package metrics

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// MaxSeries bounds one family in one scrape, as clients choose the names of topics and groups.
	MaxSeries = 10_000
	// MaxLabelBytes fits any topic's name.
	MaxLabelBytes = 256
	// ContentType is that of what WriteTo writes.
	ContentType = "text/plain; version=0.0.4; charset=utf-8"
)

var droppedSeries = Gauge("weir_metrics_dropped_series", "Series left out of this scrape, as their metric already had 10,000.", "metric")

// Scrape gathers the values of one moment. The zero value is ready, for one task's use.
type Scrape struct{ byFamily map[*Family]*series }

type series struct {
	count int
	text  []byte
}

// Add reports one series, with a value for each of the family's labels.
func (s *Scrape) Add(f *Family, value int64, labels ...string) {
	s.AddFloat(f, float64(value), labels...)
}

// AddFloat is Add for a value that need not be whole.
func (s *Scrape) AddFloat(f *Family, value float64, labels ...string) {
	if out := s.admit(f); out != nil {
		out.line(f.Name, labelPairs(f, labels), value)
	}
}

// AddTally reports a series for each key, in a family that has one label.
func (s *Scrape) AddTally(f *Family, t *Tally[string]) {
	for key, count := range t.All() {
		s.Add(f, count, key)
	}
}

// AddHistogram reports one series of a family that Durations declared.
func (s *Scrape) AddHistogram(f *Family, h *Histogram, labels ...string) {
	out := s.admit(f)
	if out == nil {
		return
	}
	pairs := labelPairs(f, labels)
	var count int64
	for i := range h.buckets {
		bound := "+Inf"
		if i < len(bucketBounds) {
			bound = strconv.FormatFloat(bucketBounds[i].Seconds(), 'f', -1, 64)
		}
		count += h.buckets[i].Load()
		out.line(f.Name+"_bucket", append(pairs, `le="`+bound+`"`), float64(count))
	}
	out.line(f.Name+"_sum", pairs, float64(h.sumMicros.Load())/1e6)
	out.line(f.Name+"_count", pairs, float64(count))
}

// admit returns nil for a family that is full.
func (s *Scrape) admit(f *Family) *series {
	if s.byFamily == nil {
		s.byFamily = map[*Family]*series{}
	}
	out := s.byFamily[f]
	if out == nil {
		out = new(series)
		s.byFamily[f] = out
	}
	out.count++
	if out.count > MaxSeries {
		return nil
	}
	return out
}

func (out *series) line(name string, pairs []string, value float64) {
	out.text = append(out.text, name...)
	if len(pairs) > 0 {
		out.text = append(append(append(out.text, '{'), strings.Join(pairs, ",")...), '}')
	}
	out.text = append(strconv.AppendFloat(append(out.text, ' '), value, 'f', -1, 64), '\n')
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func labelPairs(f *Family, values []string) []string {
	pairs := make([]string, len(f.Labels), len(f.Labels)+1)
	for i, name := range f.Labels {
		pairs[i] = name + `="` + labelEscapes.Replace(presentable(values[i])) + `"`
	}
	return pairs
}

// presentable makes a value short and valid. A hash keeps two such values apart.
func presentable(value string) string {
	const hashBytes, suffixBytes = 8, 17
	if len(value) <= MaxLabelBytes && utf8.ValidString(value) {
		return value
	}
	hash := sha256.Sum256([]byte(value))
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(value[:min(len(value), MaxLabelBytes-suffixBytes)], "?"), hash[:hashBytes])
}

// WriteTo writes the families that have a series. Call it once.
func (s *Scrape) WriteTo(w io.Writer) (written int64, err error) {
	for _, f := range families {
		if out := s.byFamily[f]; out != nil && out.count > MaxSeries {
			s.Add(droppedSeries, int64(out.count-MaxSeries), f.Name)
		}
	}
	for _, f := range families {
		if out := s.byFamily[f]; out != nil {
			n, err := fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n%s", f.Name, f.Help, f.Name, f.Type, out.text)
			written += int64(n)
			if err != nil {
				return written, err
			}
		}
	}
	return written, nil
}
