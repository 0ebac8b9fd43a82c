package produce

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/cli/props"
)

// lineParser splits a line of the form [HEADERS DELIMITER][KEY SEPARATOR]VALUE.
type lineParser struct {
	parseKey, parseHeaders, ignoreErrors bool

	keySeparator       []byte
	headersDelimiter   []byte
	headersSeparator   *regexp.Regexp // a pattern in Kafka too, unlike the others
	headerKeySeparator []byte
	nullMarker         *string
}

func newLineParser(properties *props.Set) lineParser {
	parser := lineParser{
		parseKey:           properties.Bool("parse.key", false),
		parseHeaders:       properties.Bool("parse.headers", false),
		ignoreErrors:       properties.Bool("ignore.error", false),
		keySeparator:       []byte(properties.Text("key.separator", "\t")),
		headersDelimiter:   []byte(properties.Text("headers.delimiter", "\t")),
		headerKeySeparator: []byte(properties.Text("headers.key.separator", ":")),
	}
	between := properties.Text("headers.separator", ",")
	var err error
	parser.headersSeparator, err = regexp.Compile(between)
	if err != nil || parser.headersSeparator.MatchString("") {
		properties.Fail("headers.separator", `is a regular expression that must match some text; write a character such as | as \|`)
	}
	headerMarks := map[string]bool{string(parser.headersDelimiter): true, between: true, string(parser.headerKeySeparator): true}
	if len(headerMarks) < 3 || headerMarks[""] {
		properties.Fail("parse.headers", "needs three different texts in headers.delimiter, headers.separator and headers.key.separator")
	}
	if len(parser.keySeparator) == 0 {
		properties.Fail("key.separator", "is empty; give the text that stands between key and value")
	}
	if properties.Has("null.marker") {
		parser.nullMarker = new(properties.Text("null.marker", ""))
		if headerMarks[*parser.nullMarker] || *parser.nullMarker == string(parser.keySeparator) {
			properties.Fail("null.marker", "is the same as a separator; choose other text")
		}
	}
	return parser
}

// parse returns a record that keeps parts of line, which must not be nil.
func (p lineParser) parse(line []byte) (*kgo.Record, error) {
	record := &kgo.Record{}
	if p.parseHeaders {
		if headers, rest, found := bytes.Cut(line, p.headersDelimiter); found {
			var err error
			record.Headers, err = p.splitHeaders(headers)
			if err != nil {
				return nil, err
			}
			line = rest
		} else if !p.ignoreErrors {
			return nil, lacks("it", "headers.delimiter", p.headersDelimiter)
		}
	}
	if p.parseKey {
		if key, rest, found := bytes.Cut(line, p.keySeparator); found {
			record.Key, line = p.orNull(key), rest
		} else if !p.ignoreErrors {
			return nil, lacks("it", "key.separator", p.keySeparator)
		}
	}
	record.Value = p.orNull(line)
	return record, nil
}

func (p lineParser) splitHeaders(text []byte) ([]kgo.RecordHeader, error) {
	if p.orNull(text) == nil {
		return nil, nil
	}
	var headers []kgo.RecordHeader
	for _, pair := range p.headersSeparator.Split(string(text), -1) {
		key, value, found := bytes.Cut([]byte(pair), p.headerKeySeparator)
		switch {
		case pair == "":
			continue
		case !found && !p.ignoreErrors:
			return nil, lacks(fmt.Sprintf("its header %q", pair), "headers.key.separator", p.headerKeySeparator)
		case p.orNull(key) == nil:
			return nil, errors.New("a header's key is the null marker, and only its value may be null")
		}
		headers = append(headers, kgo.RecordHeader{Key: string(key), Value: p.orNull(value)})
	}
	return headers, nil
}

func (p lineParser) orNull(field []byte) []byte {
	if p.nullMarker != nil && string(field) == *p.nullMarker {
		return nil
	}
	return field
}

func lacks(subject, property string, separator []byte) error {
	return fmt.Errorf("%s has no %s (%q); correct it, or set the reader property %s or ignore.error=true", subject, property, separator, property)
}
