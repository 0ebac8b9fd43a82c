// Package workspace finds the repository that the tests run in, and keeps what
// they download or build in its git-ignored .cache directory.
package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockPollInterval = 50 * time.Millisecond

// root is found from the directory in which the process starts, since -trimpath leaves no
// source path in the binary. It is found at once, before a test can change that directory.
var root, rootErr = findRoot()

func findRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for directory := start; directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, "test", "workspace", "workspace.go")); err == nil {
			return directory, nil
		}
	}
	return "", fmt.Errorf("%s is not inside Weir's repository; run this from there", start)
}

// Path joins elements to the root of the repository.
func Path(elements ...string) string {
	if rootErr != nil {
		panic(rootErr)
	}
	return filepath.Join(append([]string{root}, elements...)...)
}

// Locked runs work while no other process holds the lock of that name.
// `go test` runs packages side by side, and they share one cache.
func Locked(ctx context.Context, name string, work func() error) error {
	if err := os.MkdirAll(Path(".cache"), 0o750); err != nil {
		return err
	}
	lock := flock.New(Path(".cache", name+".lock"))
	if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
		return fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	return errors.Join(work(), lock.Unlock())
}

// Cached returns the directory .cache/name, and has fill populate it first
// unless an earlier call did. An interrupted or failed fill counts for nothing.
// Put a version or a hash of the inputs in the name.
func Cached(ctx context.Context, name string, fill func(directory string) error) (string, error) {
	directory := Path(".cache", name)
	complete := filepath.Join(directory, ".complete")
	return directory, Locked(ctx, name, func() error {
		if _, err := os.Stat(complete); err == nil {
			return nil
		}
		if err := errors.Join(os.RemoveAll(directory), os.Mkdir(directory, 0o750)); err != nil {
			return err
		}
		if err := fill(directory); err != nil {
			return err
		}
		return os.WriteFile(complete, nil, 0o600)
	})
}
