package server

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/acl"
)

// consoleSource is a server as the console sees it.
type consoleSource struct {
	*Server
	callerOf func(context.Context) conn.Caller
}

// ConsoleSource serves each request as the caller that its context stands for.
func (s *Server) ConsoleSource(callerOf func(context.Context) conn.Caller) console.Source {
	return consoleSource{s, callerOf}
}

func (s consoleSource) Ask(ctx context.Context, id int32, request kmsg.Request) (kmsg.Response, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (kmsg.Response, error) {
		if id == console.ThisNode {
			id = node.NodeID()
		}
		return node.Ask(t, s.callerOf(ctx), id, request)
	})
}

func (s consoleSource) Now() time.Time { return s.host.Now() }

func (s consoleSource) EachRecord(ctx context.Context, b batch.Batch, visit func(*batch.Record) bool) error {
	if b.Codec() == batch.None { // it needs no memory, and a task for each small batch would be slow
		return b.Each(visit)
	}
	_, err := Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (any, error) { return nil, node.EachRecord(t, b, visit) })
	return err
}

func (s consoleSource) ShareViews(ctx context.Context, group string) ([]share.View, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) ([]share.View, error) {
		return node.Coordinators.Shares.ViewsOfAllNodes(t, group)
	})
}

func (s consoleSource) Integrity(ctx context.Context, id int32) (console.Integrity, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (console.Integrity, error) {
		state, err := node.IntegrityOf(t, id)
		return console.Integrity{
			Damaged: state.Damaged, Mended: state.MendedInPlace + state.MendedByCopy, ScrubbedBytes: state.ScrubbedBytes, ScrubPasses: state.ScrubPasses,
		}, err
	})
}

// newConsole also samples the groups' lag while it is in use, until the server closes.
func (s *process) newConsole(ofUsers, ofAll console.Source) *console.Console {
	history := console.NewHistory(ofAll)
	ctx, cancel := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	sampling.Go(func() { history.Run(ctx) })
	s.onClose(func() error {
		cancel()
		sampling.Wait()
		return nil
	})
	return console.New(ofUsers, history)
}

func (s *Server) mayInject(ctx context.Context) error {
	_, err := Call(ctx, s, func(node *broker.Broker, _ *sched.Task) (any, error) {
		return nil, cmp.Or(node.Viewable(), node.Authorizer.Require(httpapi.CallerOf(ctx), "/api/v1/faults", acl.Alter, acl.Cluster))
	})
	return err
}

// bootstrapAddress is what a listener advertises, with what that leaves open taken from where it is bound.
func bootstrapAddress(bound string, listener config.Listener) string {
	boundHost, boundPort, _ := config.SplitAddress(bound)
	name, port, _ := config.SplitAdvertised(listener.Advertised)
	return net.JoinHostPort(cmp.Or(name, boundHost), strconv.Itoa(int(cmp.Or(port, boundPort))))
}

// MayWrite leaves it to the ACLs.
func (s consoleSource) MayWrite(context.Context) error { return nil }
