package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/weirmq/weir/internal/base/textfile"
)

const (
	// maxNodes keeps aliases from multiplying a small file.
	maxNodes = 100_000
	// maxDepth is far more than the format has, and keeps the YAML parser quick.
	maxDepth = 12
	// maxKeyBytes is far more than any name has. The parser copies a key for all that is below it.
	maxKeyBytes = 128
)

// Parse reads and checks a scenario that was saved under filename. Its error gives
// every mistake with its line.
func Parse(filename string, data []byte) (*Scenario, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s has %d bytes, and a scenario may have %d; use count in place of long lists", filename, len(data), MaxFileBytes)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filename, err)
	}
	d := decoder{problems: problems{file: filename, lines: map[string]int{"": 1}}, anchors: map[string]ast.Node{}}
	s := &Scenario{}
	if body := d.document(text); body != nil {
		d.decode(body, reflect.ValueOf(s).Elem(), "")
	}
	if len(d.found) == 0 {
		base := path.Base(strings.ReplaceAll(filename, `\`, "/"))
		s.Name = cmp.Or(s.Name, strings.TrimSuffix(base, path.Ext(base)))
		s.Title = cmp.Or(s.Title, s.Name)
		d.check(s.Complete())
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	return s, nil
}

// YAML writes the scenario as Parse reads it.
func (s *Scenario) YAML() ([]byte, error) {
	return yaml.MarshalWithOptions(s, yaml.IndentSequence(true))
}

// decoder fills the format's types from a syntax tree. The library's own decoder
// would not keep the lines that later checks need.
type decoder struct {
	problems
	anchors map[string]ast.Node
	nodes   int
}

func (d *decoder) document(text string) ast.Node {
	tokens := lexer.Tokenize(text)
	if !d.shallow(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		d.atLine(syntax.GetToken().Position.Line, "this is not YAML: %s (indent with spaces, and quote text that has a colon)", syntax.GetMessage())
		return nil
	} else if err != nil {
		d.atLine(1, "this is not YAML: %v", err)
		return nil
	}
	documents := slices.DeleteFunc(file.Docs, func(doc *ast.DocumentNode) bool { return doc.Body == nil || doc.Body.Type() == ast.DirectiveType })
	switch {
	case len(documents) == 0:
		d.atLine(1, "the file is empty; `weir sim show auto-commit` prints a scenario to start from")
	case len(documents) > 1:
		d.atLine(lineOf(documents[1].Body), "a second document starts here, and a file holds one scenario")
	default:
		return documents[0].Body
	}
	return nil
}

// shallow refuses what would cost the parser time or memory by the square of its size.
func (d *decoder) shallow(tokens token.Tokens) bool {
	brackets, prefixes := 0, 0
	var indents []int // the columns of the open blocks
	for _, t := range tokens {
		column := t.Position.Column
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.CollectEntryType:
			prefixes = 0
		case token.AnchorType, token.TagType:
			prefixes++
		case token.MappingValueType:
			if t.Prev != nil && len(t.Prev.Value) > maxKeyBytes {
				d.atLine(t.Position.Line, "a name before a colon is longer than %d bytes; quote text that has a colon", maxKeyBytes)
				return false
			} else if t.Prev != nil {
				column = t.Prev.Position.Column
			}
			fallthrough
		case token.SequenceEntryType, token.MappingKeyType:
			prefixes = 0
			if brackets == 0 || t.Type != token.MappingValueType {
				indents = append(slices.DeleteFunc(indents, func(open int) bool { return open >= column }), column)
			}
		}
		if brackets+len(indents)+prefixes > maxDepth {
			d.atLine(t.Position.Line, "lists and mappings are nested more than %d deep", maxDepth)
			return false
		}
	}
	return true
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

func (d *decoder) decode(node ast.Node, into reflect.Value, at string) {
	d.nodes++
	if d.nodes > maxNodes {
		d.add("", "aliases make more than %d values of this file", maxNodes)
		return
	}
	if _, known := d.lines[at]; !known {
		d.lines[at] = lineOf(node)
	}
	switch n := node.(type) {
	case *ast.AnchorNode:
		d.decode(n.Value, into, at)
		d.anchors[n.Name.GetToken().Value] = n.Value
		return
	case *ast.AliasNode:
		if target := d.anchors[n.Value.GetToken().Value]; target != nil && target.Type() != ast.AliasType {
			d.decode(target, into, at)
		} else {
			d.add(at, "the alias %s has no anchor above it", n)
		}
		return
	case *ast.NullNode:
		if kind := into.Kind(); kind != reflect.Map && kind != reflect.Slice {
			d.add(at, "%s has no value", last(at))
		}
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), at)
	case reflect.Slice:
		d.list(node, into, at)
	case reflect.Struct, reflect.Map:
		d.mapping(node, into, at)
	default:
		d.scalar(node, into, at)
	}
}

func (d *decoder) list(node ast.Node, into reflect.Value, at string) {
	sequence, ok := node.(*ast.SequenceNode)
	if !ok {
		d.add(at, "%s must be a list: [a, b], or lines that start with a dash", last(at))
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(sequence.Values), len(sequence.Values)))
	for i, item := range sequence.Values {
		d.decode(item, into.Index(i), under(at, i))
	}
}

func (d *decoder) mapping(node ast.Node, into reflect.Value, at string) {
	mapping, ok := node.(*ast.MappingNode)
	if !ok {
		d.add(at, "%s must be made of `name: value` pairs, with a space after each colon", last(at))
		return
	}
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
		for _, pair := range mapping.Values {
			name, value := d.key(pair, at), reflect.New(into.Type().Elem()).Elem()
			d.decode(pair.Value, value, under(at, name))
			into.SetMapIndex(reflect.ValueOf(name), value)
		}
		return
	}
	fields, before := fieldsOf(into.Type()), len(d.found)
	var given []string
	for _, pair := range mapping.Values {
		name := d.key(pair, at)
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
			given = append(given, name)
			d.decode(pair.Value, into.Field(i), under(at, name))
		} else {
			d.unknown(under(at, name), "field", name, names(fields, func(f field) string { return f.name }))
		}
	}
	for _, f := range fields {
		if f.required && !slices.Contains(given, f.name) && len(d.found) == before {
			d.add(at, "%s needs the field %s", last(at), f.name)
		}
	}
}

func (d *decoder) key(pair *ast.MappingValueNode, at string) string {
	name := pair.Key.GetToken().Value
	d.lines[under(at, name)] = lineOf(pair.Key)
	return name
}

func (d *decoder) scalar(node ast.Node, into reflect.Value, at string) {
	text := node.GetToken().Value
	if literal, ok := node.(*ast.LiteralNode); ok {
		text = strings.TrimSpace(literal.Value.Value)
	} else if _, ok := node.(ast.ScalarNode); !ok {
		d.add(at, "%s must be one plain value; put it in quotes if it has a colon or brackets", last(at))
		return
	}
	switch into.Interface().(type) {
	case time.Duration:
		value, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || value < 0 || value > MaxDuration || value%time.Millisecond != 0 {
			d.add(at, "%s must be a time with its unit, such as 660ms or 9s, in whole milliseconds and up to %v, not %q", last(at), MaxDuration, text)
		}
		into.SetInt(int64(value))
	case int:
		value, err := strconv.ParseInt(text, 10, 32)
		if err != nil || value < 0 {
			d.add(at, "%s must be a whole number from 0, not %q", last(at), text)
		}
		into.SetInt(value)
	case bool:
		value, err := strconv.ParseBool(text)
		if err != nil {
			d.add(at, "%s must be true or false, not %q", last(at), text)
		}
		into.SetBool(value)
	default:
		into.SetString(text)
	}
}

// field is what the tags say of one field.
type field struct {
	name, doc, settings string
	required            bool
	choices             []string
	holds               reflect.Type
}

func fieldsOf(t reflect.Type) []field {
	fields := make([]field, t.NumField())
	for i := range fields {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		fields[i] = field{
			name: name, doc: f.Tag.Get("doc"), settings: f.Tag.Get("settings"),
			required: f.Tag.Get("required") != "", choices: strings.Fields(f.Tag.Get("choices")), holds: f.Type,
		}
	}
	return fields
}
