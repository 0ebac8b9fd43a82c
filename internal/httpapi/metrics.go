package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
)

const (
	// A scrape is held in memory until it has been read, so few may be under way, and not for long.
	maxScrapes, maxScrapeTime = 4, 30 * time.Second
	maxProfileSeconds         = 300
)

func (n Node) routeMetrics(routes *http.ServeMux) {
	turns := make(chan struct{}, maxScrapes)
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-r.Context().Done():
			return
		}
		var scrape metrics.Scrape
		if err := n.Collect(r.Context(), &scrape); err != nil {
			refuse(w, http.StatusForbidden, err)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(maxScrapeTime)) // only a test's recorder has none
		w.Header().Set("Content-Type", metrics.ContentType)
		_, _ = scrape.WriteTo(w) // a scraper that has gone needs no answer
	})
	routes.HandleFunc("GET /debug/pprof/{name}", n.profile)
}

// profile stands in for net/http/pprof. Importing that would add its routes to the default
// server of every program that embeds Weir, and one of them shows the command line.
func (n Node) profile(w http.ResponseWriter, r *http.Request) {
	if err := n.MayProfile(r.Context()); err != nil {
		refuse(w, http.StatusForbidden, err)
		return
	}
	name := r.PathValue("name")
	if name == "profile" {
		profileCPU(w, r)
	} else if profile := pprof.Lookup(name); profile != nil {
		detail, _ := strconv.Atoi(r.FormValue("debug")) // none gives the binary form
		_ = profile.WriteTo(w, detail)
	} else {
		refuse(w, http.StatusNotFound, errors.New("there is no such profile; ask for profile (the CPU), heap, allocs, goroutine or threadcreate"))
	}
}

func profileCPU(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		refuse(w, http.StatusBadRequest, fmt.Errorf("seconds must be a whole number from 1 to %d", maxProfileSeconds))
		return
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		refuse(w, http.StatusConflict, fmt.Errorf("%w; wait for that profile to end", err))
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	}
}
