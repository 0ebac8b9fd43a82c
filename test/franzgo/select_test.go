package franzgo

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/fixture"
)

// brokerAddresses are the names by which franz-go's tests get a broker's address
// from the environment.
var brokerAddresses = []string{"getSeedBrokers", "scramSeeds", "oauthSeeds"}

// integrationTests returns the tests in a directory that can reach a broker.
// The others are the client's unit tests: they say nothing about Weir, and some
// dial fixed ports that are not ours.
func integrationTests(t *testing.T, directory string) []string {
	t.Helper()
	mentionedBy := mentions(t, directory)
	reaching := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if !reaching[name] {
			reaching[name] = true
			for _, caller := range mentionedBy[name] {
				visit(caller)
			}
		}
	}
	for _, name := range brokerAddresses {
		visit(name)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(reaching)), func(name string) bool {
		return !strings.HasPrefix(name, "Test")
	})
}

// mentions maps each identifier to the plain functions, of test files, that use it.
func mentions(t *testing.T, directory string) map[string][]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(directory, "*_test.go"))
	fixture.Must(t, err)
	mentionedBy := map[string][]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		fixture.Must(t, err)
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok || function.Recv != nil || function.Name.Name == "init" {
				continue
			}
			for node := range ast.Preorder(function.Body) {
				if identifier, ok := node.(*ast.Ident); ok {
					mentionedBy[identifier.Name] = append(mentionedBy[identifier.Name], function.Name.Name)
				}
			}
		}
	}
	return mentionedBy
}
