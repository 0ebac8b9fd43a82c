package config

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// kafkaSettings lists the names of Apache Kafka's broker settings, one a line, so
// that a setting which Weir ignores can be told from a typo. " dynamic" follows
// those that Kafka can change at run time.
//
//go:embed kafka_settings.txt
var kafkaSettings string

// kafkaNames yields each name, and whether Kafka can change it at run time.
func kafkaNames(yield func(name string, dynamic bool) bool) {
	for line := range strings.Lines(kafkaSettings) {
		name, mark, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !yield(name, mark == "dynamic") {
			return
		}
	}
}

func kafkaSetting(name string) (known, dynamic bool) {
	for listed, dynamic := range kafkaNames {
		if listed == name {
			return true, dynamic
		}
	}
	return strings.HasPrefix(name, listenerPrefix) || strings.HasPrefix(name, "zookeeper."), false
}

// withoutListener returns the setting of Kafka's that a name overrides for a listener, or "" if it ends in none.
// Any other name is returned as it is.
func withoutListener(name string) string {
	rest, found := strings.CutPrefix(name, listenerPrefix)
	if !found {
		return name
	}
	var longest string
	for listed := range kafkaNames {
		if strings.HasSuffix(rest, "."+listed) && len(listed) > len(longest) {
			longest = listed
		}
	}
	return longest
}

// longestName bounds the unknown names that are compared with the known ones.
const longestName = 100

// maxTypos is by how many letters a name may differ from the one that was meant.
func maxTypos(name string) int { return min(len(name)/5, 3) }

// nearest returns the setting that an unknown name was probably meant to be, or "".
func nearest(scope Scope, name string) string {
	if len(name) > longestName {
		return ""
	}
	name = foldName(name)
	best := ""
	bestDistance := maxTypos(name) + 1
	for _, d := range table {
		switch {
		case d.scope == scope && d.Broker == name:
			return d.Name
		case scope == Broker && d.Broker != "" && d.Name == name:
			return d.Broker
		case d.scope == scope:
			if distance := levenshtein.ComputeDistance(name, d.Name); distance < bestDistance {
				best, bestDistance = d.Name, distance
			}
		}
	}
	return best
}

func suggestion(scope Scope, name string) string {
	if meant := nearest(scope, name); meant != "" {
		return fmt.Sprintf("; did you mean %s?", meant)
	}
	return ""
}
