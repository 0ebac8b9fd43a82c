// Package recordsapi has the handlers with which a client writes and reads records.
package recordsapi

import (
	"log/slog"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Logger              *slog.Logger
	Observer            event.Observer
	Settings            config.Values // as the broker started with them
	Catalog             *cluster.Catalog
	Router              *cluster.Router
	ReadReports         *cluster.ReadReports
	Addresses           api.Addresses
	Transactions        *coordinators.Transactions
	FetchSessions       *FetchSessions
	Inflating           *batch.Pool
	MaxInflatedBytes    int // of one batch
	CountOversizedBatch func()
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		produceAPI,
		fetchAPI,
		listOffsetsAPI,
		offsetForLeaderEpochAPI,
		deleteRecordsAPI,
		describeProducersAPI,
	)
}
