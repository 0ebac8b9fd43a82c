// Package nodesapi has the handlers with which a client describes the nodes, and moves partitions between them.
package nodesapi

import (
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// Env is what the handlers need.
type Env struct {
	Disk       sys.FS
	Catalog    *cluster.Catalog
	Router     *cluster.Router
	Controller *cluster.Controller
	Addresses  api.Addresses
	APIs       []conn.API // all that the node serves, by key
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		apiVersionsAPI,
		describeClusterAPI,
		describeLogDirsAPI,
		alterPartitionReassignmentsAPI,
		listPartitionReassignmentsAPI,
		electLeadersAPI,
		unregisterBrokerAPI,
	)
}
