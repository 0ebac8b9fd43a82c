package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"syscall"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// listenForPeers binds the port for other nodes. It returns nil for one node.
func (s *Server) listenForPeers(
	ctx context.Context, values config.Values, listeners []config.Listener, bound []conn.Listener, address string, options Options,
) (*cluster.Options, error) {
	if len(options.Peers) == 0 {
		return nil, nil
	}
	self := int32(config.NodeID.Get(values))
	peers, err := checkPeers(options.Peers, self)
	if err := cmp.Or(err, values.CheckCluster()); err != nil {
		return nil, err
	}
	listener, err := s.bind(ctx, config.Listener{Address: address})
	if _, unknown := errors.AsType[*net.DNSError](err); unknown || errors.Is(err, syscall.EADDRNOTAVAIL) {
		// Binding every interface unasked would open the port widely, and let a node with the wrong id pass for another.
		_, port, _ := config.SplitAddress(address)
		return nil, fmt.Errorf("cannot listen for other nodes on %s, which is not an address of this machine; check that this is node %d, "+
			"and if that address leads here through a mapping, set %s=0.0.0.0:%d", address, self, config.ClusterListen.Name(), port)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen for other nodes on %s: %w; free that address, or give node %d another in --peers, apart from its port for clients", address, bindCause(err), self)
	}
	cluster := &cluster.Options{Peers: peers, Listener: listener.Listener, Dial: s.host.Dial}
	cluster.Locks = peer.Locks{Login: authenticates(values, listeners), ACLs: config.AuthorizerClass.Get(values) != ""}
	if protectsPeers(values, options) {
		if err := s.protectPeers(cluster, values, options.ClusterSecret); err != nil {
			return nil, err
		}
	} else if reason := whyPeersNeedProof(values, listeners, bound, listener.Listener); reason != "" {
		return nil, fmt.Errorf("%s, but whoever reaches the port for other nodes, %s, could read and change everything; give every node the same secret "+
			"with --cluster-secret-file or WEIR_CLUSTER_SECRET ('openssl rand -hex 32' makes one), or set weir.cluster.tls.enable=true", reason, address)
	}
	if options.NoFsync {
		s.logger.Warn("--fsync never has no effect in a cluster, where a replica must not forget what it has acknowledged")
	}
	if first := listeners[0]; first.Advertised == "" && isLoopback(first.Address) && !isLoopback(options.Peers[self]) {
		s.logger.Warn("clients on other machines cannot reach this node, as it serves them on loopback; give it --listen", "address", first.Address)
	}
	return cluster, nil
}

func protectsPeers(values config.Values, options Options) bool {
	return config.ClusterOverTLS.Get(values) || options.ClusterSecret != ""
}

// protectPeers prefers certificates to the secret.
func (s *Server) protectPeers(cluster *cluster.Options, values config.Values, secret string) (err error) {
	var protection peerTLS
	if config.ClusterOverTLS.Get(values) {
		protection, err = s.peerTLSFromStores(values)
	} else {
		protection, err = peerTLSFromSecret(secret)
	}
	if err != nil {
		return err
	}
	protection.protect(cluster)
	return nil
}

func isLoopback(address string) bool {
	name, _, _ := config.SplitAddress(address)
	return config.IsLoopbackHost(name)
}

// checkPeers returns the nodes in the order of their ids.
func checkPeers(addresses map[int32]string, self int32) (peers []peer.Address, err error) {
	if _, listed := addresses[self]; !listed {
		return nil, fmt.Errorf("--peers lacks this node, whose id is %d; list it there too, or correct --node-id", self)
	}
	if len(addresses) > peer.MaxNodes {
		return nil, fmt.Errorf("--peers lists %d nodes, and a cluster has at most %d", len(addresses), peer.MaxNodes)
	}
	owners := map[string]int32{}
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		address := addresses[id]
		if name, port, err := config.SplitAdvertised(address); id < 0 || err != nil || name == "" || port == 0 {
			return nil, fmt.Errorf("--peers has %d@%.100s; give an id from 0, and a HOST:PORT that other nodes can reach", id, address)
		}
		if other, taken := owners[address]; taken {
			return nil, fmt.Errorf("--peers gives %s to both node %d and node %d; give each its own", address, other, id)
		}
		owners[address], peers = id, append(peers, peer.Address{ID: id, Address: address})
	}
	return peers, nil
}
