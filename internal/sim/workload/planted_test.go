package workload_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/workload"
)

// These runs have real faults, so that a quiet run elsewhere shows more than that
// nothing was recorded. Package check plants the rest in written histories.
func TestRealFaultsAreCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays many seeds")
	}
	t.Parallel()
	forgetful := func(random *rand.Rand) trial {
		tr := pipelineTrial(random)
		w, _ := tr.workload.(*workload.Pipeline)
		w.ForgetToRewind = true
		return tr
	}
	for name, test := range map[string]struct {
		plan func(*rand.Rand) trial
		want []check.Kind
	}{
		"a log without fsync":      {withoutFsync(logTrial), []check.Kind{check.Lost, check.OffsetReused, check.CommitLost}},
		"a pipeline without fsync": {withoutFsync(pipelineTrial), []check.Kind{check.TornTransaction, check.OutOfStep}},
		"a queue without fsync":    {withoutFsync(queueTrial), []check.Kind{check.CameBack}},
		"an abort with no rewind":  {forgetful, []check.Kind{check.OutOfStep}},
	} {
		missing := slices.Clone(test.want)
		for seed := uint64(1); seed <= 50 && len(missing) > 0; seed++ {
			for _, found := range play(seed, test.plan).anomalies {
				missing = slices.DeleteFunc(missing, func(kind check.Kind) bool { return kind == found.Kind })
			}
		}
		if len(missing) > 0 {
			t.Errorf("%s never showed %v", name, missing)
		}
	}
}
