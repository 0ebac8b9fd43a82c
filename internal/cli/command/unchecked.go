package command

import "fmt"

// UncheckedError is a gate's answer when it could not check. It ends the program with status 3.
type UncheckedError struct{ cause error }

func (e *UncheckedError) Error() string { return e.cause.Error() }
func (e *UncheckedError) Unwrap() error { return e.cause }

// Uncheckedf formats an *UncheckedError as fmt.Errorf would.
func Uncheckedf(format string, values ...any) error {
	return &UncheckedError{fmt.Errorf(format, values...)}
}
