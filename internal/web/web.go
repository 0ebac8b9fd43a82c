// Package web serves a node's HTTP endpoints, over functions that its caller supplies.
package web

import (
	"io"
	"net/http"
)

// Node is what the endpoints need of a broker.
type Node struct {
	// Ready returns why the node cannot serve Kafka clients, or nil if it can.
	Ready func() error
}

// Handler routes every endpoint.
func Handler(node Node) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", probe(func() error { return nil }))
	routes.HandleFunc("GET /readyz", probe(node.Ready))
	return routes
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
