// Package isoduration reads the ISO 8601 durations that Kafka takes in by_duration and --by-duration.
package isoduration

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// grammar is what Java's Duration reads, less negative numbers. Go's libraries also take weeks,
// months, years and fractions of any unit, which Kafka refuses.
var grammar = regexp.MustCompile(`^\+?P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:[.,]\d{0,9})?)S)?)?$`)

// longestPart is 58 years, which reaches before any record's time, and keeps the sum from overflowing.
const longestPart = math.MaxInt64 / 5

// Parse reads days, hours, minutes and seconds, as in P1DT12H, in either letter case.
func Parse(text string) (total time.Duration, ok bool) {
	text = strings.ToUpper(text)
	parts := grammar.FindStringSubmatch(text)
	if parts == nil || strings.HasSuffix(text, "P") || strings.HasSuffix(text, "T") {
		return 0, false
	}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(strings.Replace(parts[i+1], ",", ".", 1), 64) // 0 for a part that is absent
		total += time.Duration(min(count*float64(unit), longestPart))
	}
	return total, true
}
