// Package metrics declares what a node reports, counts on the hot paths without a lock
// or an allocation, and writes Prometheus's text format. Most values are not kept
// here: their owners add them to a Scrape when one is asked for.
//
// Prometheus's own client reads the wall clock and keeps its values in globals, which
// neither a simulation nor several brokers in one process allow.
package metrics

import (
	"slices"
	"strings"
)

// Family is one metric's name and meaning.
type Family struct {
	Name, Type, Help string
	Labels           []string
}

// families is filled while packages initialise, and never changes afterwards.
var families []*Family

// Counter declares a value that only rises while the node runs.
func Counter(name, help string, labels ...string) *Family {
	return declare(&Family{name, "counter", help, labels})
}

// Gauge declares a value that may rise and fall.
func Gauge(name, help string, labels ...string) *Family {
	return declare(&Family{name, "gauge", help, labels})
}

// Durations declares a family whose values are Histograms.
func Durations(name, help string, labels ...string) *Family {
	return declare(&Family{name, "histogram", help, labels})
}

func declare(f *Family) *Family {
	place, taken := slices.BinarySearchFunc(families, f.Name, func(other *Family, name string) int { return strings.Compare(other.Name, name) })
	if taken {
		panic("metrics: " + f.Name + " is declared twice")
	}
	families = slices.Insert(families, place, f)
	return f
}

// Families lists every declared family by name. The slice must not be changed.
func Families() []*Family { return families }
