package sched

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic that Contain has stopped.
type PanicError struct {
	Cause any
	Stack string
}

// PanicText is in the log line of every panic that was contained.
const PanicText = "a bug in Weir"

func (e *PanicError) Error() string { return fmt.Sprintf("%s: %v", PanicText, e.Cause) }

// Contain runs fn and returns its panic, if any. A host that checks locks is a
// simulation, where a panic must fail the run or unwind a crashed process, so there
// it passes through.
func Contain(h Host, fn func()) (stopped *PanicError) {
	if h.LockChecker() == nil {
		defer func() {
			if cause := recover(); cause != nil {
				stopped = &PanicError{Cause: cause, Stack: string(debug.Stack())}
			}
		}()
	}
	fn()
	return nil
}
