// Package planted breaks each rule once, beside the forms that are allowed.
package planted

import (
	_ "context" // want imports context
	"maps"
	"math/rand/v2"
	_ "net" // want imports net
	_ "net/netip"
	_ "os/exec" // want imports os/exec
	"slices"
	"sync"
	clock "time"

	_ "github.com/weirmq/weir/internal/host" // want a core package imports
)

type table map[string]int

var (
	lock    sync.Mutex     // want sync.Mutex
	group   sync.WaitGroup // want sync.WaitGroup
	pool    sync.Pool
	signals chan int    // want channel
	now     = clock.Now // want time.Now
)

func concurrent(at clock.Time) bool {
	go concurrent(at) // want go statement
	signals <- 1      // want channel
	<-signals         // want channel
	clock.Sleep(1)    // want time.Sleep
	_ = rand.IntN(2)  // want global randomness
	_ = rand.New(rand.NewPCG(1, 2)).IntN(2)
	return at.After(at)
}

func ordered[M ~map[int]int](t table, generic M) {
	for range t { // want map order
	}
	for range generic { // want map order
	}
	for range t { // unordered: the body is empty
	}
	for range slices.Sorted(maps.Keys(t)) {
	}
	_ = slices.Collect(maps.Values(t)) // want map order
}
