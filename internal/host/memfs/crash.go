package memfs

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
)

// sectorBytes is the unit in which a disk keeps or loses a write.
const sectorBytes = 512

// place is a name in a directory. The zero value is nowhere.
type place struct {
	dir  *node
	name string
}

// nameChange is a creation, a rename or a removal. It is kept or lost whole.
type nameChange struct {
	node     *node
	from, to place
	serial   int
}

func (d *disk) move(n *node, from, to place) {
	if to.dir != nil {
		d.volume.hold(n, 1)
		if replaced := to.dir.entries[to.name]; replaced != nil && replaced != n {
			d.volume.hold(replaced, -1)
		}
	}
	if from.dir != nil {
		d.volume.hold(n, -1)
		delete(from.dir.entries, from.name)
		from.dir.takenForSyncedBy = nil
	}
	if to.dir != nil {
		to.dir.entries[to.name], to.dir.takenForSyncedBy = n, nil
	}
	if d.crashable {
		d.nameChanges++
		d.unsynced = append(d.unsynced, nameChange{node: n, from: from, to: to, serial: d.nameChanges})
	}
}

// persist moves the node from wherever the disk has it, which is not c.from if
// an earlier change was lost.
func (c nameChange) persist() {
	if at := c.node.syncedAt; at.dir != nil && at.dir.syncedEntries[at.name] == c.node {
		delete(at.dir.syncedEntries, at.name)
	}
	c.node.syncedAt = c.to
	if c.to.dir != nil {
		c.to.dir.syncedEntries[c.to.name] = c.node
	}
}

func (f *FS) SyncDir(t *sched.Task, name string) error {
	var dir *node
	var upTo int
	if err := f.inspect("sync", name, func(n *node) error { dir, upTo = n, f.nameChanges; return nil }); err != nil {
		return err
	}
	if f.DuringSync != nil {
		f.DuringSync(t)
	}
	return f.change("sync", name, func() error {
		if dir.takenForSyncedBy != f {
			f.syncNames(dir, upTo)
		}
		return nil
	})
}

// syncNames persists the changes in dir. A rename between two directories brings
// the other's earlier changes with it, so that none can land after its successor.
func (d *disk) syncNames(dir *node, upTo int) {
	dirs := map[*node]bool{dir: true}
	due := map[int]bool{}
	for _, c := range slices.Backward(d.unsynced) {
		if c.serial <= upTo && (dirs[c.from.dir] || dirs[c.to.dir]) {
			due[c.serial] = true
			if c.from.dir != nil && c.to.dir != nil {
				dirs[c.from.dir], dirs[c.to.dir] = true, true
			}
		}
	}
	d.unsynced = slices.DeleteFunc(d.unsynced, func(c nameChange) bool {
		if due[c.serial] {
			c.persist()
		}
		return due[c.serial]
	})
}

// Kill ends the process that uses f, and returns the next one's view. Nothing is
// lost, and what was not synced still is not.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.succeed()
}

// PowerLoss is Kill, after which only a part of what was not synced remains. The
// seed picks the part; seed 0 keeps none of it. f must be crashable.
func (f *FS) PowerLoss(seed uint64) *FS {
	if !f.crashable {
		panic("memfs: PowerLoss needs a file system from NewCrashable")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	draw := lottery{random: rand.New(rand.NewPCG(seed, 0)), loseAll: seed == 0}
	keep := draw.survivors(len(f.unsynced))
	for i, c := range f.unsynced {
		if keep(i) {
			c.persist()
		}
	}
	f.unsynced = nil
	f.root.revert(draw)
	return f.succeed()
}

func (f *FS) succeed() *FS {
	f.crashed = true
	f.volume.recount(f.root)
	return &FS{disk: f.disk, DuringSync: f.DuringSync}
}

// revert makes the tree what the disk holds.
func (n *node) revert(draw lottery) {
	if n.isDir() {
		n.entries = maps.Clone(n.syncedEntries)
		for _, name := range n.names() {
			n.entries[name].revert(draw)
		}
		return
	}
	if len(n.unsynced) == 0 && !n.diverged {
		return
	}
	pieces := sectors(n.unsynced)
	keep := draw.survivors(len(pieces))
	sizeFirst := !draw.loseAll && draw.random.IntN(3) == 0 // the length reached the disk before the data
	for i, piece := range pieces {
		if keep(i) {
			n.syncedContent.apply(piece)
		} else if sizeFirst && !piece.truncate {
			n.syncedContent.size = max(n.syncedContent.size, piece.position+int64(len(piece.data)))
		}
	}
	n.content = n.syncedContent.clone()
	n.unsynced = nil
	n.diverged = false
}

// sectors cuts writes at the edges of sectors.
func sectors(edits []edit) []edit {
	var pieces []edit
	for _, e := range edits {
		if e.truncate {
			pieces = append(pieces, e)
		}
		for len(e.data) > 0 {
			length := min(len(e.data), sectorBytes-int(e.position%sectorBytes))
			pieces = append(pieces, edit{position: e.position, data: e.data[:length]})
			e.position, e.data = e.position+int64(length), e.data[length:]
		}
	}
	return pieces
}

type lottery struct {
	random  *rand.Rand
	loseAll bool
}

// survivors picks which of count changes reached the disk. Independent draws alone
// would hardly ever give the likeliest cases: none, all, a prefix, all but one.
func (l lottery) survivors(count int) (keep func(i int) bool) {
	if l.loseAll || count == 0 {
		return func(int) bool { return false }
	}
	pivot := l.random.IntN(count)
	switch l.random.IntN(5) {
	case 0:
		return func(int) bool { return false }
	case 1:
		return func(int) bool { return true }
	case 2:
		return func(i int) bool { return i <= pivot }
	case 3:
		return func(i int) bool { return i != pivot }
	default:
		return func(int) bool { return l.random.IntN(2) == 0 }
	}
}
