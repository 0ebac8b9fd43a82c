package proxy

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/kafka/conn"
)

var errLoop = errors.New("that address is this proxy's own; give --listen a port that no broker has")

// naming has every handler, and so every event, know a client by the broker that it is passed on to.
type naming struct {
	ports *ports
	next  conn.Handler
}

func (n naming) Begin(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	if l, isLinked := call.Attachment().(*link); isLinked {
		call.Client = call.Client.AtBroker(l.serial)
	} else {
		call.Client = call.Client.AtBroker(n.ports.routeOf(call.ListenerName()).serial)
	}
	return n.next.Begin(t, call, request)
}

// relay is the handler that passes requests on.
type relay struct{ *Proxy }

func (r relay) Begin(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	l, isLinked := call.Attachment().(*link)
	if !isLinked {
		to := r.ports.routeOf(call.ListenerName())
		socket, address, err := r.dial(t, to)
		if err != nil {
			if t.Err() == nil {
				r.troubles.report(t.Now(), cannotConnect, to.broker, err)
			}
			call.Downstream().Reset()
			return conn.HangUp()
		}
		l = r.startLink(call, to, address, socket)
	}

	switch request := request.(type) {
	case *kmsg.ApiVersionsRequest, *kmsg.SASLAuthenticateRequest:
	case *kmsg.SASLHandshakeRequest:
		l.login.begin(request.Mechanism)
		if request.Version == 0 {
			call.RelayBareTokens(int(tokensOf(request.Mechanism)), l.relayToken)
		}
	default:
		// The broker would hang up too. Before it did, the witness would have kept things, and asked for them, for a stranger.
		if r.options.NeedsLogin && !l.login.isDone.Load() {
			l.report(t.Now(), loginRefused, fmt.Errorf("the client sent %s before it had logged in, and the cluster needs SASL", kmsg.NameForKey(request.Key())))
			return conn.HangUp()
		}
	}
	return l.relay(t, call, request)
}

// dial returns the first failure if every address fails.
func (p *Proxy) dial(t *sched.Task, to route) (socket sys.Conn, address string, failure error) {
	for _, address := range p.ports.destinations(to) {
		socket, err := p.options.Dial(t, address)
		if err == nil && !p.ports.isOwn(socket) {
			return socket, address, nil
		}
		if err == nil {
			_ = socket.Close() // nothing was sent
			err = errLoop
		}
		if failure == nil {
			failure = fmt.Errorf("%s: %w", address, err)
		}
	}
	return nil, "", failure
}
