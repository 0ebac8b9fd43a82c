package lint

import "strings"

const module = "github.com/weirmq/weir"

// A package's entry also covers the directories below it.
type entry struct {
	// tier bounds imports: a package may import those of its own tier or a lower one.
	tier int
	// edge frees a package from the rules of determinism. Core packages may not import it.
	edge bool
	// hostSupport allows sync.Mutex, which the seams themselves are built from.
	hostSupport bool
}

// packages places each package. One that is missing is core, and has the lowest
// tier that its own imports allow.
var packages = map[string]entry{
	"cmd":                     {tier: 9, edge: true},
	"bench":                   {tier: 9, edge: true},
	"examples":                {tier: 9, edge: true},
	"internal/lint":           {tier: 9, edge: true},
	"internal/release":        {tier: 9, edge: true},
	"internal/released":       {tier: 9, edge: true},
	"internal/firstscreen":    {tier: 9, edge: true},
	"internal/cli":            {tier: 8, edge: true},
	"internal/verify":         {tier: 8, edge: true},
	"weirtest":                {tier: 8, edge: true},
	".":                       {tier: 7, edge: true},
	"internal/server":         {tier: 7, edge: true},
	"internal/web":            {tier: 7, edge: true},
	"internal/console":        {tier: 7, edge: true},
	"internal/sim":            {tier: 7},
	"internal/broker":         {tier: 6},
	"internal/audit":          {tier: 5},
	"internal/history":        {tier: 2},
	"internal/fault":          {tier: 5},
	"internal/auth":           {tier: 5},
	"internal/group":          {tier: 5},
	"internal/txn":            {tier: 5},
	"internal/share":          {tier: 5},
	"internal/replica":        {tier: 5},
	"internal/peer":           {tier: 4},
	"internal/salvage":        {tier: 5},
	"internal/coord":          {tier: 4},
	"internal/journal":        {tier: 2},
	"internal/partition":      {tier: 3},
	"internal/meta":           {tier: 3},
	"internal/acl":            {tier: 2},
	"internal/seglog":         {tier: 2},
	"internal/wire":           {tier: 2},
	"internal/panicwatch":     {tier: 2, edge: true},
	"internal/isoduration":    {tier: 0},
	"internal/metrics":        {tier: 0},
	"internal/freeport":       {tier: 2, edge: true},
	"internal/host":           {tier: 2, edge: true},
	"internal/configprovider": {tier: 2, edge: true},
	"internal/certs":          {tier: 2, edge: true},
	"internal/simhost":        {tier: 2, hostSupport: true},
	"internal/memfs":          {tier: 1, hostSupport: true},
	"internal/faultfs":        {tier: 1},
	"internal/sys":            {tier: 1},
	"internal/event":          {tier: 1},
	"internal/batch":          {tier: 1},
	"internal/sched":          {tier: 0, hostSupport: true},
}

// hostFiles switch between coroutines, which takes a goroutine and a channel.
var hostFiles = map[string]bool{"internal/simhost/thread.go": true}

// local returns the directory of an import path within the module.
func local(importPath string) (dir string, ok bool) {
	if importPath == module {
		return ".", true
	}
	return strings.CutPrefix(importPath, module+"/")
}

func lookUp(dir string) (e entry, listed bool) {
	for {
		if e, listed = packages[dir]; listed {
			return e, true
		}
		cut := strings.LastIndex(dir, "/")
		if cut < 0 {
			return entry{}, false
		}
		dir = dir[:cut]
	}
}
