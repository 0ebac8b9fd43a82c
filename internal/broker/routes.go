package broker

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/api/configsapi"
	"github.com/weirmq/weir/internal/kafka/api/groupsapi"
	"github.com/weirmq/weir/internal/kafka/api/nodesapi"
	"github.com/weirmq/weir/internal/kafka/api/recordsapi"
	"github.com/weirmq/weir/internal/kafka/api/securityapi"
	"github.com/weirmq/weir/internal/kafka/api/sharesapi"
	"github.com/weirmq/weir/internal/kafka/api/topicsapi"
	"github.com/weirmq/weir/internal/kafka/api/transactionsapi"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// routes gives each family of handlers the parts that it needs.
func (b *Broker) routes() []api.Route {
	o, c := &b.options, b.Coordinators
	catalog := b.Catalog
	router := b.Node.Router
	controller := b.Node.Controller
	addresses := api.Addresses{Catalog: catalog, View: router}
	return families{
		records: recordsapi.Env{
			Logger: o.Logger, Observer: b.observers.observe, Settings: o.Settings, Catalog: catalog, Router: router, Addresses: addresses,
			Transactions: c.Transactions, ReadReports: b.Node.ReadReports,
			FetchSessions: recordsapi.NewFetchSessions(o.Scope.Host(), config.FetchSessionSlots.Get(o.Settings), o.sessionPartitions()),
			Inflating:     b.store.Inflating, MaxInflatedBytes: o.inflatedBytes(), CountOversizedBatch: b.Connections.CountOversizedBatch,
		},
		topics:       topicsapi.Env{Logger: o.Logger, Catalog: catalog, Router: router, Controller: controller, Addresses: addresses, Topics: c.Topics},
		configs:      configsapi.Env{Catalog: catalog, Router: router, Controller: controller, CheckHostsExist: b.Connections.CheckHostsExist},
		nodes:        nodesapi.Env{Disk: o.Disk, Catalog: catalog, Router: router, Controller: controller, Addresses: addresses, APIs: servedAPIs()},
		security:     securityapi.Env{Logger: o.Logger, Catalog: catalog, Controller: controller, Authorizer: b.Authorizer},
		groups:       groupsapi.Env{Catalog: catalog, Addresses: addresses, Topics: c.Topics, Groups: c.Groups, Shares: c.Shares},
		shares:       sharesapi.Env{Catalog: catalog, Router: router, Addresses: addresses, Groups: c.Groups, Shares: c.Shares},
		transactions: transactionsapi.Env{Catalog: catalog, Topics: c.Topics, Groups: c.Groups, Transactions: c.Transactions},
	}.routes()
}

type families struct {
	records      recordsapi.Env
	topics       topicsapi.Env
	configs      configsapi.Env
	nodes        nodesapi.Env
	security     securityapi.Env
	groups       groupsapi.Env
	shares       sharesapi.Env
	transactions transactionsapi.Env
}

func (f families) routes() []api.Route {
	routes := slices.Concat(
		recordsapi.Routes(f.records), topicsapi.Routes(f.topics), configsapi.Routes(f.configs), nodesapi.Routes(f.nodes),
		securityapi.Routes(f.security), groupsapi.Routes(f.groups), sharesapi.Routes(f.shares), transactionsapi.Routes(f.transactions),
	)
	slices.SortFunc(routes, func(a, b api.Route) int { return cmp.Compare(a.Key, b.Key) })
	return routes
}

// APIs describes what a node serves, by key. The routes have no node behind them.
func APIs() []api.Route { return families{}.routes() }

func servedAPIs() []conn.API {
	return api.Mapped(APIs(), func(route api.Route) conn.API { return route.API })
}

// handlerOfConnections wraps the handlers: a request meets any fault, then the gate, then the audit's barrier, then its ACL rule.
func (b *Broker) handlerOfConnections() conn.Handler {
	var handler conn.Handler = gate{b, b.Auditor.Barrier(b.handlers)}
	if b.options.Faults == nil {
		return handler
	}
	return fault.Handler{Next: handler, Hook: b.options.Faults, TopicName: b.TopicName, Observer: b.observers.observe}
}
