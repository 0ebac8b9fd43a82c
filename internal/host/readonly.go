package host

import (
	"os"

	"github.com/weirmq/weir/internal/base/sys"
)

// ReadOnlyDir is a Dir whose files can only be read.
type ReadOnlyDir struct{ Dir }

func (d ReadOnlyDir) Create(path string) (sys.File, error) {
	return nil, &os.PathError{Op: "create", Path: d.Display(path), Err: os.ErrPermission}
}

func (d ReadOnlyDir) Open(path string) (sys.File, error) {
	f, err := os.Open(d.Display(path))
	if err != nil {
		return nil, err
	}
	return file{File: f}, nil
}
