// Package httpapi serves a node's HTTP endpoints, over functions that its caller supplies.
package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/fault"
)

// Node is what the endpoints need of a broker.
type Node struct {
	// Ready returns why the node cannot serve Kafka clients, or nil if it can.
	Ready func() error
	// Viewable returns why the API may show nothing of the node, or nil if it may.
	Viewable func() error
	// Hosts are the names that requests may use, besides loopback names and IP addresses. "*" allows all.
	Hosts   []string
	Login   Login
	Console *console.Console
	// Bootstrap is the HOST:PORT at which Kafka clients reach this node.
	Bootstrap string
	// Collect and MayProfile fail for a caller who may not have metrics, or profiles.
	Collect    func(context.Context, *metrics.Scrape) error
	MayProfile func(context.Context) error
	// Rules is nil if faults are off, and Intervene is then not called.
	Rules *fault.Rules
	// MayInject fails for a caller who may not use faults.
	MayInject func(context.Context) error
	Intervene func(context.Context, fault.Intervention) (outcome string, err error)
}

// Handler routes every endpoint. Only the probes are outside the guard: they tell a
// page nothing, and a supervisor may reach them by any name.
func Handler(node Node) http.Handler {
	guarded := http.NewServeMux()
	node.routeAPI(guarded)
	routePages(guarded)
	node.routeMetrics(guarded)

	routes := http.NewServeMux()
	routes.Handle("/", guard(node.Hosts, node.Login.authenticate(guarded)))
	routes.HandleFunc("GET /healthz", probe(func() error { return nil }))
	routes.HandleFunc("GET /readyz", probe(node.Ready))
	return withPolicy(routes)
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, "ok\n") // a prober that has gone needs no answer
	}
}
