package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/config"
)

// findPeers returns the nodes of this one's cluster, from --peers or else from Kafka's voters, and the address to bind
// for them. It returns none for a node that is to run alone, and refuses if the settings describe one node of several.
func findPeers(ctx context.Context, values config.Values, options Options) (peers map[int32]string, bind string, err error) {
	given := options.Peers
	self := int32(config.NodeID.Get(values))
	voters := config.QuorumVoters.Get(values)
	_, votes := voters[self]
	switch {
	case len(given) > 1:
		return given, cmp.Or(config.ClusterListen.Get(values), given[self]), nil
	case len(given) == 0 && len(voters) > 1 && votes && !isOnlyBroker(values):
		return voters, cmp.Or(config.ClusterListen.Get(values), values.ControllerListener().Address, voters[self]), nil
	}
	if err := checkAlone(ctx, values, options.Settings); err != nil {
		return nil, "", err
	}
	return given, cmp.Or(config.ClusterListen.Get(values), given[self]), values.CheckCopies(1)
}

func isOnlyBroker(values config.Values) bool {
	return slices.Equal(config.ProcessRoles.Get(values), []string{"broker"})
}

// checkAlone refuses settings that describe one node of several, and shows how to list the nodes.
func checkAlone(ctx context.Context, values config.Values, settings []config.Assignment) error {
	self := int32(config.NodeID.Get(values))
	voters := config.QuorumVoters.Get(values)
	_, votes := voters[self]
	servers := config.QuorumBootstrapServers.Get(values)
	if len(voters) > 0 {
		servers = nil // Kafka prefers the voters too
	}
	line := fmt.Sprintf("%d@%s,ID@HOST:PORT,...", self, ownPeerAddress(values))
	signOfOthers := whyZooKeeperHasOthers(values, settings)
	var cause string
	switch {
	case isOnlyBroker(values):
		cause = "process.roles is broker alone (Weir needs no separate controllers, so list only the brokers)"
	case len(voters) > 0 && !votes:
		cause = fmt.Sprintf("controller.quorum.voters lacks this node, whose id is %d", self)
		line = formatPeers(voters) + fmt.Sprintf(",%d@%s", self, ownPeerAddress(values))
	case len(voters) > 1:
		cause = "controller.quorum.voters lists several nodes, while --peers lists one"
		line = formatPeers(voters)
	case len(servers) > 1:
		cause = "controller.quorum.bootstrap.servers lists several nodes without their ids (check those below against each node.id)"
		line = formatPeers(guessIDs(values, servers))
	case len(servers) == 1 && !isOwnController(ctx, values, servers[0]):
		cause = "controller.quorum.bootstrap.servers names " + servers[0] + ", which is not this node"
	case signOfOthers != "" && len(voters) == 0:
		cause = "zookeeper.connect is set, and " + signOfOthers
	default:
		return nil
	}
	return errors.New("this is one node of several, and alone it would hold only part of each topic: " + cause +
		". Start every node with\n\n    --peers " + line + "\n\nor give that list as WEIR_PEERS. If this is the only node, remove that setting")
}

func formatPeers(peers map[int32]string) string {
	var entries []string
	for _, id := range slices.Sorted(maps.Keys(peers)) {
		entries = append(entries, fmt.Sprintf("%d@%s", id, peers[id]))
	}
	return strings.Join(entries, ",")
}

// ownHosts lists the hosts that the settings give for this node, with the likeliest for other nodes first.
func ownHosts(values config.Values) []string {
	controller := values.ControllerListener()
	listeners, _ := values.Listeners() // Load has checked them
	var hosts []string
	for _, l := range append([]config.Listener{controller}, listeners...) {
		for _, address := range []string{l.Advertised, l.Address} {
			name, _, _ := config.SplitAdvertised(address)
			if name != "" && !isLoopback(address) {
				hosts = append(hosts, name)
			}
		}
	}
	return hosts
}

// ownPeerAddress is a suggestion for this node's entry in --peers.
func ownPeerAddress(values config.Values) string {
	const usualPort = 9101
	_, port, _ := config.SplitAddress(values.ControllerListener().Address)
	return net.JoinHostPort(append(ownHosts(values), "HOST")[0], strconv.Itoa(int(cmp.Or(port, usualPort))))
}

// mayBeOwnController tells, from the settings alone, whether an address is this node's controller listener.
func mayBeOwnController(values config.Values, address string) bool {
	name, port, _ := config.SplitAddress(address)
	controller := values.ControllerListener()
	_, ownPort, _ := config.SplitAddress(controller.Address)
	if isLoopback(address) {
		return ownPort == 0 || ownPort == port
	}
	return address == controller.Advertised || slices.Contains(ownHosts(values), name) && (ownPort == 0 || ownPort == port)
}

// isOwnController also knows this machine by its addresses: a container's name is often in none of its listeners.
func isOwnController(ctx context.Context, values config.Values, address string) bool {
	if mayBeOwnController(values, address) {
		return true
	}
	name, port, _ := config.SplitAddress(address)
	if _, ownPort, _ := config.SplitAddress(values.ControllerListener().Address); ownPort != 0 && ownPort != port {
		return false
	}
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// What cannot be looked up is not known to be this machine.
	resolved, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	interfaces, _ := net.InterfaceAddrs()
	return areAllOwn(resolved, interfaces)
}

// areAllOwn is false for a name that stands for several nodes, as that of a scaled or headless service does.
func areAllOwn(resolved []netip.Addr, interfaces []net.Addr) bool {
	isAnothers := func(ip netip.Addr) bool {
		return !ip.IsLoopback() && !slices.ContainsFunc(interfaces, func(own net.Addr) bool {
			return strings.HasPrefix(own.String(), ip.Unmap().String()+"/")
		})
	}
	return len(resolved) > 0 && !slices.ContainsFunc(resolved, isAnothers)
}

var numberedHost = regexp.MustCompile(`^[a-zA-Z][\w-]*?(\d{1,9})[.:]`)

// guessIDs numbers the nodes as their names do, as in kafka-2, or else in order. Either way this node gets its own id.
func guessIDs(values config.Values, servers []string) map[int32]string {
	ids := make([]int, len(servers))
	for i, address := range servers {
		if match := numberedHost.FindStringSubmatch(address); match != nil {
			ids[i], _ = strconv.Atoi(match[1])
		}
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); len(distinct) < len(ids) {
		for i := range ids {
			ids[i] = i + 1
		}
	}
	var shift int
	if own := slices.IndexFunc(servers, func(address string) bool { return mayBeOwnController(values, address) }); own >= 0 {
		shift = max(config.NodeID.Get(values)-ids[own], -slices.Min(ids))
	}
	peers := map[int32]string{}
	for i, address := range servers {
		peers[int32(ids[i]+shift)] = address
	}
	return peers
}
