// Package groupsapi has the handlers with which a client takes part in a consumer group, and keeps its offsets.
package groupsapi

import (
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Catalog   *cluster.Catalog
	Addresses api.Addresses
	Topics    *coordinators.Topics
	Groups    *coordinators.Groups
	Shares    *coordinators.Shares
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		findCoordinatorAPI,
		joinGroupAPI,
		syncGroupAPI,
		heartbeatAPI,
		leaveGroupAPI,
		consumerGroupHeartbeatAPI,
		listGroupsAPI,
		describeGroupsAPI,
		consumerGroupDescribeAPI,
		deleteGroupsAPI,
		offsetCommitAPI,
		offsetFetchAPI,
		offsetDeleteAPI,
	)
}
