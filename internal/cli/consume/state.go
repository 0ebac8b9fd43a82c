package consume

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/staterecord"
	"github.com/weirmq/weir/internal/coord/group/record"
)

// stateFormatters print some types of record of an internal topic, each as a line of JSON, and pass over the other types.
var stateFormatters = map[string]struct {
	decode              staterecord.Decoder
	firstType, lastType int16
}{
	"OffsetsMessageFormatter":         {staterecord.Groups, int16(record.TypeOffset), int16(record.TypeOffset)},
	"GroupMetadataMessageFormatter":   {staterecord.Groups, int16(record.TypeClassicGroup), int16(record.TypeClassicGroup)},
	"ShareGroupMessageFormatter":      {staterecord.Groups, int16(record.TypeShareMember), int16(record.TypeShareCurrent)},
	"TransactionLogMessageFormatter":  {staterecord.Transactions, 0, 0},
	"ShareGroupStateMessageFormatter": {staterecord.Shares, 0, 1},
}

func appendRemoteLogMetadata(buffer []byte, stored *kgo.Record) ([]byte, error) {
	text, err := staterecord.RemoteLogMetadata(stored.Value)
	return fmt.Appendf(buffer, "partition: %d, offset: %d, value: %s\n", stored.Partition, stored.Offset, output.EscapeName(string(text))), err
}

func stateFormatter(class string, forTerminal bool) formatter {
	chosen := stateFormatters[class]
	return func(buffer []byte, stored *kgo.Record) ([]byte, error) {
		decoded, err := chosen.decode(stored.Key, stored.Value)
		if errors.Is(err, staterecord.ErrUnknownType) || err == nil && (decoded.Type < chosen.firstType || decoded.Type > chosen.lastType) {
			return buffer, nil
		} else if err != nil {
			return nil, err
		}
		value := "null"
		if decoded.Value != nil {
			value = fmt.Sprintf(`{"version":%d,"data":%s}`, decoded.Version, decoded.Value)
		}
		line := fmt.Sprintf(`{"key":{"type":%d,"data":%s},"value":%s}`, decoded.Type, decoded.Key, value)
		if forTerminal {
			line = output.EscapeName(line)
		}
		return append(append(buffer, line...), '\n'), nil
	}
}
