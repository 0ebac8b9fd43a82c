package lint

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	loader "golang.org/x/tools/go/packages"
)

func load(t *testing.T, mode loader.LoadMode, patterns ...string) []*loader.Package {
	t.Helper()
	loaded, err := loader.Load(&loader.Config{Context: t.Context(), Mode: mode | loader.NeedName | loader.NeedFiles}, patterns...)
	if err != nil || loader.PrintErrors(loaded) > 0 {
		t.Fatalf("loading %s failed: %v", patterns, err)
	}
	return loaded
}

func dirOf(pkg *loader.Package) string {
	dir, _ := local(pkg.PkgPath)
	return strings.Replace(dir, "tools/lint/testdata/", "internal/base/", 1)
}

// check applies every rule to the packages that match pattern, without their tests.
// Only the core's are type-checked, since that has the go command compile them and
// all that they import. It returns their directories.
func check(t *testing.T, pattern string) (problems, dirs []string) {
	t.Helper()
	imports := map[string][]string{}
	var core []string
	for _, pkg := range load(t, loader.NeedImports, pattern) {
		dir := dirOf(pkg)
		imports[dir] = nil
		for importPath := range pkg.Imports {
			if imported, ok := local(importPath); ok {
				imports[dir] = append(imports[dir], imported)
			}
		}
		// The test cache knows nothing of what the go command read.
		if _, err := os.ReadDir(pkg.Dir); err != nil {
			t.Fatal(err)
		}
		if !rulesOf(dir).edge {
			core = append(core, pkg.PkgPath)
		}
	}
	for _, pkg := range load(t, loader.NeedImports|loader.NeedSyntax|loader.NeedTypes|loader.NeedTypesInfo, core...) {
		dirs = append(dirs, dirOf(pkg))
		for _, file := range pkg.Syntax {
			problems = append(problems, checkDeterminism(source{dir: dirOf(pkg), fset: pkg.Fset, file: file, info: pkg.TypesInfo})...)
		}
	}
	return append(problems, checkLayers(imports)...), dirs
}

func TestHouseRules(t *testing.T) {
	problems, dirs := check(t, module+"/...")
	for _, problem := range problems {
		t.Error(problem)
	}
	if !slices.Contains(dirs, "internal/base/sched") {
		t.Errorf("only %v were checked", dirs)
	}
}

func TestPlantedViolationsAreCaught(t *testing.T) {
	text, err := os.ReadFile("testdata/planted/planted.go")
	if err != nil {
		t.Fatal(err)
	}
	problems, _ := check(t, "./testdata/planted")
	for i, line := range strings.Split(string(text), "\n") {
		_, want, planted := strings.Cut(line, "// want ")
		at := slices.IndexFunc(problems, func(problem string) bool {
			return strings.Contains(problem, fmt.Sprintf("planted.go:%d: ", i+1))
		})
		if planted != (at >= 0) || planted && !strings.Contains(problems[at], want) {
			t.Errorf("line %d, %q, is misjudged in %q", i+1, line, problems)
		}
	}
}
