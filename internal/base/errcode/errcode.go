// Package errcode joins Go errors to Kafka's error codes. The core refuses with
// a bare kerr value or with New; handlers put Of and Message on the wire.
package errcode

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

type refusal struct {
	code  *kerr.Error
	cause error
}

func (r *refusal) Error() string   { return r.cause.Error() }
func (r *refusal) Unwrap() []error { return []error{r.code, r.cause} }

// New returns an error that carries code and reads as the formatted message.
// The format may use %w.
func New(code *kerr.Error, format string, args ...any) error {
	return &refusal{code: code, cause: fmt.Errorf(format, args...)}
}

// Of returns the code for err: 0 for nil, REQUEST_TIMED_OUT for a wait that was
// cut short, and UNKNOWN_SERVER_ERROR for an error that carries none.
func Of(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	if errors.Is(err, sched.ErrDeadline) || errors.Is(err, sched.ErrCanceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// Message returns the text for a response's error message: null for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	// Older versions cannot carry a string of over 32,767 bytes, and a message may quote a client's.
	const maxRunes = 2000
	return new(fmt.Sprintf("%.*s", maxRunes, err.Error()))
}
