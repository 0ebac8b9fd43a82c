package httpapi

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html"
	"net/http"
	"time"
)

// assets are built from web/src by `make web`.
//
//go:embed assets
var assets embed.FS

const (
	// basePolicy lets a page load nothing from elsewhere, and never turn text into markup.
	basePolicy = "default-src 'none'; img-src 'self' data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
	pagePolicy = basePolicy + "; script-src 'self'; style-src 'self'; connect-src 'self'"
)

// document is a page's HTML. Only head and body are markup.
func document(title, head, body string) []byte {
	return fmt.Appendf(nil, `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
%s
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
%s
</body>
</html>
`, html.EscapeString(title), head, body)
}

// loading is the markup that loads a bundle from a directory.
func loading(directory, bundle string) string {
	return fmt.Sprintf(`<link rel="icon" href="%[1]s/icon.svg">
<link rel="stylesheet" href="%[1]s/%[2]s.css">
<script defer src="%[1]s/%[2]s.js"></script>`, directory, bundle)
}

func routePages(routes *http.ServeMux) {
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		servePage(w, http.StatusOK, document("Weir console", loading("/assets", "console"), ""))
	})
	routePlayground(routes, "/")
}

func servePage(w http.ResponseWriter, status int, page []byte) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	w.WriteHeader(status)
	_, _ = w.Write(page) // a browser that has gone needs no page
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
