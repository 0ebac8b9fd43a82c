package config

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// SplitAddress splits HOST:PORT. The host may be empty, and an IPv6 one is in brackets.
func SplitAddress(address string) (host string, port uint16, err error) {
	colon := strings.LastIndexByte(address, ':')
	number, err := strconv.ParseUint(address[colon+1:], 10, 16)
	host = address[:max(colon, 0)]
	forbidden := ":/[], \t"
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
		forbidden = strings.TrimPrefix(forbidden, ":")
	}
	const longestHost = 255
	if colon < 0 || err != nil || strings.ContainsAny(host, forbidden) || len(host) > longestHost {
		return "", 0, fmt.Errorf("%.100q is not HOST:PORT with a port up to 65535, such as 127.0.0.1:9092", address)
	}
	return host, uint16(number), nil
}

// SplitAdvertised is [SplitAddress] for an address that clients are told. An empty
// host, or port 0, stands for the one that the client connected to.
func SplitAdvertised(address string) (host string, port uint16, err error) {
	host, port, err = SplitAddress(address)
	if host == "0.0.0.0" || host == "::" {
		return "", 0, fmt.Errorf("clients cannot connect to %s; advertise a name or address that they can reach", address)
	}
	return host, port, err
}

// IsLoopbackHost tells whether a host is localhost or a loopback address. It looks no name up.
func IsLoopbackHost(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}
