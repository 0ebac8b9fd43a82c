package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// lockDirectory creates the data directory if it is missing, and locks it against other processes.
func lockDirectory(path string, check func(sys.FS) error) (dir host.Dir, unlock func() error, err error) {
	path, err = filepath.Abs(path)
	if err == nil {
		err = makeDurably(path)
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot create the data directory: %w; choose another", err)
	}
	dir = host.Dir(path)
	// The check comes first, so that somebody else's directory does not even gain a lock file.
	if err := check(dir); err != nil {
		return "", nil, err
	}
	lock := flock.New(dir.Display(datadir.LockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return "", nil, fmt.Errorf("cannot lock the data directory: %w", err)
	}
	if !locked {
		return "", nil, fmt.Errorf("the data directory %s is locked, as it is in use by another Weir; stop that one, or choose another directory", path)
	}
	return dir, lock.Unlock, nil
}

// makeDurably is os.MkdirAll with each new name synced, so that a power cut cannot take the whole directory.
func makeDurably(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDurably(parent); err != nil {
		return err
	}
	if err := host.Dir(parent).MkdirAll(filepath.Base(path)); err != nil {
		return err
	}
	return host.Dir(parent).SyncDir(nil, ".")
}
