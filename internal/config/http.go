package config

import "regexp"

// HTTPAllowedHosts extends the names that the HTTP endpoints answer to.
var HTTPAllowedHosts = brokerSetting(hostNames(), Definition{
	Name: "weir.http.allowed.hosts",
	Doc:  "Host names that HTTP requests may use, besides `localhost`, IP addresses, and the bound and advertised hosts. `*` allows all.",
})

// HTTPProfiles turns on /debug/pprof.
var HTTPProfiles = brokerSetting(boolean(), Definition{
	Name: "weir.http.pprof.enable", Default: "false", Dynamic: true,
	Doc: "Whether the HTTP address serves [Go's profiles](operations.md#profiles).",
})

func hostNames() kind[[]string] {
	return custom(TypeList, "a comma-separated list of host names without scheme or port, or *", func(text string) ([]string, bool) {
		names := splitList(text)
		valid := regexp.MustCompile(`^(\*|[\w.-]+)$`)
		for _, name := range names {
			if !valid.MatchString(name) {
				return nil, false
			}
		}
		return names, true
	})
}
