package verify

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/verify"
)

// readInput reads the file of --input.
func readInput(path string) ([]verify.Record, error) {
	text, err := command.ReadText(path)
	if err != nil {
		return nil, err
	}
	var records []verify.Record
	lineOfID := map[string]int{}
	for index, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		record, err := parseRecord(line)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: line %d: %w", path, index+1, err)
		case lineOfID[record.ID] > 0:
			return nil, fmt.Errorf(`%s: line %d: the id %q is also that of line %d; give each record an "id" of its own`, path, index+1, record.ID, lineOfID[record.ID])
		case len(records) == verify.MaxRecords:
			return nil, fmt.Errorf("%s has more than the limit of %d records", path, verify.MaxRecords)
		}
		lineOfID[record.ID] = index + 1
		records = append(records, record)
	}
	if len(records) == 0 {
		return nil, fmt.Errorf(`%s has no records; write one on each line, as in {"key": "order-1", "value": {"amount": 5}}`, path)
	}
	return records, nil
}

func parseRecord(line string) (record verify.Record, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &fields); err != nil {
		return record, fmt.Errorf("each line must be one JSON object: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "id":
			record.ID = string(bytesOf(fields[name]))
		case "key":
			record.Key = bytesOf(fields[name])
		case "value":
			record.Value = bytesOf(fields[name])
		case "headers":
			record.Headers, err = parseHeaders(fields[name])
		default:
			err = fmt.Errorf("%q is not a field; a record has key, value, headers and id", name)
		}
		if err != nil {
			return record, err
		}
	}
	if record.ID == "" {
		record.ID = string(record.Key)
	}
	switch {
	case strings.TrimSpace(record.ID) == "":
		return record, errors.New(`the record needs a "key" or an "id", by which its effects are found`)
	case strings.ContainsAny(record.ID, "\r\n"):
		return record, errors.New("the record's id must be one line")
	case record.Bytes() > verify.MaxRecordBytes:
		return record, fmt.Errorf("the record is larger than the limit of %d KiB", verify.MaxRecordBytes>>10)
	}
	if err := verify.CheckID(record.ID); err != nil {
		return record, fmt.Errorf(`%w; give the record an "id" such as "order-1" that its effects hold`, err)
	}
	return record, nil
}

func parseHeaders(raw json.RawMessage) ([]batch.Header, error) {
	var values map[string]json.RawMessage
	if json.Unmarshal(raw, &values) != nil {
		return nil, errors.New(`"headers" must be an object, as in {"type": "order"}`)
	}
	var headers []batch.Header
	for _, name := range slices.Sorted(maps.Keys(values)) {
		headers = append(headers, batch.Header{Key: name, Value: bytesOf(values[name])})
	}
	return headers, nil
}

// bytesOf is a string's text, nil for null, and any other JSON value as it was written.
func bytesOf(raw json.RawMessage) []byte {
	var text *string
	if json.Unmarshal(raw, &text) != nil {
		return bytes.TrimSpace(raw)
	}
	if text == nil {
		return nil
	}
	return []byte(*text)
}
