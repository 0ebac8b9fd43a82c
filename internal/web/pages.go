package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"time"
)

// assets are built from web/src by `make web`.
//
//go:embed assets
var assets embed.FS

// pagePolicy lets a page load and reach only its own origin, and never turn text into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

const pageTemplate = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{.Title}}</title>
<link rel="icon" href="/assets/icon.svg">
<link rel="stylesheet" href="/assets/{{.Bundle}}.css">
<script defer src="/assets/{{.Bundle}}.js"></script>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
`

// page is the document that starts a bundle.
type page struct {
	Title, Bundle string
}

func routePages(routes *http.ServeMux) {
	routes.Handle("GET /{$}", page{Title: "Weir console", Bundle: "console"})
	routes.Handle("GET /playground", page{Title: "Weir playground", Bundle: "playground"})
	routes.HandleFunc("GET /assets/{name}", serveAsset)
}

func (p page) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	_ = template.Must(template.New("").Parse(pageTemplate)).Execute(w, p) // a browser that has gone needs no page
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	content, err := assets.ReadFile("assets/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(content))
}

// withPolicy covers every answer, so that one opened as a document can do no more than a page.
func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", pagePolicy+"; frame-ancestors 'none'")
		w.Header().Set("Referrer-Policy", "no-referrer")
		next.ServeHTTP(w, r)
	})
}
