package props

import (
	"os"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/config/configprovider"
)

// ResolveProviders replaces references to the providers that config.providers declares. A
// reference that cannot be resolved is an error only if its property is read.
func (s *Set) ResolveProviders() {
	providers := configprovider.Declared(configprovider.Sources{Setting: s.Text, Variable: os.LookupEnv, File: command.ReadFile})
	for _, found := range s.entries {
		found.value, found.fault = providers.Resolve(found.value)
	}
}
