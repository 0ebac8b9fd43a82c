package server

import (
	"context"

	"github.com/weirmq/weir/internal/audit/auditor"
	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/security/acl"
)

func (s consoleSource) History(ctx context.Context, query history.Query) (history.Report, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (history.Report, error) {
		return node.Auditor.History(t, s.mayRead(ctx, node), query)
	})
}

func (s consoleSource) SearchKey(ctx context.Context, search history.KeySearch) (history.Matches, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (history.Matches, error) {
		return node.Auditor.SearchKey(t, s.mayRead(ctx, node), search)
	})
}

func (s consoleSource) mayRead(ctx context.Context, node *broker.Broker) auditor.Permission {
	return func(topic string) error {
		return node.Authorizer.Require(s.callerOf(ctx), "trace", acl.Read, acl.Topic(topic))
	}
}
