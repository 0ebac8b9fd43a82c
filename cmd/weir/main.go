// Command weir is a Kafka-compatible broker, together with Kafka's command-line tools.
package main

import (
	"os"

	"github.com/weirmq/weir/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args))
}
