// Package topicsapi has the handlers with which a client describes, creates and deletes topics.
package topicsapi

import (
	"log/slog"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Logger     *slog.Logger
	Catalog    *cluster.Catalog
	Router     *cluster.Router
	Controller *cluster.Controller
	Addresses  api.Addresses
	Topics     *coordinators.Topics
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		metadataAPI,
		describeTopicPartitionsAPI,
		createTopicsAPI,
		createPartitionsAPI,
		deleteTopicsAPI,
	)
}
