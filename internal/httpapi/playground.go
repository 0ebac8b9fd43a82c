package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/playground"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// PlaygroundPath is the playground's index. Each scenario's page is below it.
const PlaygroundPath = "/playground"

// Playground serves the playground with no broker beside it, to the host names of Node.Hosts.
func Playground(hosts []string) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /{$}", http.RedirectHandler(PlaygroundPath, http.StatusFound))
	routePlayground(routes, "")
	return withPolicy(guard(hosts, routes))
}

// playgroundSite serves the pages of the bundled scenarios, and runs changed ones.
type playgroundSite struct {
	console string
	stage   *stage
	bundled sync.Map // *playground.Run by name
}

// routePlayground links its pages to the console's path, unless that is empty.
func routePlayground(routes *http.ServeMux, console string) {
	site := &playgroundSite{console: console, stage: newStage()}
	routes.HandleFunc("GET /assets/{name}", serveAsset)
	routes.HandleFunc("GET "+PlaygroundPath, func(w http.ResponseWriter, r *http.Request) {
		page, err := site.open(r.Context(), showpiece)
		page.Catalog, _ = catalog() // open has met any error
		site.serve(w, page, err)
	})
	routes.Handle("GET "+PlaygroundPath+"/{$}", http.RedirectHandler(PlaygroundPath, http.StatusFound))
	routes.HandleFunc("GET "+PlaygroundPath+"/{name}", func(w http.ResponseWriter, r *http.Request) {
		page, err := site.open(r.Context(), r.PathValue("name"))
		site.serve(w, page, err)
	})
	routes.HandleFunc("GET /embed", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", pagePolicy) // any page may frame this one
		page, err := site.open(r.Context(), r.URL.Query().Get("scenario"))
		page.Embedded = true
		site.serve(w, page, err)
	})
	routes.Handle("POST "+PlaygroundPath+"/run", resource{http.MethodPost: func(r *http.Request) (any, error) {
		request := playground.Request{Seed: 1}
		if err := readBody(r, &request); err != nil {
			return nil, err
		}
		return site.stage.play(r.Context(), request)
	}})
}

func (site *playgroundSite) open(ctx context.Context, name string) (opening, error) {
	if !slices.Contains(library.Names(), name) {
		return opening{}, statusError{http.StatusNotFound, scenario.Unknown("scenario", name, library.Names())}
	}
	kept, _ := site.bundled.Load(name)
	run, found := kept.(*playground.Run)
	if !found {
		var err error
		run, err = site.stage.play(ctx, playground.Request{Scenario: name, Seed: 1})
		if err != nil {
			return opening{}, err
		}
		site.bundled.Store(name, run)
	}
	return openingOf(run)
}

func (site *playgroundSite) serve(w http.ResponseWriter, page opening, err error) {
	status := http.StatusOK
	if err != nil {
		status, page.Error = http.StatusInternalServerError, err.Error()
		if failure, ok := errors.AsType[statusError](err); ok {
			status = failure.status
		}
	}
	page.Host, page.Console = "server", site.console
	servePage(w, status, page.document(loading("/assets", "playground"), ""))
}
