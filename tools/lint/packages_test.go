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
	"cmd":                            {tier: 9, edge: true},
	"bench":                          {tier: 9, edge: true},
	"examples":                       {tier: 9, edge: true},
	"tools/lint":                     {tier: 9, edge: true},
	"tools/release":                  {tier: 9, edge: true},
	"tools/released":                 {tier: 9, edge: true},
	"internal/testutil/firstscreen":  {tier: 9, edge: true},
	"internal/cli":                   {tier: 8, edge: true},
	"internal/verify":                {tier: 8, edge: true},
	"weirtest":                       {tier: 8, edge: true},
	".":                              {tier: 7, edge: true},
	"internal/server":                {tier: 7, edge: true},
	"internal/httpapi":               {tier: 7, edge: true},
	"internal/console":               {tier: 7, edge: true},
	"internal/sim":                   {tier: 7},
	"internal/broker":                {tier: 6},
	"internal/audit":                 {tier: 5},
	"internal/audit/history":         {tier: 2},
	"internal/fault":                 {tier: 5},
	"internal/auth":                  {tier: 5},
	"internal/coord/group":           {tier: 5},
	"internal/coord/txn":             {tier: 5},
	"internal/coord/share":           {tier: 5},
	"internal/cluster/replica":       {tier: 5},
	"internal/cluster/peer":          {tier: 4},
	"internal/storage/salvage":       {tier: 5},
	"internal/coord":                 {tier: 4},
	"internal/storage/journal":       {tier: 2},
	"internal/storage/partition":     {tier: 3},
	"internal/meta":                  {tier: 3},
	"internal/security/acl":          {tier: 2},
	"internal/storage/seglog":        {tier: 2},
	"internal/kafka/wire":            {tier: 2},
	"internal/testutil/panicwatch":   {tier: 2, edge: true},
	"internal/base/isoduration":      {tier: 0},
	"internal/base/metrics":          {tier: 0},
	"internal/testutil/freeport":     {tier: 2, edge: true},
	"internal/host":                  {tier: 2, edge: true},
	"internal/config/configprovider": {tier: 2, edge: true},
	"internal/security/certs":        {tier: 2, edge: true},
	"internal/host/simhost":          {tier: 2, hostSupport: true},
	"internal/host/memfs":            {tier: 1, hostSupport: true},
	"internal/host/faultfs":          {tier: 1},
	"internal/base/sys":              {tier: 1},
	"internal/base/event":            {tier: 1},
	"internal/base/batch":            {tier: 1},
	"internal/base/sched":            {tier: 0, hostSupport: true},
}

// hostFiles switch between coroutines, which takes a goroutine and a channel.
var hostFiles = map[string]bool{"internal/host/simhost/thread.go": true}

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
