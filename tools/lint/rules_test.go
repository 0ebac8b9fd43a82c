package lint

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strconv"
	"strings"
)

// forbiddenImports also covers the paths below each, except allowedImports.
var (
	forbiddenImports = []string{"context", "os", "net", "crypto/rand", "crypto/tls", "math/rand", "github.com/twmb/franz-go/pkg/kgo"}
	allowedImports   = []string{"net/netip", "net/url", "math/rand/v2"}
)

var forbiddenNames = map[string][]string{
	"time":    {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker", "Local"},
	"sync":    {"Mutex", "RWMutex", "WaitGroup", "Cond", "NewCond", "Map"},
	"runtime": {"GOMAXPROCS", "NumCPU", "Gosched", "SetFinalizer", "AddCleanup"},
}

// source is one type-checked file of the package in dir.
type source struct {
	dir  string
	fset *token.FileSet
	file *ast.File
	info *types.Info
}

type checker struct {
	source
	entry    entry
	sorted   map[ast.Node]bool // names of iterators whose order is removed at once
	problems []string
}

// checkDeterminism returns what a file does that a simulation could not repeat.
func checkDeterminism(s source) []string {
	c := &checker{source: s, sorted: map[ast.Node]bool{}}
	c.entry = rulesOf(s.dir)
	if !c.entry.edge && !hostFiles[c.fileName()] {
		ast.Inspect(s.file, c.visit)
	}
	return c.problems
}

func (c *checker) fileName() string {
	return path.Join(c.dir, path.Base(strings.ReplaceAll(c.fset.Position(c.file.Pos()).Filename, `\`, "/")))
}

func (c *checker) report(at ast.Node, format string, args ...any) {
	line := c.fset.Position(at.Pos()).Line
	c.problems = append(c.problems, fmt.Sprintf("%s:%d: %s", c.fileName(), line, fmt.Sprintf(format, args...)))
}

func (c *checker) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.ImportSpec:
		c.checkImport(n)
	case *ast.GoStmt:
		c.report(n, "go statement: use sched.Scope.Go")
	case *ast.SelectStmt, *ast.SendStmt, *ast.ChanType:
		c.report(n, "channel: use sched.Signal or sched.Queue")
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			c.report(n, "channel: use sched.Signal or sched.Queue")
		}
	case *ast.RangeStmt:
		if isMap(c.info.TypeOf(n.X)) {
			c.checkOrder(n)
		}
	case *ast.CallExpr:
		if pkg, name := c.callee(n); pkg == "slices" && strings.HasPrefix(name.Name, "Sorted") || pkg == "maps" && name.Name == "Insert" {
			for _, argument := range n.Args {
				_, inner := c.callee(argument)
				c.sorted[inner] = true
			}
		}
	case *ast.Ident:
		c.checkName(n)
	}
	return true
}

// isMap sees through a type parameter to the terms of its constraint.
func isMap(t types.Type) bool {
	if t == nil {
		return false
	}
	switch t := t.Underlying().(type) {
	case *types.Map:
		return true
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(t.EmbeddedTypes()), isMap)
	case *types.Union:
		return slices.ContainsFunc(slices.Collect(t.Terms()), func(term *types.Term) bool { return isMap(term.Type()) })
	}
	return false
}

func (c *checker) callee(expr ast.Expr) (pkg string, name *ast.Ident) {
	if call, ok := expr.(*ast.CallExpr); ok {
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
			return c.packageOf(selector.Sel), selector.Sel
		}
	}
	return "", nil
}

// packageOf is empty for a method, a field or a local name.
func (c *checker) packageOf(name *ast.Ident) string {
	object := c.info.Uses[name]
	if object == nil || object.Pkg() == nil || object.Parent() != object.Pkg().Scope() {
		return ""
	}
	return object.Pkg().Path()
}

func (c *checker) checkImport(spec *ast.ImportSpec) {
	imported, _ := strconv.Unquote(spec.Path.Value)
	under := func(root string) bool { return strings.HasPrefix(imported+"/", root+"/") }
	dir, isLocal := local(imported)
	if isLocal && rulesOf(dir).edge ||
		slices.ContainsFunc(forbiddenImports, under) && !slices.Contains(allowedImports, imported) {
		c.report(spec, "a core package imports %s: go through sched and sys", imported)
	}
}

func (c *checker) checkName(name *ast.Ident) {
	pkg := c.packageOf(name)
	_, isFunction := c.info.Uses[name].(*types.Func)
	switch {
	case pkg == "sync" && c.entry.hostSupport && strings.HasSuffix(name.Name, "Mutex"):
	case slices.Contains(forbiddenNames[pkg], name.Name):
		c.report(name, "%s.%s is outside the simulation's control: go through sched", pkg, name.Name)
	case pkg == "math/rand/v2" && isFunction && !strings.HasPrefix(name.Name, "New"):
		c.report(name, "global randomness: use sched.Host.Random or a seeded generator")
	case pkg == "maps" && slices.Contains([]string{"Keys", "Values", "All"}, name.Name) && !c.sorted[name]:
		c.checkOrder(name)
	}
}

func (c *checker) checkOrder(at ast.Node) {
	line := c.fset.Position(at.Pos()).Line
	for _, group := range c.file.Comments {
		reason, marked := strings.CutPrefix(group.List[0].Text, "// unordered:")
		if marked && strings.TrimSpace(reason) != "" && c.fset.Position(group.Pos()).Line == line {
			return
		}
	}
	c.report(at, "map order: sort the keys, or end the line with `// unordered: reason`")
}
