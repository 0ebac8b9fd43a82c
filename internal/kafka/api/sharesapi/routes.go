// Package sharesapi has the handlers with which a client takes part in a share group.
package sharesapi

import (
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Catalog   *cluster.Catalog
	Router    *cluster.Router
	Addresses api.Addresses
	Groups    *coordinators.Groups
	Shares    *coordinators.Shares
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		shareGroupHeartbeatAPI,
		shareGroupDescribeAPI,
		shareFetchAPI,
		shareAcknowledgeAPI,
		describeShareGroupOffsetsAPI,
		alterShareGroupOffsetsAPI,
		deleteShareGroupOffsetsAPI,
	)
}
