package setup

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/textfile"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/config/configprovider"
)

// usualReference matches a reference to a provider under the name that Kafka's examples give it.
var usualReference = regexp.MustCompile(`\$\{(env|file|dir|directory):[^}]+\}`)

// resolveProviders replaces the references to config.providers, and then drops the providers' own settings.
func (r *reader) resolveProviders() {
	providers := configprovider.Declared(configprovider.Sources{
		Setting:  func(name, fallback string) string { return cmp.Or(r.lookUp(name).Value, fallback) },
		Variable: r.givenVariable,
		File:     func(path string) ([]byte, error) { return textfile.ReadFile(os.Open, path, maxFileMiB) },
	})
	for _, layer := range []*[]config.Assignment{&r.defaults, &r.file, &r.environment, &r.explicit} {
		*layer = slices.DeleteFunc(*layer, func(a config.Assignment) bool { return strings.HasPrefix(a.Name, configprovider.Setting) })
		for i, assignment := range *layer {
			if r.lookUp(assignment.Name) == assignment { // a stronger one may replace a reference that leads nowhere
				(*layer)[i].Value = r.resolve(providers, assignment)
			}
		}
	}
}

func (r *reader) resolve(providers configprovider.Providers, assignment config.Assignment) string {
	for _, match := range usualReference.FindAllStringSubmatch(assignment.Value, -1) {
		// Kafka would take the reference itself for the value, and so for a password that anybody can guess.
		if _, declared := providers[match[1]]; !declared && config.IsGuardedSetting(assignment.Name) {
			r.fail("%s refers to the provider %s, which config.providers lacks; declare it, or write the value itself", assignment.Name, match[1])
		}
	}
	value, err := providers.Resolve(assignment.Value)
	if err != nil {
		r.fail("%s %w", assignment.Name, err)
	}
	return value
}

// givenVariable also finds the variables that an earlier step has taken.
func (r *reader) givenVariable(name string) (string, bool) {
	for _, pair := range slices.Backward(r.given) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value, true
		}
	}
	return "", false
}
