package verify

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/spf13/pflag"

	"github.com/weirmq/weir/internal/cli/command"
)

const maxFlagFileBytes = 64 << 10

// applyFile sets the flags that a YAML file names and the command line does not. It returns the file's command.
func applyFile(path string, set *pflag.FlagSet) (application []string, err error) {
	text, err := command.ReadText(path)
	if err != nil {
		return nil, err
	}
	entries, err := parseMapping(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	seen := map[string]bool{}
	for _, entry := range entries {
		key := entry.Key.GetToken()
		name := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(key.Value, "-")), "_", "-")
		values, err := scalarsOf(entry.Value)
		switch {
		case err != nil:
		case seen[name]:
			err = errors.New("it is given twice; give several values as a list")
		case name == "command":
			application = values
			if entry.Value.Type() != ast.SequenceType {
				err = errors.New("give the program and its arguments as a list, as in [python, billing.py]")
			}
		default:
			err = applyFlag(set, name, values)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %s: %w", path, key.Position.Line, key.Value, err)
		}
		seen[name] = true
	}
	return application, nil
}

func parseMapping(text string) ([]*ast.MappingValueNode, error) {
	if len(text) > maxFlagFileBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB; check that it is the right file", maxFlagFileBytes>>10)
	}
	file, err := parser.ParseBytes([]byte(text), 0)
	syntax, ok := errors.AsType[yaml.Error](err)
	if ok && syntax.GetToken() != nil {
		return nil, fmt.Errorf("line %d: this is not YAML: %s (indent with spaces, and quote text that has a colon or a brace)", syntax.GetToken().Position.Line, syntax.GetMessage())
	}
	if err != nil {
		return nil, fmt.Errorf("this is not YAML: %w", err)
	}
	var bodies []ast.Node
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, document.Body)
		}
	}
	if len(bodies) == 1 {
		mapping, ok := bodies[0].(*ast.MappingNode)
		if ok {
			return mapping.Values, nil
		}
	}
	return nil, errors.New("it must be one YAML document with a line for each flag, as in `topic: orders`")
}

// scalarsOf returns a value, or a list's values, as they were written.
func scalarsOf(node ast.Node) ([]string, error) {
	nodes := []ast.Node{node}
	list, isList := node.(*ast.SequenceNode)
	if isList {
		nodes = list.Values
	}
	var values []string
	for _, node := range nodes {
		switch node := node.(type) {
		case *ast.NullNode:
			return nil, errors.New("it has no value")
		case *ast.LiteralNode:
			values = append(values, strings.TrimSuffix(node.Value.Value, "\n"))
		case *ast.StringNode:
			values = append(values, node.Value)
		case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
			values = append(values, node.GetToken().Value)
		default:
			return nil, errors.New("expected text or a list of texts; put quotes around text that starts with a brace or another sign")
		}
	}
	return values, nil
}

func applyFlag(set *pflag.FlagSet, name string, values []string) error {
	flag := set.Lookup(name)
	if flag == nil || name == "file" || name == "list" || name == "help" || name == "version" {
		return errors.New("this is not a flag that the file can hold; 'weir verify --help' lists them")
	}
	_, repeatable := flag.Value.(pflag.SliceValue)
	if len(values) != 1 && !repeatable {
		return errors.New("it takes one value, not a list")
	}
	if flag.Changed {
		return nil
	}
	for _, value := range values {
		if err := set.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}
