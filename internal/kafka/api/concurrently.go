package api

import (
	"cmp"
	"fmt"

	"github.com/weirmq/weir/internal/base/sched"
)

// maxConcurrentItems bounds the tasks of one request.
const maxConcurrentItems = 256

// Concurrently serves the items of a request side by side, for a handler whose items each wait
// for other nodes. A panic in one reaches the handler, so that it costs only the connection.
func Concurrently(t *sched.Task, count int, serve func(t *sched.Task, i int)) {
	if count == 1 {
		serve(t, 0)
		return
	}
	bugs := make([]*sched.PanicError, count)
	sched.FanOut(t, "request item", count, maxConcurrentItems, func(t *sched.Task, i int) {
		bugs[i] = sched.Contain(t.Scope().Host(), func() { serve(t, i) })
	})
	if bug := cmp.Or(bugs...); bug != nil {
		panic(fmt.Sprint(bug.Cause, "\n", bug.Stack))
	}
}
