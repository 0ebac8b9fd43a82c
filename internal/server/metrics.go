package server

import (
	"cmp"
	"context"
	"errors"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/security/acl"
)

var readiness = metrics.Gauge("weir_ready", "1 while the node serves Kafka clients. Until then only the process's metrics come with it.")

func (s *Server) collect(ctx context.Context, scrape *metrics.Scrape) error {
	host.Collect(scrape)
	_, err := Call(ctx, s, func(node *broker.Broker, t *sched.Task) (any, error) {
		if err := node.Authorizer.Require(httpapi.CallerOf(ctx), "GET /metrics", acl.Describe, acl.Cluster); err != nil {
			return nil, err
		}
		node.Collect(t, scrape)
		return nil, nil
	})
	if errors.Is(err, errNotServing) || s.asking((*broker.Broker).Ready)() != nil {
		scrape.Add(readiness, 0)
		return nil
	}
	scrape.Add(readiness, 1)
	return err
}

func (s *Server) mayProfile(ctx context.Context) error {
	_, err := Call(ctx, s, func(node *broker.Broker, _ *sched.Task) (any, error) {
		if !config.HTTPProfiles.Get(node.Image().Values()) {
			return nil, errors.New("profiles are off; set weir.http.pprof.enable=true, at the start or with `weir configs`")
		}
		return nil, cmp.Or(node.Viewable(), node.Authorizer.Require(httpapi.CallerOf(ctx), "GET /debug/pprof", acl.Alter, acl.Cluster))
	})
	return err
}
