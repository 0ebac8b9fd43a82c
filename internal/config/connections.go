package config

import (
	"net/netip"
	"strconv"
	"strings"
)

// The limits on connections, besides [MaxConnections].
var (
	MaxConnectionRate = brokerSetting(intFrom(1), Definition{
		Name: "max.connection.creation.rate", Default: "2147483647", Dynamic: true,
		Doc: "The most client connections that are accepted in a second. Further ones wait.",
	})
	maxConnectionsPerAddress = brokerSetting(intFrom(0), Definition{
		Name: "max.connections.per.ip", Default: "2147483647", Dynamic: true,
		Doc: "The most client connections from one address.",
	})
	maxConnectionsOverrides = brokerSetting(countsByAddress(), Definition{
		Name: "max.connections.per.ip.overrides", Dynamic: true,
		Doc: "Other values of `max.connections.per.ip` for some addresses. Unlike Kafka, Weir takes no host names here.",
	})
)

// MaxConnectionsFrom returns how many connections an address may have.
func (v Values) MaxConnectionsFrom(address netip.Addr) int {
	if count, listed := maxConnectionsOverrides.Get(v)[address.WithZone("")]; listed {
		return count
	}
	return maxConnectionsPerAddress.Get(v)
}

func countsByAddress() kind[map[netip.Addr]int] {
	return custom(TypeString, "a comma-separated list of IP-ADDRESS:COUNT", func(text string) (map[netip.Addr]int, bool) {
		counts := map[netip.Addr]int{}
		for _, entry := range splitList(text) {
			colon := strings.LastIndexByte(entry, ':')
			address, addressErr := netip.ParseAddr(strings.Trim(entry[:max(colon, 0)], "[] "))
			count, countErr := strconv.ParseUint(strings.TrimSpace(entry[colon+1:]), 10, 31)
			if addressErr != nil || countErr != nil {
				return nil, false
			}
			counts[address.Unmap().WithZone("")] = int(count)
		}
		return counts, true
	})
}
