// Package securityapi has the handlers with which a client logs in, and changes users and ACLs.
package securityapi

import (
	"log/slog"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Logger     *slog.Logger
	Catalog    *cluster.Catalog
	Controller *cluster.Controller
	Authorizer *api.Authorizer
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		saslHandshakeAPI,
		saslAuthenticateAPI,
		describeACLsAPI,
		createACLsAPI,
		deleteACLsAPI,
		describeUserScramCredentialsAPI,
		alterUserScramCredentialsAPI,
	)
}
