package audit

import (
	"maps"
	"strconv"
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
