package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/weirmq/weir/internal/audit"
)

// The paths of the API.
const (
	AuditPath   = "/api/v1/audit"
	RulesPath   = "/api/v1/faults/rules"
	ActionsPath = "/api/v1/faults/actions"
)

func (node Node) routeAPI(routes *http.ServeMux) {
	routes.Handle(AuditPath, resource{http.MethodGet: node.whenReady(node.audit)})
	routes.Handle(RulesPath, resource{
		http.MethodGet:    node.withFaults(node.listRules),
		http.MethodPost:   node.withFaults(node.addRule),
		http.MethodDelete: node.withFaults(node.clearRules),
	})
	routes.Handle(ActionsPath, resource{http.MethodPost: node.withFaults(node.whenReady(node.act))})
	routes.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusNotFound, fmt.Errorf("there is no %.300q; the API has %s, %s and %s", r.URL.Path, AuditPath, RulesPath, ActionsPath))
	})
}

func (node Node) whenReady(serve endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		if err := node.Ready(); err != nil {
			return nil, statusError{http.StatusServiceUnavailable, err}
		}
		return serve(r)
	}
}

func (node Node) withFaults(serve endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		if node.Rules == nil {
			return nil, statusError{http.StatusForbidden, errors.New("faults are off; start the broker with --enable-faults")}
		}
		return serve(r)
	}
}

func (node Node) audit(r *http.Request) (any, error) {
	query, err := readQuery(r, "group", "topic")
	if err != nil {
		return nil, err
	}
	return node.Audit(r.Context(), audit.Filter{Group: query.Get("group"), Topic: query.Get("topic")})
}
