package released

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var addAPI = flag.Bool("add-api", false, "add new exported names to "+apiFile)

const (
	module  = "github.com/weirmq/weir"
	apiFile = "testdata/api.txt"
)

var unpromised = regexp.MustCompile("^" + module + "/(internal|examples|bench)(/|$)")

func TestTheGoAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	pinned := strings.Split(strings.TrimSpace(string(must(os.ReadFile(apiFile))(t))), "\n")
	present := listAPI(t)
	for _, line := range pinned {
		if !slices.Contains(present, line) {
			t.Errorf("programs rely on this, and it is gone or changed: %s", line)
		}
	}
	for _, line := range present {
		switch {
		case strings.Contains(line, "/internal/"):
			t.Errorf("this exposes an internal type: %s", line)
		case slices.Contains(pinned, line):
		case *addAPI:
			pinned = append(pinned, line)
		default:
			t.Errorf("this is new; if it is to be kept for ever, run this test with -add-api: %s", line)
		}
	}
	if *addAPI {
		slices.Sort(pinned)
		check(t, os.WriteFile(apiFile, []byte(strings.TrimSpace(strings.Join(pinned, "\n"))+"\n"), 0o644))
	}
}

// listAPI has a line for each exported name, field and method of the packages that can be imported.
func listAPI(t *testing.T) (lines []string) {
	var importable []string
	for _, p := range must(packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles}, module+"/..."))(t) {
		if p.Name == "main" || unpromised.MatchString(p.PkgPath) || len(p.GoFiles) == 0 {
			continue
		}
		importable = append(importable, p.PkgPath)
		for _, name := range p.GoFiles {
			must(os.Stat(name))(t) // which tells Go's test cache that the result depends on it
		}
	}
	for _, p := range must(packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, importable...))(t) {
		if len(p.Errors) > 0 {
			t.Fatal(p.Errors)
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, p.Name+": "+line)
				}
			}
		}
	}
	return lines
}

func describe(object types.Object) []string {
	name, own := object.Name(), types.RelativeTo(object.Pkg())
	text := func(of types.Type) string { return types.TypeString(withoutParameterNames(of), own) }
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, text(object.Type()), object.Val().ExactString())}
	case *types.Func:
		return []string{"func " + name + strings.TrimPrefix(text(object.Type()), "func")}
	case *types.Var:
		return []string{"var " + name + " " + text(object.Type())}
	}
	if alias, ok := object.Type().(*types.Alias); ok {
		return []string{"type " + name + " = " + text(types.Unalias(alias))}
	}
	lines := []string{"type " + name + " " + text(object.Type().Underlying())}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = []string{"type " + name + " struct"}
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), text(field.Type())))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("method %s.%s%s", name, method.Obj().Name(), strings.TrimPrefix(text(method.Type()), "func")))
		}
	}
	return lines
}

// withoutParameterNames drops what can change without harm to a caller.
func withoutParameterNames(of types.Type) types.Type {
	signature, ok := of.(*types.Signature)
	if !ok {
		return of
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var parameters []*types.Var
		for parameter := range tuple.Variables() {
			parameters = append(parameters, types.NewParam(0, nil, "", parameter.Type()))
		}
		return types.NewTuple(parameters...)
	}
	return types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
}
