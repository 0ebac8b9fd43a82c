package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/conn"
)

var (
	errStopped    = errors.New("the node has stopped serving; its log says why")
	errBehind     = errors.New("the node cannot keep up with its cluster's metadata; its log says why")
	errNoMajority = errors.New("the node is out of touch with a majority of its cluster")
)

// Ready returns why clients should be sent to another node, or nil.
func (b *Broker) Ready() error {
	router := b.Node.Router
	switch {
	case b.serving.Canceled():
		return errStopped
	case !router.IsServing(router.Self()):
		return errBehind
	case !router.IsCurrent():
		return errNoMajority
	}
	return nil
}

// Viewable returns why the console and the API may show nothing, or nil. An operator wants them most while the
// cluster is in trouble, so a node that is out of touch refuses only if it has passwords or ACLs to go by.
func (b *Broker) Viewable() error {
	switch {
	case b.serving.Canceled():
		return errStopped
	case b.restrictsAccess() && !b.Node.Router.IsCurrent():
		return errNoMajority
	}
	return nil
}

func (b *Broker) restrictsAccess() bool { return b.Authorizer.IsEnabled() || b.Image().UserCount() > 0 }

// gate hangs up on the clients of a node that cannot serve, so that they try another.
type gate struct {
	broker *Broker
	next   conn.Handler
}

func (g gate) Begin(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	if g.broker.admit(t, request) != nil {
		return conn.HangUp()
	}
	return g.next.Begin(t, call, request)
}

// admit lets a node that is out of touch go on serving the partitions that have a majority, but never
// by an ACL or a password that may have been revoked.
func (b *Broker) admit(t *sched.Task, request kmsg.Request) error {
	router := b.Node.Router
	switch {
	case !router.IsServing(router.Self()):
		return errBehind
	case b.Authorizer.IsEnabled(), request.Key() == kmsg.SASLHandshake.Int16(), request.Key() == kmsg.SASLAuthenticate.Int16():
		return router.AwaitCurrent(t)
	}
	return nil
}
