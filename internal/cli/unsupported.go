package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// foreignFlag is a flag of one of Kafka's tools for which the command has no use. It is known by
// name, so that a script either runs or is told what is missing.
type foreignFlag struct {
	name string
	// alone is the value of a flag that may stand without one.
	alone string
	// judge refuses a value, or lets it pass without effect.
	judge func(value string) error
}

func lacks(what string) func(string) error {
	return func(string) error {
		return fmt.Errorf("this command has no %s, as Weir's broker has none; for Apache Kafka, use its own tool", what)
	}
}

func harmless(string) error { return nil }

var foreignFlags = map[string][]foreignFlag{
	"topics": {{"delete-config", "", harmless}}, // Kafka's ignores it too
	"configs": {
		{"broker-logger", "", lacks("loggers")},
		{"client-metrics", "", lacks("client metrics")},
		{"client", "", lacks("quotas")},
		{"client-defaults", "true", lacks("quotas")},
		{"ip", "", lacks("quotas")},
		{"ip-defaults", "true", lacks("quotas")},
		{"user-defaults", "true", lacks("quotas")},
	},
	"dump-log": {{"max-message-size", "", harmless}},
}

// addForeignFlags gives a tool its foreign flags, hidden from its help.
func addForeignFlags(tool *cobra.Command) {
	flags := tool.PersistentFlags()
	for _, foreign := range foreignFlags[tool.Name()] {
		flags.Func(foreign.name, "", func(value string) error {
			err := foreign.judge(value)
			if err == nil {
				output.For(tool).Warnf("--%s has no effect", foreign.name)
			}
			return err
		})
		flags.Lookup(foreign.name).Hidden = true
		if foreign.alone != "" {
			command.OptionalValue(flags, foreign.name, foreign.alone)
		}
	}
}
