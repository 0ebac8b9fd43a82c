package staterecord

import (
	_ "embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
)

//go:embed layouts.txt
var layoutsText string

// layout describes one type of record in the flexible encoding of Kafka's protocol.
type layout struct {
	name        string
	lastVersion int
	fields      []field
}

type field struct {
	name         string
	firstVersion int
	tag          int // or untagged
	isArray      bool
	primitive    string // empty for a structure
	fields       []field
}

const untagged = -1

type layoutKey struct {
	family     string
	recordType int
}

var layouts = sync.OnceValue(func() map[layoutKey]layout {
	const headWords = 4
	all := map[layoutKey]layout{}
	for line := range strings.Lines(layoutsText) {
		words := strings.Fields(line)
		if len(words) < headWords || words[0] == "#" {
			continue
		}
		fields, _ := parseFields(words[headWords:])
		all[layoutKey{words[0], numberOr(words[1], 0)}] = layout{name: words[2], lastVersion: numberOr(words[3], 0), fields: fields}
	}
	return all
})

var fieldSyntax = regexp.MustCompile(`^(\w+)(?:@(\d+))?(?:#(\d+))?:(\[\])?(?:\{|(\w+))$`)

// parseFields reads up to the brace that closes a structure, or to the end.
func parseFields(words []string) (fields []field, rest []string) {
	for len(words) > 0 {
		match := fieldSyntax.FindStringSubmatch(words[0])
		words = words[1:]
		if match == nil {
			break
		}
		next := field{name: match[1], firstVersion: numberOr(match[2], 0), tag: numberOr(match[3], untagged), isArray: match[4] != "", primitive: match[5]}
		if next.primitive == "" {
			next.fields, words = parseFields(words)
		}
		fields = append(fields, next)
	}
	return fields, words
}

func numberOr(text string, fallback int) int {
	number, err := strconv.Atoi(text)
	if err != nil {
		return fallback
	}
	return number
}

// readByLayout decodes the rest of in, and names its type.
func readByLayout(key layoutKey, version int, in *kbin.Reader) (name string, fields object, err error) {
	found, known := layouts()[key]
	if !known || version < 0 || version > found.lastVersion {
		return "", nil, fmt.Errorf("%w: %d, of version %d", ErrUnknownType, key.recordType, version)
	}
	fields = readStructure(in, found.fields, version)
	return found.name, fields, in.Complete()
}

// readStructure leaves out a tagged field that is absent, and keeps the layout's order.
func readStructure(in *kbin.Reader, fields []field, version int) object {
	values := map[string]any{}
	for _, each := range fields {
		if each.tag == untagged && version >= each.firstVersion {
			values[each.name] = each.read(in, version)
		}
	}
	tags := readTags(in)
	structure := object{}
	for _, each := range fields {
		value, present := values[each.name]
		if data, tagged := tags[uint32(each.tag)]; tagged && each.tag != untagged {
			value, present = each.read(&kbin.Reader{Src: data}, version), true
		}
		structure = structure.with(present, each.name, value)
	}
	return structure
}

func (f field) read(in *kbin.Reader, version int) any {
	if !f.isArray {
		return f.readOne(in, version)
	}
	count := in.CompactArrayLen()
	if count < 0 {
		return nil
	}
	values := []any{}
	for ; count > 0 && in.Ok(); count-- {
		values = append(values, f.readOne(in, version))
	}
	return values
}

func (f field) readOne(in *kbin.Reader, version int) any {
	switch f.primitive {
	case "bool":
		return in.Bool()
	case "int8":
		return in.Int8()
	case "int16":
		return in.Int16()
	case "uint16":
		return in.Uint16()
	case "int32":
		return in.Int32()
	case "int64":
		return in.Int64()
	case "float64":
		return in.Float64()
	case "uuid":
		return topicID(in.Uuid())
	case "string":
		return in.CompactNullableString()
	case "bytes":
		return in.CompactNullableBytes()
	default:
		return readStructure(in, f.fields, version)
	}
}
