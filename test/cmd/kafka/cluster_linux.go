package main

import (
	"context"
	"strings"

	"github.com/weirmq/weir/test/bench/subject"
	"github.com/weirmq/weir/test/kafkacluster"
)

func runAgainstCluster(ctx context.Context, size int, settings, command []string) error {
	return kafkacluster.With(ctx, size, settings, func(cluster *subject.Broker) error {
		return runAgainst(ctx, strings.Join(cluster.Addresses(), ","), command)
	})
}
