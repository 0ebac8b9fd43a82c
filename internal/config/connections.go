package config

import (
	"regexp"
	"strconv"
	"strings"
)

// The limits on connections, besides [MaxConnections].
var (
	MaxConnectionRate = brokerSetting(intFrom(1), Definition{
		Name: "max.connection.creation.rate", Default: "2147483647", Dynamic: true,
		Doc: "The most client connections that are accepted in a second. Further ones wait.",
	})
	MaxConnectionsPerAddress = brokerSetting(intFrom(0), Definition{
		Name: "max.connections.per.ip", Default: "2147483647", Dynamic: true,
		Doc: "The most client connections from one address.",
	})
	MaxConnectionsOverrides = brokerSetting(countsByHost(), Definition{
		Name: "max.connections.per.ip.overrides", Dynamic: true,
		Doc: "Other values of `max.connections.per.ip` for some hosts. A name stands for all its addresses, and is looked up at the start and when this setting changes.",
	})
)

// HostCount is one entry of [MaxConnectionsOverrides].
type HostCount struct {
	// Host is an IP address or a name.
	Host  string
	Count int
}

var hostSyntax = regexp.MustCompile(`^[\w.%:-]+$`)

// ParseHostCounts reads a value of [MaxConnectionsOverrides]. It returns nothing for a malformed one.
func ParseHostCounts(text string) (counts []HostCount) {
	for _, entry := range splitList(text) {
		colon := strings.LastIndexByte(entry, ':')
		host := strings.Trim(entry[:max(colon, 0)], "[] ")
		count, err := strconv.ParseUint(strings.TrimSpace(entry[colon+1:]), 10, 31)
		if err != nil || !hostSyntax.MatchString(host) {
			return nil
		}
		counts = append(counts, HostCount{host, int(count)})
	}
	return counts
}

func countsByHost() kind[[]HostCount] {
	return custom(TypeString, "a comma-separated list of HOST:COUNT", func(text string) ([]HostCount, bool) {
		counts := ParseHostCounts(text)
		return counts, len(counts) == len(splitList(text))
	})
}
