package memfs

import (
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/weirmq/weir/internal/base/sched"
)

// file is an open handle. It stays good after its name is removed or replaced.
type file struct {
	fs     *FS
	node   *node
	name   string
	closed atomic.Bool
}

func (f *FS) handle(n *node, name string) *file {
	f.openFiles.Add(1)
	f.volume.hold(n, 1)
	return &file{fs: f, node: n, name: name}
}

// use runs an operation that no crash can come in the middle of.
func (f *file) use(op string, position int64, run func()) error {
	f.fs.mu.RLock()
	defer f.fs.mu.RUnlock()
	switch {
	case f.fs.crashed:
		return f.fs.failure(op, f.name, ErrCrashed)
	case f.closed.Load():
		return f.fs.failure(op, f.name, fs.ErrClosed)
	case position < 0:
		return f.fs.failure(op, f.name, fs.ErrInvalid)
	}
	run()
	return nil
}

func (f *file) ReadAt(p []byte, position int64) (n int, err error) {
	err = f.use("read", position, func() {
		f.node.mu.RLock()
		defer f.node.mu.RUnlock()
		n = f.node.content.readAt(p, position)
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, position int64) (n int, err error) {
	err = f.use("write", position, func() {
		n = f.fs.edit(f.node, edit{position: position, data: p})
	})
	if err == nil && n < len(p) {
		err = f.fs.failure("write", f.name, syscall.ENOSPC)
	}
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.use("truncate", size, func() { f.fs.edit(f.node, edit{position: size, truncate: true}) })
}

func (f *file) Size() (size int64, err error) {
	err = f.use("stat", 0, func() { size = f.node.size() })
	return size, err
}

func (f *file) Sync(t *sched.Task) error {
	var upTo int
	if err := f.use("sync", 0, func() { upTo = f.node.editCount() }); err != nil {
		return err
	}
	if f.fs.DuringSync != nil {
		f.fs.DuringSync(t)
	}
	// As with a real descriptor, a Close meanwhile does not disturb the sync.
	f.fs.mu.RLock()
	defer f.fs.mu.RUnlock()
	if f.fs.crashed {
		return f.fs.failure("sync", f.name, ErrCrashed)
	}
	f.node.syncEdits(upTo)
	return nil
}

func (f *file) Close() error {
	if f.closed.Swap(true) {
		return f.fs.failure("close", f.name, fs.ErrClosed)
	}
	f.fs.openFiles.Add(-1)
	f.fs.mu.RLock()
	defer f.fs.mu.RUnlock()
	if !f.fs.crashed { // a crash has let go of every handle
		f.fs.volume.hold(f.node, -1)
	}
	return nil
}

func (n *node) apply(e edit, remember bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.content.apply(e)
	if remember {
		n.unsynced = append(n.unsynced, edit{position: e.position, data: slices.Clone(e.data), truncate: e.truncate})
	}
}

func (n *node) editCount() int {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.syncedEdits + len(n.unsynced)
}

func (n *node) syncEdits(upTo int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	count := max(0, upTo-n.syncedEdits)
	for _, e := range n.unsynced[:count] {
		n.syncedContent.apply(e)
	}
	n.unsynced = slices.Delete(n.unsynced, 0, count)
	n.syncedEdits += count
}
