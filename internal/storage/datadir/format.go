package datadir

import (
	"fmt"
	"strconv"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// A directory begins at the first format, and is raised when something needs a later one. Until then an
// earlier release can still open it.
const (
	firstFormat = 1
	// Format is the latest that this version knows.
	Format = 2
)

// step raises a directory to a format from the one before.
type step struct {
	format int
	name   string
	// migrate, if the step rewrites anything, must bear being interrupted and run again. What it leaves
	// at any moment must open in the former format, and it must sync all that it has done.
	migrate func(*sched.Task, sys.FS) error
}

// steps has one for each format after the first, in order. A released one never changes.
var steps = []step{
	{format: 2, name: "feature levels"}, // the metadata gains a type of record, and the journal a kind of entry
}

// Raise takes a prepared directory to a format, unless it is there or beyond.
func Raise(t *sched.Task, fs sys.FS, format int) error {
	return raise(t, fs, steps[:format-firstFormat])
}

func raise(t *sched.Task, fs sys.FS, steps []step) error {
	present, err := readFormat(fs)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if s.format <= present {
			continue
		}
		if s.migrate != nil {
			err = s.migrate(t, fs)
		}
		if err == nil {
			err = writeFormat(t, fs, s.format)
		}
		if err != nil {
			return fmt.Errorf("cannot raise the data directory to format %d, for %s: %w", s.format, s.name, err)
		}
	}
	return nil
}

func writeFormat(t *sched.Task, fs sys.FS, format int) error {
	return sys.ReplaceFile(t, fs, FormatFile, []byte(strconv.Itoa(format)+"\n"))
}
