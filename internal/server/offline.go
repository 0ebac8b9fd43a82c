package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// Offline runs work on a data directory that exists, and that no broker has open or can open
// meanwhile. With readOnly it needs no right to write, so a backup can be read where it lies.
func Offline(ctx context.Context, path string, readOnly bool, work func(*sched.Task, sys.FS) error) error {
	var disk sys.FS = host.Dir(path)
	if readOnly {
		disk = host.ReadOnlyDir{Dir: host.Dir(path)}
	}
	// Every broker leaves a lock file, and no other directory should gain one.
	lockPath := disk.Display(datadir.LockFile)
	if _, err := os.Stat(lockPath); !errors.Is(err, fs.ErrNotExist) {
		lock := flock.New(lockPath)
		defer lock.Close()
		if locked, err := lock.TryLock(); err != nil {
			return fmt.Errorf("cannot lock the data directory: %w", err)
		} else if !locked {
			return fmt.Errorf("the data directory %s is in use by a Weir; stop that first", path)
		}
	}
	return host.Run(ctx, sched.NewScope(host.New()), func(t *sched.Task) error { return work(t, disk) })
}
