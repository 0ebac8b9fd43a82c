package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestARestartDoesNotForgetTheRebalanceAfterADowngrade(t *testing.T) {
	run(t, nil, func(w *world) {
		old, modern := w.stableClassic("old", 0, 1, 2, 3), w.consumer("modern")
		modern.heartbeat()
		old.owned = []int32{0, 1}
		old.join()
		w.equal(old.sync(nil), []int32{0, 1})
		modern.heartbeat()
		w.expect(modern.leave(-1), nil)
		w.restart()
		for range 2 {
			w.expect(old.heartbeat(), nil)
			w.sleep(sessionTimeout/2 + time.Second)
		}
		w.expect(old.heartbeat(), kerr.RebalanceInProgress)
		w.equal(len(old.join().Members), 1)
	})
}
