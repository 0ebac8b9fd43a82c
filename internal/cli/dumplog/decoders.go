package dumplog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/staterecord"
)

// decoder returns the text of a record's key and value. What is nil is not printed.
type decoder func(record *batch.Record) (key, value []byte)

var topicDecoders = []struct {
	flag, topic string
	decode      decoder
}{
	{"offsets-decoder", "__consumer_offsets", coordinatorDecoder(staterecord.Groups)},
	{"transaction-log-decoder", "__transaction_state", coordinatorDecoder(staterecord.Transactions)},
	{"share-group-state-decoder", "__share_group_state", coordinatorDecoder(staterecord.Shares)},
	{"cluster-metadata-decoder", "Kafka's __cluster_metadata", valueDecoder(staterecord.ClusterMetadata)},
	{"remote-log-metadata-decoder", "Kafka's __remote_log_metadata", valueDecoder(staterecord.RemoteLogMetadata)},
}

const keyClassFlag, valueClassFlag = "key-decoder-class", "value-decoder-class"

func addDecoderFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, each := range topicDecoders {
		flags.Bool(each.flag, false, "decode keys and values as records of "+each.topic)
	}
	for flag, what := range map[string]string{keyClassFlag: "keys", valueClassFlag: "values"} {
		flags.String(flag, "StringDecoder", "print "+what+" with this `CLASS` of Kafka's: StringDecoder, IntegerDecoder or LongDecoder")
		command.OptionalValue(flags, flag, "StringDecoder")
	}
}

// chooseDecoder also tells whether any flag asked for one.
func chooseDecoder(cmd *cobra.Command) (chosen decoder, asked bool, err error) {
	showKey, keyErr := classDecoder(cmd, keyClassFlag)
	showValue, valueErr := classDecoder(cmd, valueClassFlag)
	chosen = func(record *batch.Record) (key, value []byte) { return showKey(record.Key), showValue(record.Value) }
	asked = command.Has(cmd, keyClassFlag) || command.Has(cmd, valueClassFlag)
	var flags []string
	for _, each := range topicDecoders {
		flags = append(flags, each.flag)
		if command.Has(cmd, each.flag) {
			chosen, asked = each.decode, true
		}
	}
	return chosen, asked, command.FirstError(keyErr, valueErr, command.AtMostOne(cmd, flags...))
}

func classDecoder(cmd *cobra.Command, flag string) (func([]byte) []byte, error) {
	switch class := cmd.Flag(flag).Value.String(); client.ClassName(class) {
	case "StringDecoder", "DefaultDecoder":
		return func(data []byte) []byte { return data }, nil
	case "IntegerDecoder":
		return showNumber[int32], nil
	case "LongDecoder":
		return showNumber[int64], nil
	default:
		return nil, command.Usagef("--%s names %q, but weir cannot load Java classes; use StringDecoder, IntegerDecoder or LongDecoder", flag, class)
	}
}

func showNumber[Number int32 | int64](data []byte) []byte {
	if data == nil {
		return nil
	}
	var number Number
	if _, err := binary.Decode(data, binary.BigEndian, &number); err != nil {
		return fmt.Appendf(nil, "<%d bytes are too few for a number>", len(data))
	}
	return strconv.AppendInt(nil, int64(number), 10)
}

func coordinatorDecoder(decode staterecord.Decoder) decoder {
	return func(record *batch.Record) (key, value []byte) {
		decoded, err := decode(record.Key, record.Value)
		if errors.Is(err, staterecord.ErrUnknownType) {
			return fmt.Appendf(nil, "Unknown record type %d at offset %d, skipping.", decoded.Type, record.Offset), nil
		} else if err != nil {
			return skipping(record, err), nil
		}
		key = fmt.Appendf(nil, `{"type":"%d","data":%s}`, decoded.Type, decoded.Key)
		if decoded.Value == nil {
			return key, []byte("<DELETE>")
		}
		return key, fmt.Appendf(nil, `{"version":"%d","data":%s}`, decoded.Version, decoded.Value)
	}
}

func valueDecoder(decode func(value []byte) ([]byte, error)) decoder {
	return func(record *batch.Record) (key, value []byte) {
		value, err := decode(record.Value)
		if err != nil {
			return nil, skipping(record, err)
		}
		return nil, value
	}
}

func skipping(record *batch.Record, err error) []byte {
	return fmt.Appendf(nil, "Error at offset %d, skipping. %s", record.Offset, err)
}
