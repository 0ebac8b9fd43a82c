package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/certs"
)

// whyPeersNeedProof returns how a plain port for other nodes would be more open than the listeners, or "".
// Whoever reaches that port may do everything.
func whyPeersNeedProof(values config.Values, planned []config.Listener, bound []conn.Listener, port sys.Listener) string {
	onLoopback := func(l conn.Listener) bool { return l.Addr().Addr().IsLoopback() }
	onEveryInterface := func(l conn.Listener) bool { return l.Addr().Addr().IsUnspecified() }
	controller := values.ControllerListener()
	switch portIP := port.Addr().Addr(); {
	case authenticates(values, planned):
		return "clients must authenticate"
	case config.AuthorizerClass.Get(values) != "":
		return "ACLs restrict clients"
	case slices.ContainsFunc(planned, config.Listener.UsesTLS):
		return "clients' traffic is encrypted"
	case controller.UsesSASL() || controller.UsesTLS():
		return "the listener " + controller.Name + " is " + controller.Protocol
	case !portIP.IsLoopback() && !slices.ContainsFunc(bound, func(l conn.Listener) bool { return !onLoopback(l) }):
		return "clients are served only on loopback"
	case portIP.IsUnspecified() && !slices.ContainsFunc(bound, onEveryInterface):
		return "clients are not served on every interface"
	}
	return ""
}

// peerTLS has each side of a connection check the other's certificate.
type peerTLS struct {
	server *tls.Config
	client func(host string) *tls.Config
	// What to do when this side distrusts the other, and when the other distrusts this one.
	ifDistrusting, ifDistrusted string
}

func (s *Server) peerTLSFromStores(values config.Values) (peerTLS, error) {
	own := values.ForListener(config.ClusterListener)
	source, err := s.certificates(own)
	if err != nil {
		return peerTLS{}, fmt.Errorf("the listener %s: %w", config.ClusterListener, err)
	}
	server, err := serverTLS(source, own, config.ClientAuthRequired)
	return peerTLS{
		server: server, client: source.Client,
		ifDistrusting: "its certificate must list its host in --peers, and come from an authority in listener.name.cluster.ssl.truststore.location",
		ifDistrusted:  "this node's certificate must be good for client authentication, and come from an authority that the other trusts",
	}, err
}

func peerTLSFromSecret(secret string) (peerTLS, error) {
	const advice = "give every node the same cluster secret"
	both, err := certs.FromSecret(secret)
	return peerTLS{server: both, client: func(string) *tls.Config { return both }, ifDistrusting: advice, ifDistrusted: advice}, err
}

func (p peerTLS) protect(cluster *cluster.Options) {
	cluster.Listener = peerListener{host.ServeTLS(cluster.Listener, p.server)}
	dial := cluster.Dial
	cluster.Dial = func(t *sched.Task, address string) (sys.Conn, error) {
		plain, err := dial(t, address)
		if err != nil {
			return nil, err
		}
		name, _, _ := config.SplitAddress(address)
		return dialedTLS{host.ClientTLS(plain, p.client(name)), &p}, nil
	}
}

// dialedTLS tells a refusal from a broken connection. Under TLS 1.3, that of this side's certificate comes with the first read.
type dialedTLS struct {
	sys.Conn
	peers *peerTLS
}

func (c dialedTLS) Read(t *sched.Task, p []byte) (int, error) {
	n, err := c.Conn.Read(t, p)
	return n, c.explain(err)
}

func (c dialedTLS) Write(t *sched.Task, runs ...[]byte) error {
	return c.explain(c.Conn.Write(t, runs...))
}

func (c dialedTLS) explain(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: %w; %s", peer.ErrDistrust, err, c.peers.ifDistrusting)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%w: %w; %s", peer.ErrDistrust, err, c.peers.ifDistrusted)
	}
	return err
}

// peerListener tells a node that speaks no TLS why it is refused, which it could not learn from a closed connection.
type peerListener struct{ sys.Listener }

func (l peerListener) Accept(t *sched.Task) (sys.Conn, error) {
	conn, err := l.Listener.Accept(t)
	if err != nil {
		return nil, err
	}
	return acceptedTLS{conn}, nil
}

type acceptedTLS struct{ sys.Conn }

func (c acceptedTLS) Read(t *sched.Task, p []byte) (int, error) {
	n, err := c.Conn.Read(t, p)
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = notTLS.Conn.Write(peer.RefusalFrame(peer.NeedsProof)) // the connection ends either way
	}
	return n, err
}
