package seglog

import (
	"errors"
	"fmt"
)

// ErrClosed is the answer of a log that was deleted.
var ErrClosed = errors.New("the log was deleted")

// ErrReplaced is the ErrClosed of a log whose place an import has taken.
var ErrReplaced = fmt.Errorf("%w, and a copy took its place", ErrClosed)

var errCopyInDoubt = errors.New("a copy of the log could be neither completed nor withdrawn; writes resume once the disk is sound")

// ErrOutOfRange reports an offset below the log's start or past its end.
var ErrOutOfRange = errors.New("the offset is outside the log")

// DamageError reports stored bytes that are not what was written. They stay
// as they are, unless Patch or an import has sound ones to put in their place.
type DamageError struct {
	File     string
	Position int64
	Cause    error
	// Derived is set for a file that can be made again from the segments.
	Derived bool

	file      *handle // nil unless it is a segment's
	inCluster bool
}

func (h *handle) damage(position int64, cause error, derived bool) error {
	return &DamageError{File: h.name(), Position: position, Cause: cause, Derived: derived, file: h, inCluster: h.store.InCluster.Load()}
}

func (e *DamageError) Error() string {
	if e.inCluster {
		// What happens next depends on whose log it is, and its owner says so.
		return fmt.Sprintf("%s is damaged at byte %d: %v", e.File, e.Position, e.Cause)
	}
	advice := "restore it from a backup, or see `weir check` and `weir salvage`"
	if e.Derived {
		advice = "stop Weir and remove it, or run `weir salvage`, and the next start rebuilds it from the segments"
	}
	return fmt.Sprintf("%s is damaged at byte %d: %v; %s", e.File, e.Position, e.Cause, advice)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// readError reports stored bytes that cannot be read: their file is gone or short, or the disk fails.
type readError struct {
	file     *handle
	position int64
	cause    error
}

func (e *readError) Error() string {
	return fmt.Sprintf("reading %s at byte %d: %v", e.file.name(), e.position, e.cause)
}

func (e *readError) Unwrap() error { return e.cause }

// causeOf is an error without the advice that goes with damage.
func causeOf(err error) string {
	if damage, ok := errors.AsType[*DamageError](err); ok {
		err = damage.Cause
	}
	return fmt.Sprint(err)
}

// SyncError reports a failed sync. The kernel may have dropped the pages, and a bare
// retry would then report success.
type SyncError struct {
	File  string
	Cause error
}

func (e *SyncError) Error() string {
	return fmt.Sprintf("%s could not be synced (%v); writes resume once the disk takes it again", e.File, e.Cause)
}

func (e *SyncError) Unwrap() error { return e.Cause }
