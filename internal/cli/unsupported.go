package cli

import (
	"errors"
	"fmt"
	"strings"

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
	return func(string) error { return fmt.Errorf("this command has no %s; use Kafka's own tool for that", what) }
}

func harmless(string) error { return nil }

const stringDecoder = "org.apache.kafka.tools.api.StringDecoder"

func onlyStringDecoder(class string) error {
	if !strings.HasSuffix(class, ".StringDecoder") {
		return errors.New("no Java class can be loaded, and keys and values are printed as StringDecoder does")
	}
	return nil
}

var (
	bootstrapController = foreignFlag{name: "bootstrap-controller", judge: func(string) error {
		return errors.New("this command talks only to brokers; give one as --bootstrap-server")
	}}
	systestEvents = foreignFlag{"enable-systest-events", "true", lacks("events for Kafka's system tests")}

	foreignFlags = map[string][]foreignFlag{
		"acls":                   {bootstrapController},
		"cluster":                {bootstrapController},
		"reassign-partitions":    {bootstrapController},
		"console-consumer":       {systestEvents},
		"console-share-consumer": {systestEvents},
		"topics":                 {{"delete-config", "", harmless}}, // Kafka's ignores it too
		"configs": {
			bootstrapController,
			{"broker-logger", "", lacks("loggers")},
			{"client-metrics", "", lacks("client metrics")},
			{"client", "", lacks("quotas")},
			{"client-defaults", "true", lacks("quotas")},
			{"ip", "", lacks("quotas")},
			{"ip-defaults", "true", lacks("quotas")},
			{"user-defaults", "true", lacks("quotas")},
		},
		"dump-log": {
			{"max-message-size", "", harmless},
			{"key-decoder-class", stringDecoder, onlyStringDecoder},
			{"value-decoder-class", stringDecoder, onlyStringDecoder},
			{"cluster-metadata-decoder", "true", lacks("decoder of Kafka's cluster metadata")},
			{"remote-log-metadata-decoder", "true", lacks("decoder of tiered storage's metadata")},
		},
	}
)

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
