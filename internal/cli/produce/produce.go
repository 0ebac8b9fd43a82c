// Package produce is the command that writes lines of standard input as records, as kafka-console-producer.sh does.
package produce

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
)

// shortcuts are the flags that stand for a producer property.
var shortcuts = []struct{ flag, key, value string }{
	{"transactional-id", "transactional.id", "ID"},
	{"compression-codec", "compression.type", "CODEC"},
	{"request-required-acks", "acks", "ACKS"},
	{"batch-size", "batch.size", "BYTES"},
	{"timeout", "linger.ms", "MILLISECONDS"},
	{"message-send-max-retries", "retries", "COUNT"},
	{"retry-backoff-ms", "retry.backoff.ms", "MILLISECONDS"},
	{"request-timeout-ms", "request.timeout.ms", "MILLISECONDS"},
	{"metadata-expiry-ms", "metadata.max.age.ms", "MILLISECONDS"},
	{"max-block-ms", "max.block.ms", "MILLISECONDS"},
	{"max-memory-bytes", "buffer.memory", "BYTES"},
	{"socket-buffer-size", "send.buffer.bytes", "BYTES"},
}

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console-producer",
		Aliases: []string{"produce"},
		Short:   "Write each line of standard input as a record (alias: produce)",
		Long: `Write each line of standard input as a record. Success means that the broker acknowledged every line.

With --transactional-id, all lines make one transaction. It is committed at the end of
the input, and aborted on an error or an interrupt.

Reader properties say how a line is split:
  parse.key=true       the line is KEY, key.separator (a tab), VALUE
  parse.headers=true   the line starts with headers, as in a:1,b:2, and headers.delimiter (a tab);
                       headers.separator (,) and headers.key.separator (:) split them
  null.marker=TEXT     TEXT stands for a null key, value or header value
  ignore.error=true    a line that lacks a separator is sent without that part`,
		Example: `  echo hello | weir produce --topic orders
  echo 'id-7:paid' | weir produce --topic orders --reader-property parse.key=true --reader-property key.separator=:`,
	}
	flags := cmd.Flags()
	topic := flags.String("topic", "", "the `NAME` of the topic to write to")
	oneByOne := flags.Bool("sync", false, "wait for each record to be acknowledged before sending the next")
	readerPairs := flags.StringArray("reader-property", nil, "one reader property, as `KEY=VALUE`; repeatable")
	readerFile := flags.String("reader-config", "", "`FILE` of reader properties")
	readerClass := flags.String("line-reader", "LineMessageReader", "the reader's `CLASS`; there is no other")
	connection := client.AddFlags(cmd)
	for _, each := range shortcuts {
		flags.String(each.flag, "", "set the client property "+each.key+" to `"+each.value+"`")
		connection.Shortcut(each.flag, each.key)
	}
	flags.Lookup("compression-codec").Usage = "compress with this `CODEC`: none, gzip, snappy, lz4 or zstd"
	command.OptionalValue(flags, "compression-codec", "gzip")
	command.OlderNames(flags, "reader-property", "property")
	command.OlderNames(flags, "batch-size", "max-partition-memory-bytes")
	connection.OlderNames("bootstrap-server", "broker-list")
	connection.OlderNames("command-property", "producer-property")
	connection.OlderNames("command-config", "producer.config")

	cmd.RunE = func(*cobra.Command, []string) error {
		if *topic == "" {
			return command.Usagef("--topic is required")
		}
		if client.ClassName(*readerClass) != "LineMessageReader" {
			return command.Usagef("--line-reader names %q, but weir cannot load Java classes; leave it out", *readerClass)
		}
		readerProperties, readerErr := props.Load(*readerFile, *readerPairs)
		properties, err := connection.Properties()
		if err := command.FirstError(readerErr, err); err != nil {
			return err
		}
		parser := newLineParser(readerProperties)
		if err := readerProperties.Err(); err != nil {
			return err
		}
		client.WarnUnread(cmd, "reader", readerProperties)

		settings := client.ProducerProperties(properties)
		c, err := client.Connect(cmd.Context(), cmd, properties, settings.Options...)
		if err != nil {
			return err
		}
		defer c.Close()
		s := &sender{cmd: cmd, client: c, settings: settings, parser: parser, topic: *topic, oneByOne: *oneByOne}
		s.reading, s.stopReading = context.WithCancel(cmd.Context())
		defer s.stopReading()
		return client.Explain(s.run())
	}
	return cmd
}
