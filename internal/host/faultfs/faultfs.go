// Package faultfs wraps a sys.FS with a hook that sees, and can fail, every
// operation, so that storage code needs no switches for its tests.
package faultfs

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// The failures of a real disk.
var (
	ErrNoSpace error = syscall.ENOSPC
	ErrIO      error = syscall.EIO
	// ErrPagesLost is the ErrIO of a sync after which the unsynced bytes cannot even be read back.
	ErrPagesLost = fmt.Errorf("%w", ErrIO)
)

// Kind is a kind of operation.
type Kind string

// The operations that a Hook sees. Close and Size cannot be failed.
const (
	Create   Kind = "create"
	Open     Kind = "open"
	Rename   Kind = "rename" // with the new path
	Remove   Kind = "remove"
	Mkdir    Kind = "mkdir"
	List     Kind = "list"
	SyncDir  Kind = "syncdir"
	Read     Kind = "read"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Sync     Kind = "sync"
)

// Mutates reports whether the operation changes what a crash could leave.
func (k Kind) Mutates() bool { return k != Open && k != List && k != Read }

// Hook runs before each operation, from any task. If it returns an error the
// operation fails without effect, except that a write that fails with ErrNoSpace
// first stores half of its bytes, and that after a failed sync a memfs forgets what
// it had to write, as a kernel does. A file's path is the one it was opened by.
type Hook func(kind Kind, path string) error

// Wrap returns inner behind hook.
func Wrap(inner sys.FS, hook Hook) sys.FS { return &wrapper{FS: inner, hook: hook} }

type wrapper struct {
	sys.FS
	hook Hook
}

func (w *wrapper) check(kind Kind, path string) error {
	if err := w.hook(kind, path); err != nil {
		return &fs.PathError{Op: string(kind), Path: w.Display(path), Err: err}
	}
	return nil
}

func (w *wrapper) do(kind Kind, path string, op func() error) error {
	if err := w.check(kind, path); err != nil {
		return err
	}
	return op()
}

func (w *wrapper) Create(path string) (sys.File, error) { return w.open(Create, path, w.FS.Create) }
func (w *wrapper) Open(path string) (sys.File, error)   { return w.open(Open, path, w.FS.Open) }

func (w *wrapper) open(kind Kind, path string, open func(string) (sys.File, error)) (sys.File, error) {
	if err := w.check(kind, path); err != nil {
		return nil, err
	}
	inner, err := open(path)
	if err != nil {
		return nil, err
	}
	return &file{File: inner, fs: w, path: path}, nil
}

func (w *wrapper) Rename(oldPath, newPath string) error {
	return w.do(Rename, newPath, func() error { return w.FS.Rename(oldPath, newPath) })
}

func (w *wrapper) RemoveAll(path string) error {
	return w.do(Remove, path, func() error { return w.FS.RemoveAll(path) })
}

func (w *wrapper) MkdirAll(path string) error {
	return w.do(Mkdir, path, func() error { return w.FS.MkdirAll(path) })
}

func (w *wrapper) SyncDir(t *sched.Task, path string) error {
	if err := w.check(SyncDir, path); err != nil {
		if disk, ok := w.FS.(interface{ FailSyncDir(path string) }); ok {
			disk.FailSyncDir(path)
		}
		return err
	}
	return w.FS.SyncDir(t, path)
}

func (w *wrapper) List(path string) ([]sys.Entry, error) {
	if err := w.check(List, path); err != nil {
		return nil, err
	}
	return w.FS.List(path)
}

type file struct {
	sys.File
	fs   *wrapper
	path string
}

func (f *file) ReadAt(p []byte, position int64) (int, error) {
	if err := f.fs.check(Read, f.path); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, position)
}

func (f *file) WriteAt(p []byte, position int64) (int, error) {
	err := f.fs.check(Write, f.path)
	switch {
	case err == nil:
		return f.File.WriteAt(p, position)
	case errors.Is(err, ErrNoSpace):
		n, writeErr := f.File.WriteAt(p[:len(p)/2], position)
		return n, errors.Join(err, writeErr)
	default:
		return 0, err
	}
}

func (f *file) Truncate(size int64) error {
	return f.fs.do(Truncate, f.path, func() error { return f.File.Truncate(size) })
}

func (f *file) Sync(t *sched.Task) error {
	if err := f.fs.check(Sync, f.path); err != nil {
		if file, ok := f.File.(interface{ FailSync(losePages bool) }); ok {
			file.FailSync(errors.Is(err, ErrPagesLost))
		}
		return err
	}
	return f.File.Sync(t)
}
