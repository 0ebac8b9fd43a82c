package datadir

import (
	"errors"
	"math/rand/v2"
	"path"
	"strings"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	// ReserveBytes is the room set aside for metadata, so that a topic can be deleted from a full disk.
	ReserveBytes = 1 << 20
	// reserveStepBytes is given up at a time, as other writers take whatever is left over.
	reserveStepBytes = 32 << 10

	scratchFile = "scratch" + sys.TempSuffix
)

// Guard is a data directory that copes with two faults which no single file can.
// It never trusts a bare second sync of a directory, and it lets metadata be written
// to a full disk.
type Guard struct {
	sys.FS
	mu         sched.Mutex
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

// Refill makes the reserve whole, if the disk has a size and room to spare.
func (g *Guard) Refill() error {
	if _, free := g.Space(); free < 2*ReserveBytes {
		return nil
	}
	file, err := sys.OpenOrCreate(g.FS, ReserveFile)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	noise := rand.NewChaCha8([32]byte{}) // zeros would take no room on a disk that compresses
	for chunk := make([]byte, reserveStepBytes); err == nil && size < ReserveBytes; size += reserveStepBytes {
		_, _ = noise.Read(chunk) // it cannot fail
		_, err = file.WriteAt(chunk, size)
	}
	return err
}

// withRoom repeats an operation that finds the disk full, for as long as the reserve lasts.
func (g *Guard) withRoom(operation func() error) error {
	err := operation()
	for sys.IsFull(err) && g.drawOnReserve() {
		err = operation()
	}
	return err
}

func (g *Guard) drawOnReserve() bool {
	file, err := g.FS.Open(ReserveFile)
	if err != nil {
		return false
	}
	defer file.Close()
	size, err := file.Size()
	return err == nil && size > 0 && file.Truncate(max(size-reserveStepBytes, 0)) == nil
}

func (g *Guard) Create(name string) (sys.File, error) { return g.open(name, g.FS.Create) }
func (g *Guard) Open(name string) (sys.File, error)   { return g.open(name, g.FS.Open) }

// open lets only the metadata's records draw on the reserve, and not its checkpoints or compactions.
func (g *Guard) open(name string, open func(string) (sys.File, error)) (file sys.File, err error) {
	if !strings.HasPrefix(name, Metadata+"/") || path.Ext(name) != ".log" || strings.Count(name, ".") > 1 {
		return open(name)
	}
	if err := g.withRoom(func() error { file, err = open(name); return err }); err != nil {
		return nil, err
	}
	return privilegedFile{file, g}, nil
}

type privilegedFile struct {
	sys.File
	guard *Guard
}

func (f privilegedFile) WriteAt(p []byte, position int64) (n int, err error) {
	err = f.guard.withRoom(func() error { n, err = f.File.WriteAt(p, position); return err })
	return n, err
}
