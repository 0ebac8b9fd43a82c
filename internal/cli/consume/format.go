package consume

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/props"
)

const formatterHelp = `Formatter properties say what is printed of a record, in this order:
  print.timestamp, print.partition, print.offset, print.delivery, print.epoch,
  print.headers, print.key (each false), and print.value (true)
and how: key.separator (a tab), line.separator (a line feed), headers.separator (,),
null.literal (null), and key.deserializer, value.deserializer and headers.deserializer.

On a terminal, control characters in a record are shown as escapes such as \x1b.
To a pipe or file, its bytes go unchanged.`

const formatterClasses = "DefaultMessageFormatter, LoggingMessageFormatter, NoOpMessageFormatter, OffsetsMessageFormatter, GroupMetadataMessageFormatter, " +
	"TransactionLogMessageFormatter, ShareGroupMessageFormatter, ShareGroupStateMessageFormatter, RemoteLogMetadataFormatter"

// formatter appends a record's text to buffer.
type formatter func(buffer []byte, record *kgo.Record) ([]byte, error)

type formatFlags struct {
	class, file                        string
	pairs                              []string
	keyDeserializer, valueDeserializer string
}

func (f *formatFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.pairs, "formatter-property", nil, "one formatter property, as `KEY=VALUE`; repeatable")
	flags.StringVar(&f.file, "formatter-config", "", "`FILE` of formatter properties")
	flags.StringVar(&f.class, "formatter", "DefaultMessageFormatter", "the `CLASS` that prints records: "+formatterClasses)
	flags.StringVar(&f.keyDeserializer, "key-deserializer", "", "read keys with this `CLASS` of Kafka's, such as LongDeserializer")
	flags.StringVar(&f.valueDeserializer, "value-deserializer", "", "read values with this `CLASS` of Kafka's")
	command.OlderNames(flags, "formatter-property", "property")
}

func (f *formatFlags) formatter(cmd *cobra.Command) (formatter, error) {
	properties, err := props.Load(f.file, f.pairs)
	if err != nil {
		return nil, err
	}
	for key, class := range map[string]string{"key.deserializer": f.keyDeserializer, "value.deserializer": f.valueDeserializer} {
		if class != "" {
			properties.Put(key, class)
		}
	}
	var format formatter
	switch class, forTerminal := client.ClassName(f.class), output.IsTerminal(cmd.OutOrStdout()); {
	case class == "DefaultMessageFormatter", class == "LoggingMessageFormatter": // the second also writes to Java's log
		format = defaultFormatter(properties, forTerminal)
	case stateFormatters[class].decode != nil:
		format = stateFormatter(class, forTerminal)
	case strings.HasSuffix(class, "RemoteLogMetadataFormatter"): // an inner class
		format = appendRemoteLogMetadata
	case class == "NoOpMessageFormatter":
		format = func(buffer []byte, _ *kgo.Record) ([]byte, error) { return buffer, nil }
	default:
		return nil, command.Usagef("--formatter names %q, but weir cannot load Java classes; use one of %s", f.class, formatterClasses)
	}
	if err := properties.Err(); err != nil {
		return nil, err
	}
	client.WarnUnread(cmd, "formatter", properties)
	return format, nil
}

func defaultFormatter(properties *props.Set, forTerminal bool) formatter {
	key := newField(properties, "key", forTerminal)
	value := newField(properties, "value", forTerminal)
	var columns []formatter
	for _, column := range []struct {
		name   string
		format formatter
	}{
		{"timestamp", appendTimestamp},
		{"partition", labelled("Partition:", func(record *kgo.Record) int64 { return int64(record.Partition) })},
		{"offset", labelled("Offset:", func(record *kgo.Record) int64 { return record.Offset })},
		{"delivery", labelled("Delivery:", deliveryCount)},
		{"epoch", labelled("Epoch:", func(record *kgo.Record) int64 { return int64(record.LeaderEpoch) })},
		{"headers", headersFormatter(properties, forTerminal)},
		{"key", func(buffer []byte, record *kgo.Record) ([]byte, error) { return key.append(buffer, record.Key) }},
		{"value", func(buffer []byte, record *kgo.Record) ([]byte, error) { return value.append(buffer, record.Value) }},
	} {
		if properties.Bool("print."+column.name, column.name == "value") {
			columns = append(columns, column.format)
		}
	}
	between, after := properties.Text("key.separator", "\t"), properties.Text("line.separator", "\n")
	return func(buffer []byte, record *kgo.Record) (_ []byte, err error) {
		for i, column := range columns {
			buffer, err = column(buffer, record)
			if err != nil {
				return nil, err
			}
			if i < len(columns)-1 {
				buffer = append(buffer, between...)
			} else {
				buffer = append(buffer, after...)
			}
		}
		return buffer, nil
	}
}

func appendTimestamp(buffer []byte, record *kgo.Record) ([]byte, error) {
	switch record.Attrs.TimestampType() {
	case 0:
		buffer = append(buffer, "CreateTime:"...)
	case 1:
		buffer = append(buffer, "LogAppendTime:"...)
	default:
		return append(buffer, "NO_TIMESTAMP"...), nil
	}
	return strconv.AppendInt(buffer, record.Timestamp.UnixMilli(), 10), nil
}

// labelled prints a number of the record's, for which a negative value means that it has none.
func labelled(label string, number func(*kgo.Record) int64) formatter {
	return func(buffer []byte, record *kgo.Record) ([]byte, error) {
		buffer = append(buffer, label...)
		if number(record) < 0 {
			return append(buffer, "NOT_PRESENT"...), nil
		}
		return strconv.AppendInt(buffer, number(record), 10), nil
	}
}

func deliveryCount(record *kgo.Record) int64 {
	if count := record.DeliveryCount(); count > 0 {
		return int64(count)
	}
	return -1
}

func headersFormatter(properties *props.Set, forTerminal bool) formatter {
	value := newField(properties, "headers", forTerminal)
	separator := properties.Text("headers.separator", ",")
	return func(buffer []byte, record *kgo.Record) (_ []byte, err error) {
		if len(record.Headers) == 0 {
			return append(buffer, "NO_HEADERS"...), nil
		}
		for i, header := range record.Headers {
			if i > 0 {
				buffer = append(buffer, separator...)
			}
			buffer = append(value.appendRaw(buffer, []byte(header.Key)), ':')
			buffer, err = value.append(buffer, header.Value)
			if err != nil {
				return nil, err
			}
		}
		return buffer, nil
	}
}
