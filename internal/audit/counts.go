package audit

import (
	"maps"
	"strconv"

	"github.com/weirmq/weir/internal/base/metrics"
)

// Count is how many findings of one class have been made since the node started.
type Count struct {
	Kind     Kind
	Expected bool
	Findings int64
}

func countKey(kind Kind, expected bool) string { return string(kind) + strconv.FormatBool(expected) }

// Counts has every kind, so that a first finding shows as a rise. Unlike Report, it does not wait.
func (a *Audit) Counts() []Count {
	made := maps.Collect(a.made.All())
	var counts []Count
	for _, kind := range Kinds {
		for _, expected := range []bool{false, true} {
			counts = append(counts, Count{kind, expected, made[countKey(kind, expected)]})
		}
	}
	return counts
}

var auditFindings = metrics.Counter("weir_audit_findings_total", "Findings that the audit has made since the node started.", "kind", "expected")

// Collect adds the counts to a scrape.
func (a *Audit) Collect(s *metrics.Scrape) {
	for _, count := range a.Counts() {
		s.Add(auditFindings, count.Findings, string(count.Kind), strconv.FormatBool(count.Expected))
	}
}
