package consume

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/staterecord"
	"github.com/weirmq/weir/internal/group/record"
)

// stateFormatters print one type of record of an internal topic, as a line of JSON, and pass over the other types.
var stateFormatters = map[string]struct {
	decode     staterecord.Decoder
	recordType int16
}{
	"OffsetsMessageFormatter":        {staterecord.Groups, int16(record.TypeOffset)},
	"GroupMetadataMessageFormatter":  {staterecord.Groups, int16(record.TypeClassicGroup)},
	"TransactionLogMessageFormatter": {staterecord.Transactions, 0},
}

func stateFormatter(class string, forTerminal bool) formatter {
	chosen := stateFormatters[class]
	return func(buffer []byte, stored *kgo.Record) ([]byte, error) {
		decoded, err := chosen.decode(stored.Key, stored.Value)
		if errors.Is(err, staterecord.ErrUnknownType) || err == nil && decoded.Type != chosen.recordType {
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
