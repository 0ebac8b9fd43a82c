// Package transactionsapi has the handlers with which a client gets a producer id, and runs transactions.
package transactionsapi

import (
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Catalog      *cluster.Catalog
	Topics       *coordinators.Topics
	Groups       *coordinators.Groups
	Transactions *coordinators.Transactions
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		initProducerIDAPI,
		addPartitionsToTxnAPI,
		addOffsetsToTxnAPI,
		txnOffsetCommitAPI,
		endTxnAPI,
		writeTxnMarkersAPI,
		describeTransactionsAPI,
		listTransactionsAPI,
	)
}
