package config

import (
	"strings"
	"testing"
)

func TestAConflictCitesTheLinesOfItsSettings(t *testing.T) {
	const first, second, third = "server.properties line 1", "server.properties line 2", "server.properties line 3"
	for name, test := range map[string]struct{ file, want string }{
		"two settings":          {"advertised.listeners=SSL://a:1\nnum.partitions=2\nlisteners=PLAINTEXT://:1", first + " and " + third},
		"a repeated setting":    {"listeners=PLAINTEXT://:1\nlisteners=SSL://:1", second},
		"a bound":               {"group.share.delivery.count.limit=9\ngroup.share.max.delivery.count.limit=8", first + " and " + second},
		"a topic's defaults":    {"log.cleaner.min.compaction.lag.ms=9\nlog.cleaner.max.compaction.lag.ms=8", first + " and " + second},
		"a listener's override": {"num.partitions=2\nlistener.name.absent.ssl.client.auth=none", second},
		"a protocol":            {"security.protocol=SSL\nlisteners=PLAINTEXT://:1", first + " and " + second},
		"a name within a value": {"num.partitions=2\nadvertised.listeners=a num.partitions b", second},
	} {
		_, _, err := load(test.file)
		if err == nil || !strings.HasPrefix(err.Error(), test.want+": ") {
			t.Errorf("%s: got %v, want it to cite %s", name, err, test.want)
		}
	}
}
