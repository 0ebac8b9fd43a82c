package cli

import (
	"github.com/spf13/cobra"
)

// weirCommands are the commands that have no counterpart in Kafka.
func weirCommands() []*cobra.Command {
	return []*cobra.Command{}
}

// kafkaTools are the commands that also answer to a link named kafka-NAME or kafka-NAME.sh.
func kafkaTools() []*cobra.Command {
	return []*cobra.Command{}
}
