package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// guard keeps other sites' pages, open in an operator's browser, away from the broker. The
// origin check stops them from sending changes. The host check stops them from becoming
// the same origin, by pointing a name of their own at the broker's address.
func guard(hosts []string, next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch name := (&url.URL{Host: r.Host}).Hostname(); {
		case !allowedHost(hosts, name):
			refuse(w, http.StatusForbidden, fmt.Errorf("this broker does not answer to the host name %.300q; add it to the setting weir.http.allowed.hosts", name))
		case origins.Check(r) != nil:
			refuse(w, http.StatusForbidden, fmt.Errorf("a page from another origin may not send a %s; use `weir fault`, curl or the like", r.Method))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func allowedHost(hosts []string, name string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	canonical := func(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }
	name = canonical(name)
	return name == "localhost" || strings.HasSuffix(name, ".localhost") ||
		name != "" && slices.ContainsFunc(hosts, func(allowed string) bool { return allowed == "*" || canonical(allowed) == name })
}
