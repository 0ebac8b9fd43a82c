package server

import (
	"context"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
)

func (s consoleSource) History(ctx context.Context, query history.Query) (history.Report, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (history.Report, error) {
		return node.History(t, s.callerOf(ctx), query)
	})
}

func (s consoleSource) SearchKey(ctx context.Context, search history.KeySearch) (history.Matches, error) {
	return Call(ctx, s.Server, func(node *broker.Broker, t *sched.Task) (history.Matches, error) {
		return node.SearchKey(t, s.callerOf(ctx), search)
	})
}
