package lint

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"

	loader "golang.org/x/tools/go/packages"
)

// documentedRows gives the row of each name in the architecture page's table of packages.
func documentedRows(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|").FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(cell[1], ", ") {
			rows[strings.Trim(name, "`")] = row
		}
	}
	return rows
}

// documentedName is the name under which the table has a package, and those below it.
func documentedName(importPath string) string {
	dir, _ := local(importPath)
	name, _, _ := strings.Cut(strings.TrimPrefix(dir, "internal/"), "/")
	return cmp.Or(strings.TrimPrefix(name, "."), "weir")
}

func TestTheArchitecturePageHasEveryPackageInItsPlace(t *testing.T) {
	rows, exists := documentedRows(t), map[string]bool{}
	if _, err := os.ReadDir(".."); err != nil { // so that a new package spoils the cached result
		t.Fatal(err)
	}
	for _, pkg := range load(t, loader.NeedImports, module, module+"/weirtest", module+"/internal/...") {
		name := documentedName(pkg.PkgPath)
		exists[name] = true
		row, listed := rows[name]
		if !listed {
			t.Errorf("the table in docs/architecture.md lacks %s", name)
		}
		for importPath := range pkg.Imports {
			if _, own := local(importPath); own {
				if other, listed := rows[documentedName(importPath)]; listed && other < row {
					t.Errorf("%s imports %s, which docs/architecture.md lists above it", pkg.PkgPath, importPath)
				}
			}
		}
	}
	for name := range rows {
		if !exists[name] {
			t.Errorf("docs/architecture.md lists %s, which does not exist", name)
		}
	}
}
