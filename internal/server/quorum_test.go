package server

import (
	"net"
	"net/netip"
	"testing"
)

func TestANameForSeveralNodesIsNotThisOnes(t *testing.T) {
	own, other := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	interfaces := []net.Addr{&net.IPNet{IP: own.AsSlice(), Mask: net.CIDRMask(24, 32)}}
	if !areAllOwn([]netip.Addr{own}, interfaces) {
		t.Error("its own address is not known")
	}
	if areAllOwn([]netip.Addr{own, other}, interfaces) || areAllOwn(nil, interfaces) {
		t.Error("a name for two nodes, or for none, passes for its own")
	}
}
