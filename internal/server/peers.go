package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/peer"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
)

// listenForPeers binds the port for other nodes. It returns nil for one node.
func (s *Server) listenForPeers(ctx context.Context, values config.Values, listeners []config.Listener, options Options) (*broker.ClusterOptions, error) {
	if len(options.Peers) == 0 {
		return nil, nil
	}
	self := int32(config.NodeID.Get(values))
	peers, err := checkPeers(options.Peers, self)
	if err := cmp.Or(err, values.CheckCluster()); err != nil {
		return nil, err
	}
	address := cmp.Or(config.ClusterListen.Get(values), options.Peers[self])
	listener, err := s.bind(ctx, config.Listener{Address: address})
	if _, unknown := errors.AsType[*net.DNSError](err); unknown || errors.Is(err, syscall.EADDRNOTAVAIL) {
		// Binding every interface unasked would open the port widely, and let a node with the wrong id pass for another.
		_, port, _ := config.SplitAddress(address)
		return nil, fmt.Errorf("cannot listen for other nodes on %s, which is not an address of this machine; check that this is node %d, "+
			"and if that address leads here through a mapping, set %s=0.0.0.0:%d", address, self, config.ClusterListen.Name(), port)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen for other nodes on %s: %w; free that address, or give node %d another in --peers, apart from its port for clients", address, bindCause(err), self)
	}
	cluster := &broker.ClusterOptions{Peers: peers, Listener: listener.Listener, Dial: s.host.Dial}
	if config.ClusterOverTLS.Get(values) {
		if err := s.encryptPeers(cluster, values.ForListener(config.ClusterListener)); err != nil {
			return nil, err
		}
	} else if authenticates(values, listeners) {
		s.logger.Warn("clients must authenticate, but whoever reaches the port for other nodes may do everything; set weir.cluster.tls.enable=true", "address", address)
	}
	if options.NoFsync {
		s.logger.Warn("--fsync never has no effect in a cluster, where a replica must not forget what it has acknowledged")
	}
	if first := listeners[0]; first.Advertised == "" && isLoopback(first.Address) && !isLoopback(options.Peers[self]) {
		s.logger.Warn("clients on other machines cannot reach this node, as it serves them on loopback; give it --listen", "address", first.Address)
	}
	return cluster, nil
}

func isLoopback(address string) bool {
	name, _, _ := config.SplitAddress(address)
	ip, _ := netip.ParseAddr(name)
	return name == "localhost" || ip.IsLoopback()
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

// encryptPeers has each side of a connection check the other's certificate. The side that dials also checks its name.
func (s *Server) encryptPeers(cluster *broker.ClusterOptions, own config.Values) error {
	source, err := s.certificates(own)
	if err != nil {
		return fmt.Errorf("the listener %s: %w", config.ClusterListener, err)
	}
	cluster.Listener = host.ServeTLS(cluster.Listener, serverTLS(source, own, config.ClientAuthRequired))
	cluster.Dial = func(t *sched.Task, address string) (sys.Conn, error) {
		plain, err := s.host.Dial(t, address)
		if err != nil {
			return nil, err
		}
		name, _, _ := config.SplitAddress(address)
		return dialedTLS{host.ClientTLS(plain, source.Client(name))}, nil
	}
	return nil
}

// dialedTLS tells a refusal from a broken connection. Under TLS 1.3, that of this side's certificate comes with the first read.
type dialedTLS struct{ sys.Conn }

func (c dialedTLS) Read(t *sched.Task, p []byte) (int, error) {
	n, err := c.Conn.Read(t, p)
	return n, explainTLS(err)
}

func (c dialedTLS) Write(t *sched.Task, runs ...[]byte) error {
	return explainTLS(c.Conn.Write(t, runs...))
}

func explainTLS(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: %w; its certificate must list its host in --peers, and come from an authority in listener.name.cluster.ssl.truststore.location", peer.ErrDistrust, err)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%w: %w; this node's certificate must be good for client authentication, and come from an authority that the other trusts", peer.ErrDistrust, err)
	}
	return err
}
