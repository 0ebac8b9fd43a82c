package datadir

import (
	"errors"
	"path"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const scratchFile = "scratch" + sys.TempSuffix

// Guard is a data directory that copes with two faults which no single file can.
// It never trusts a bare second sync of a directory, and it lets a full disk take
// what is needed to free it (room.go).
type Guard struct {
	sys.FS
	// RoomNews is notified when IsFull is worth asking again.
	RoomNews sched.Signal

	hasReplicas    bool
	marginBytes    int64
	unseenBytes    atomic.Int64 // written since IsFull last looked
	hasMetFullDisk atomic.Bool  // since then

	mu         sched.Mutex // guards failedDirs
	failedDirs map[string]bool
}

// NewGuard wraps a disk. It touches no file.
func NewGuard(host sched.Host, disk sys.FS) *Guard {
	g := &Guard{FS: disk, failedDirs: map[string]bool{}}
	g.mu.Init(host, sched.RankLeaf)
	return g
}

// SyncDir changes a directory whose last sync failed, so that the kernel has to write it again.
func (g *Guard) SyncDir(t *sched.Task, dir string) error {
	g.mu.Lock()
	var err error
	if g.failedDirs[dir] {
		err = g.touch(dir)
		if err == nil {
			delete(g.failedDirs, dir)
		}
	}
	g.mu.Unlock()
	if err != nil {
		return err
	}
	err = g.FS.SyncDir(t, dir)
	if err != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.failedDirs[dir] = true
	}
	return err
}

func (g *Guard) touch(dir string) error {
	name := path.Join(dir, scratchFile)
	file, err := g.FS.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), g.RemoveAll(name))
}
