// Package sys declares the disk and the network as the broker core sees them.
// A method takes a task exactly when it may wait.
package sys

import (
	"io"

	"github.com/weirmq/weir/internal/base/sched"
)

// FS is one data directory. Paths are relative to it, with forward slashes, and
// "." is the directory itself. Errors name the file, and wrap fs.ErrNotExist or
// fs.ErrExist where those apply.
//
// A new, renamed or removed name is durable only after SyncDir on its directory.
type FS interface {
	// Create makes an empty file, or empties an existing one.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// Rename replaces newPath in one step.
	Rename(oldPath, newPath string) error
	// RemoveAll removes a file or a tree. A missing one is no error.
	RemoveAll(path string) error
	// MkdirAll makes a directory and any missing parents.
	MkdirAll(path string) error
	// List returns a directory's entries, sorted by name.
	List(path string) ([]Entry, error)
	SyncDir(t *sched.Task, path string) error
	// Space reports the size of the volume, or -1 where it has none.
	Space() (totalBytes, freeBytes int64)
	// Display is path as an operator should see it in a message.
	Display(path string) string
}

// Entry is one name in a directory.
type Entry struct {
	Name  string
	IsDir bool
	Size  int64
}

// File is an open file, safe for concurrent use. WriteAt reaches only the page
// cache, so it may be called under a lock; a failed one may have written a prefix.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes everything written before the call durable, through any handle.
	Sync(t *sched.Task) error
}
