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

// DamageError reports stored bytes that are not what was written. Nothing is
// changed on its account.
type DamageError struct {
	File     string
	Position int64
	Cause    error
	// Derived is set for a file that can be made again from the segments.
	Derived bool
}

func (e *DamageError) Error() string {
	advice := "restore it from a backup, or move its directory away to start that partition empty"
	if e.Derived {
		advice = "remove it, and the next start rebuilds it from the segments"
	}
	return fmt.Sprintf("%s is damaged at byte %d: %v; %s", e.File, e.Position, e.Cause, advice)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// SyncError reports a failed sync. The log takes no more writes, because the
// kernel may have dropped the pages and a retry would then report success.
type SyncError struct {
	File  string
	Cause error
}

func (e *SyncError) Error() string {
	return fmt.Sprintf("%s could not be synced (%v); its partition takes no writes until Weir is restarted on a sound disk", e.File, e.Cause)
}

func (e *SyncError) Unwrap() error { return e.Cause }
