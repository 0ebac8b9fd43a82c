package httpapi

import (
	_ "embed"
	"errors"
	"fmt"
	"net/http"
)

// The paths of the API that commands call.
const (
	AuditPath   = "/api/v1/audit"
	MarksPath   = "/api/v1/audit/marks"
	RulesPath   = "/api/v1/faults/rules"
	ActionsPath = "/api/v1/faults/actions"
)

const specPath = "/api/v1/openapi.yaml"

//go:embed openapi.yaml
var spec []byte

// api is every route that takes and gives JSON. A test holds it against openapi.yaml.
func (node Node) api() map[string]resource {
	const topic, partition = "/api/v1/topics/{topic}", "/api/v1/topics/{topic}/partitions/{partition}"
	get := func(serve endpoint) resource { return resource{http.MethodGet: node.fromConsole(serve)} }
	return map[string]resource{
		"/api/v1/cluster":               get(node.cluster),
		"/api/v1/nodes/{node}/configs":  get(node.nodeConfigs),
		"/api/v1/topics":                get(node.topics),
		topic:                           get(node.topic),
		topic + "/configs":              get(node.topicConfigs),
		topic + "/records":              {http.MethodGet: node.fromConsole(node.latestRecords), http.MethodPost: node.fromConsole(node.write)},
		topic + "/trace":                get(node.trace),
		partition + "/records":          get(node.records),
		partition + "/records/{offset}": get(node.record),
		partition + "/readers":          get(node.readers),
		"/api/v1/groups":                get(node.groups),
		// A group's id can be "" or "..", which no path can hold.
		"/api/v1/group":        get(node.group),
		"/api/v1/transactions": get(node.transactions),
		AuditPath:              get(node.audit),
		MarksPath:              {http.MethodPost: node.fromConsole(node.mark)},
		RulesPath: {
			http.MethodGet:    node.withFaults(node.listRules),
			http.MethodPost:   node.withFaults(node.addRule),
			http.MethodDelete: node.withFaults(node.clearRules),
		},
		ActionsPath: {http.MethodPost: node.withFaults(node.act)},
	}
}

func (node Node) routeAPI(routes *http.ServeMux) {
	for pattern, methods := range node.api() {
		routes.Handle(pattern, methods)
	}
	routes.HandleFunc("GET "+specPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8") // which a browser shows, where it would save application/yaml
		_, _ = w.Write(spec)                                        // a client that has gone needs no answer
	})
	routes.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusNotFound, fmt.Errorf("there is no %.300q; GET %s lists what there is", r.URL.Path, specPath))
	})
}

func (node Node) withFaults(serve endpoint) endpoint {
	permitted := node.fromConsole(func(r *http.Request) (any, error) { return nil, node.MayInject(r.Context()) })
	return func(r *http.Request) (any, error) {
		if node.Rules == nil {
			return nil, statusError{http.StatusForbidden, errors.New("faults are off; start the broker with --enable-faults")}
		}
		if _, err := permitted(r); err != nil {
			return nil, err
		}
		return serve(r)
	}
}
