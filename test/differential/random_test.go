package differential

import (
	"fmt"
	"math/rand/v2"

	"github.com/weirmq/weir/test/differential/probe"
)

// A random script draws the same numbers for both brokers, and goes the same way
// for as long as their replies agree. It must never choose by a generated id.
var randomKinds = []func(*session, dice){
	randomLog, randomIdempotence, randomAdmin, randomOffsets, randomClassicGroup, randomConsumerGroup, randomTransactions, randomShareGroup,
}

func randomScripts(firstSeed, count int) (scripts []probe.Script) {
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		for _, kind := range randomKinds {
			scripts = append(scripts, probe.Script{
				Name: fmt.Sprintf("%s-%d", nameOf(kind), seed),
				Run:  func(s *session) { kind(s, dice{rand.New(rand.NewPCG(uint64(seed), 0))}) },
			})
		}
	}
	return scripts
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(chances int) bool { return d.IntN(chances) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// steps runs that many randomly chosen actions. List an action twice to favour it.
func (d dice) steps(count int, actions ...func()) {
	for range count {
		pick(d, actions...)()
	}
}
