// Package configsapi has the handlers with which a client describes and changes settings.
package configsapi

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
)

// Env is what the handlers need.
type Env struct {
	Catalog         *cluster.Catalog
	Router          *cluster.Router
	Controller      *cluster.Controller
	CheckHostsExist func(*sched.Task, []config.HostCount) error
}

type handlers struct{ Env }

// Routes returns the family's APIs.
func Routes(env Env) []api.Route {
	return api.Bind(&handlers{env},
		describeConfigsAPI,
		alterConfigsAPI,
		incrementalAlterConfigsAPI,
		listConfigResourcesAPI,
		describeClientQuotasAPI,
	)
}
