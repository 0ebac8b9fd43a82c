// Package memfs is a sys.FS in memory, safe for real goroutines.
//
// A plain one keeps a single copy of each file. A crashable one also remembers
// what was synced, contents and names separately, so that PowerLoss can keep any
// part of the rest.
package memfs

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// ErrCrashed is the answer to every call on an FS, or a file of it, that was in
// use before a Kill or a PowerLoss.
var ErrCrashed = errors.New("the process that opened this has crashed")

var (
	errIsDir  = errors.New("is a directory")
	errNotDir = errors.New("not a directory")
)

// disk is what outlives a crash.
type disk struct {
	crashable bool

	mu          sync.RWMutex // held to read by file operations, and to write by those on names
	root        *node
	unsynced    []nameChange
	nameChanges int // how many there have ever been

	volume volume
}

// FS is one process's view of a disk.
type FS struct {
	*disk
	// DuringSync, if set before the FS is used, runs in the middle of every sync.
	// What is written meanwhile is not made durable by that sync.
	DuringSync func(*sched.Task)

	crashed   bool // guarded by mu
	openFiles atomic.Int64
}

// New returns an empty file system that has no notion of a power loss.
func New() *FS { return &FS{disk: &disk{root: newDir()}} }

// NewCrashable returns an empty file system that supports PowerLoss.
func NewCrashable() *FS { return &FS{disk: &disk{root: newDir(), crashable: true}} }

// OpenFiles counts the files that were opened through f and not closed.
func (f *FS) OpenFiles() int { return int(f.openFiles.Load()) }

func (f *FS) Display(name string) string { return path.Join("(memory)", name) }

func (f *FS) Create(name string) (sys.File, error) {
	var opened sys.File
	err := f.change("open", name, func() error {
		dir, base, err := f.parent(name)
		if err != nil {
			return err
		}
		n := dir.entries[base]
		switch {
		case n == nil:
			n = &node{}
			f.move(n, place{}, place{dir, base})
		case n.isDir():
			return errIsDir
		default:
			f.edit(n, edit{truncate: true})
		}
		opened = f.handle(n, name)
		return nil
	})
	return opened, err
}

func (f *FS) Open(name string) (sys.File, error) {
	var opened sys.File
	err := f.inspect("open", name, func(n *node) error {
		if n.isDir() {
			return errIsDir
		}
		opened = f.handle(n, name)
		return nil
	})
	return opened, err
}

func (f *FS) Rename(oldName, newName string) error {
	return f.change("rename", oldName, func() error {
		from, oldBase, err := f.parent(oldName)
		if err != nil {
			return err
		}
		to, newBase, err := f.parent(newName)
		if err != nil {
			return err
		}
		n, replaced := from.entries[oldBase], to.entries[newBase]
		switch {
		case n == nil:
			return fs.ErrNotExist
		case replaced != nil && replaced.isDir():
			return fs.ErrExist
		case replaced != nil && n.isDir():
			return errNotDir
		case strings.HasPrefix(path.Clean(newName), path.Clean(oldName)+"/"):
			return fs.ErrInvalid
		}
		f.move(n, place{from, oldBase}, place{to, newBase})
		return nil
	})
}

func (f *FS) RemoveAll(name string) error {
	return f.change("remove", name, func() error {
		dir, base, err := f.parent(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil && dir.entries[base] != nil {
			f.remove(place{dir, base})
		}
		return err
	})
}

// remove takes a tree apart from the leaves, as a real one is, so that a power
// loss can leave a part of it.
func (f *FS) remove(at place) {
	n := at.dir.entries[at.name]
	for _, name := range n.names() {
		f.remove(place{n, name})
	}
	f.move(n, at, place{})
}

func (f *FS) MkdirAll(name string) error {
	return f.change("mkdir", name, func() error {
		dir := f.root
		for _, part := range split(name) {
			if dir.entries[part] == nil {
				if !f.volume.hasRoomForDirectory() {
					return syscall.ENOSPC
				}
				f.move(newDir(), place{}, place{dir, part})
			}
			dir = dir.entries[part]
			if !dir.isDir() {
				return errNotDir
			}
		}
		return nil
	})
}

func (f *FS) List(name string) ([]sys.Entry, error) {
	var entries []sys.Entry
	err := f.inspect("open", name, func(dir *node) error {
		if !dir.isDir() {
			return errNotDir
		}
		for _, base := range dir.names() {
			n := dir.entries[base]
			entries = append(entries, sys.Entry{Name: base, IsDir: n.isDir(), Size: n.size()})
		}
		return nil
	})
	return entries, err
}

// Walk calls visit with every file and its content, in order of path.
func (f *FS) Walk(visit func(name string, content []byte)) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	f.root.walk(".", visit)
}

// change runs an operation on names.
func (f *FS) change(op, name string, run func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.crashed {
		return f.failure(op, name, ErrCrashed)
	}
	return f.failure(op, name, run())
}

// inspect runs an operation that looks at one name.
func (f *FS) inspect(op, name string, run func(*node) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.crashed {
		return f.failure(op, name, ErrCrashed)
	}
	n, err := f.find(split(name))
	if err == nil {
		err = run(n)
	}
	return f.failure(op, name, err)
}

func (f *FS) failure(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.Display(name), Err: err}
}

func (d *disk) find(parts []string) (*node, error) {
	n := d.root
	for _, part := range parts {
		if !n.isDir() {
			return nil, errNotDir
		}
		n = n.entries[part]
		if n == nil {
			return nil, fs.ErrNotExist
		}
	}
	return n, nil
}

func (d *disk) parent(name string) (dir *node, base string, err error) {
	parts := split(name)
	if len(parts) == 0 {
		return nil, "", fs.ErrInvalid
	}
	dir, err = d.find(parts[:len(parts)-1])
	if err == nil && !dir.isDir() {
		err = errNotDir
	}
	return dir, parts[len(parts)-1], err
}

func split(name string) []string {
	name = path.Clean(name)
	if name == "." {
		return nil
	}
	return strings.Split(name, "/")
}

// node is a file or a directory.
type node struct {
	// The disk's lock guards these.
	entries          map[string]*node // nil in a file
	syncedEntries    map[string]*node
	syncedAt         place
	takenForSyncedBy *FS

	// holders counts the name and the open handles. The volume's lock guards it.
	holders int

	mu            sync.RWMutex
	content       content
	syncedContent content
	unsynced      []edit
	syncedEdits   int  // how many edits have ever left unsynced
	diverged      bool // a failed sync has left content that the disk lacks
}

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

func (n *node) isDir() bool     { return n.entries != nil }
func (n *node) names() []string { return slices.Sorted(maps.Keys(n.entries)) }

func (n *node) size() int64 {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.content.size
}

func (n *node) walk(name string, visit func(string, []byte)) {
	if !n.isDir() {
		n.mu.RLock()
		data := make([]byte, n.content.size)
		n.content.readAt(data, 0)
		n.mu.RUnlock()
		visit(name, data)
	}
	for _, base := range n.names() {
		n.entries[base].walk(path.Join(name, base), visit)
	}
}
