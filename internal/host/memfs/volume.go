package memfs

import (
	"cmp"
	"sync"
)

const usualBlockBytes = 4096

// volume accounts for a disk's room, as a Unix file system does. A directory takes one block, and a
// file as many as its size needs. A removed file keeps them until its last handle is closed.
//
// Its lock is taken after the disk's, and before a node's.
type volume struct {
	mu sync.Mutex
	// totalBytes is 0 for a disk without a limit.
	totalBytes int64
	// blockBytes is the unit in which files and directories take room. 0 means the usual.
	blockBytes int64
	// ownBytes is the room that the nodes with a holder take, and foreignBytes what other programs have.
	ownBytes, foreignBytes int64
}

// SetCapacity gives the disk a size, or with 0 none. A write past it stores what fits, and fails with ENOSPC.
// f must be crashable.
func (f *FS) SetCapacity(totalBytes int64) {
	if !f.crashable {
		panic("memfs: SetCapacity needs a file system from NewCrashable")
	}
	f.volume.mu.Lock()
	defer f.volume.mu.Unlock()
	f.volume.totalBytes = totalBytes
}

// SetBlockSize changes the unit in which room is taken. With 1, no file can grow at all on a full disk.
// No file may be open.
func (f *FS) SetBlockSize(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.volume.mu.Lock()
	f.volume.blockBytes = bytes
	f.volume.mu.Unlock()
	f.volume.recount(f.root)
}

// Fill has another program take the disk's free room, but for leaveBytes, until release is called, once.
// Room that is freed meanwhile stays free. The disk must have a capacity.
func (f *FS) Fill(leaveBytes int64) (release func()) {
	v := &f.volume
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.totalBytes == 0 {
		panic("memfs: Fill needs a capacity")
	}
	taken := max(v.free()-leaveBytes, 0)
	v.foreignBytes += taken
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.foreignBytes -= taken
	}
}

func (f *FS) Space() (totalBytes, freeBytes int64) {
	f.volume.mu.Lock()
	defer f.volume.mu.Unlock()
	if f.volume.totalBytes == 0 {
		return -1, -1
	}
	return f.volume.totalBytes, f.volume.free()
}

func (v *volume) block() int64 { return cmp.Or(v.blockBytes, usualBlockBytes) }

// free is in whole blocks.
func (v *volume) free() int64 {
	return max(v.totalBytes-v.ownBytes-v.foreignBytes, 0) / v.block() * v.block()
}

func (v *volume) hasRoomForDirectory() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.totalBytes == 0 || v.free() > 0
}

// room is what a node takes of the volume.
func (v *volume) room(n *node) int64 {
	switch {
	case n.holders == 0:
		return 0
	case n.isDir():
		return v.block()
	}
	return (n.size() + v.block() - 1) / v.block() * v.block()
}

// hold counts a name or a handle that a node gains or loses.
func (v *volume) hold(n *node, change int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.room(n)
	n.holders += change
	v.ownBytes += v.room(n) - before
}

// recount starts afresh from the names, at a time when there are no handles.
func (v *volume) recount(root *node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ownBytes = 0
	v.countEntries(root)
}

func (v *volume) countEntries(dir *node) {
	for _, n := range dir.entries { // unordered: it adds them up
		n.holders = 1
		v.ownBytes += v.room(n)
		v.countEntries(n)
	}
}

// edit changes a file, and returns how many bytes of a write there was room for.
func (d *disk) edit(n *node, e edit) (written int) {
	if !d.crashable { // it can have no capacity, so writes to different files need share no lock
		n.apply(e, false)
		return len(e.data)
	}
	v := &d.volume
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.room(n)
	if fitting := before + v.free() - e.position; v.totalBytes > 0 && fitting < int64(len(e.data)) {
		e.data = e.data[:max(fitting, 0)]
	}
	n.apply(e, true)
	v.ownBytes += v.room(n) - before
	return len(e.data)
}
