package setup

import "strings"

// refuseProviders refuses a reference to a provider, which would otherwise be taken for the password itself.
func (r *reader) refuseProviders() {
	for provider := range strings.SplitSeq(r.lookUp("config.providers").Value, ",") {
		for _, assignment := range r.settings() {
			if provider != "" && strings.Contains(assignment.Value, "${"+strings.TrimSpace(provider)+":") {
				r.fail("%s refers to config.providers, which the broker does not read; write the value itself", assignment.Name)
			}
		}
	}
}
