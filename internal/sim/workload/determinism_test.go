package workload_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/host/simhost"
)

const childVariable = "WEIR_TEST_PRINT_HASHES"

// hashes plays some seeds of each workload. A hash covers every event, every choice
// of the scheduler, every byte sent and the final disk.
func hashes(t *testing.T) (all []string) {
	t.Helper()
	for _, plan := range []func(*rand.Rand) trial{logTrial, pipelineTrial, queueTrial, clustered(logTrial), clustered(pipelineTrial), clustered(queueTrial), afflicted(companions...)} {
		for seed := *firstSeed; seed < *firstSeed+min(seedCount(), 2+seedCount()/100); seed++ {
			v := play(seed, func(random *rand.Rand) trial {
				tr := plan(random)
				tr.observer = func(w *simhost.World, e event.Event) {
					encoded, err := json.Marshal(e)
					if err != nil {
						t.Error(err)
					}
					w.Observe(append(encoded, e.Kind()...))
				}
				return tr
			})
			if v.err != nil {
				t.Fatalf("seed %d: %v", seed, v.err)
			}
			all = append(all, fmt.Sprintf("%016x", v.hash))
		}
	}
	return all
}

// Another process has other map orders, other addresses and, here, one processor.
func TestOneSeedGivesOneTrace(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays many seeds")
	}
	t.Parallel()
	here := hashes(t)
	if os.Getenv(childVariable) != "" {
		fmt.Println(strings.Join(here, " "))
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", fmt.Sprint("-seed=", *firstSeed), fmt.Sprint("-seeds=", seedCount()))
	child.Env = append(os.Environ(), childVariable+"=1", "GOMAXPROCS=1")
	output, err := child.Output()
	if there, _, _ := strings.Cut(string(output), "\n"); err != nil || there != strings.Join(here, " ") {
		t.Errorf("this process got %v, and another %s (%v)", here, output, err)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(here))); len(distinct) != len(here) {
		t.Errorf("different runs share a hash: %v", here)
	}
}
