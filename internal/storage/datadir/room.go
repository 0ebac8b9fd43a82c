package datadir

import (
	"math/rand/v2"
	"path"
	"strings"

	"github.com/weirmq/weir/internal/base/sys"
)

// This file keeps a full disk from stopping what could free it.
//
// One node needs room only for the metadata's record of a deletion. A cluster also needs it for elections,
// and for the records that were under way, since a later entry commits only after them. So its nodes stop
// taking records while a margin is still free, and keep a larger reserve for when something else fills the disk.

const (
	// ReserveBytes is the room that one node sets aside.
	ReserveBytes = 1 << 20
	// A cluster's node sets aside more, and something for each partition's votes.
	clusterReserveBytes, reserveBytesPerPartition = 4 << 20, 1 << 10
	// reserveStepBytes is given up at a time, as other writers take whatever is left over.
	reserveStepBytes = 32 << 10

	maxMarginBytes = 256 << 20
	// The margin and a cluster's reserve are at most these fractions of a small disk.
	marginsPerDisk, reservesPerDisk = 8, 16
	// looksPerMargin is how often RoomNews comes while a margin's worth is written.
	looksPerMargin = 16
)

// GuardReplicas is for the directory of a cluster's node. It must come before any file is opened.
func (g *Guard) GuardReplicas() {
	total, _ := g.Space()
	g.hasReplicas = true
	g.marginBytes = MarginBytes(total)
}

// MarginBytes is how much of a disk of that size a cluster's node keeps free.
func MarginBytes(totalBytes int64) int64 { return min(totalBytes/marginsPerDisk, maxMarginBytes) }

// IsFull tells whether a cluster's node should stop taking records. It takes more room to end that than to begin it.
func (g *Guard) IsFull(wasFull bool) bool {
	g.unseenBytes.Store(0)
	margin := g.marginBytes
	if wasFull {
		margin += margin / 4
	}
	_, free := g.Space()
	return free < margin || g.hasMetFullDisk.Swap(false)
}

// IsExhausted tells whether a full disk is down to its last half of a reserve, which is for what can free it.
func (g *Guard) IsExhausted(partitions int) bool {
	_, spare := g.Space()
	if file, err := g.FS.Open(ReserveFile); err == nil {
		size, _ := file.Size() // one that cannot be read cannot be drawn on
		spare += size
		_ = file.Close() // it was only read
	}
	return spare < g.WantedReserveBytes(partitions)/2
}

// WantedReserveBytes is the size of the reserve when it is whole.
func (g *Guard) WantedReserveBytes(partitions int) int64 {
	if !g.hasReplicas {
		return ReserveBytes
	}
	total, _ := g.Space()
	return min(clusterReserveBytes+int64(partitions)*reserveBytesPerPartition, total/reservesPerDisk)
}

// Refill makes the reserve whole, as far as the disk has room to spare. A cluster's node needs less to spare, since nearly all
// its files may draw on the reserve. So the room that it frees on a full disk goes back there, and not to another program.
func (g *Guard) Refill(partitions int) error {
	wanted := g.WantedReserveBytes(partitions)
	total, free := g.Space()
	if total < 0 || !g.hasReplicas && free < 2*wanted {
		return nil
	}
	file, err := sys.OpenOrCreate(g.FS, ReserveFile)
	if err != nil {
		return err
	}
	defer file.Close()
	noise := rand.NewChaCha8([32]byte{}) // zeros would take no room on a disk that compresses
	for {
		size, err := file.Size() // a writer may have drawn on it meanwhile
		if _, free := g.Space(); err != nil || size >= wanted || free < 2*reserveStepBytes {
			return err
		}
		chunk := make([]byte, reserveStepBytes)
		_, _ = noise.Read(chunk) // it cannot fail
		if _, err := file.WriteAt(chunk, size); err != nil {
			return err
		}
	}
}

// mayDrawOnReserve is true of the metadata's segments on one node. In a cluster it is true of all
// but the audit's files and a compaction's, which has a generation in its name.
func (g *Guard) mayDrawOnReserve(name string) bool {
	top, _, isInDirectory := strings.Cut(name, "/")
	isCompacted := isInDirectory && strings.Count(path.Base(name), ".") > 1
	if g.hasReplicas {
		return g.marginBytes > 0 && top != Audit && top != History && !isCompacted
	}
	return top == Metadata && path.Ext(name) == ".log" && !isCompacted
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
	g.hasMetFullDisk.Store(true)
	g.RoomNews.Notify()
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

func (g *Guard) MkdirAll(name string) error {
	if !g.hasReplicas {
		return g.FS.MkdirAll(name)
	}
	return g.withRoom(func() error { return g.FS.MkdirAll(name) })
}

func (g *Guard) open(name string, open func(string) (sys.File, error)) (file sys.File, err error) {
	if !g.mayDrawOnReserve(name) {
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

// Unwrap lets a connection send from the file without a copy.
func (f privilegedFile) Unwrap() sys.File { return f.File }

func (f privilegedFile) WriteAt(p []byte, position int64) (n int, err error) {
	g := f.guard
	err = g.withRoom(func() error { n, err = f.File.WriteAt(p, position); return err })
	if g.unseenBytes.Add(int64(n)) > g.marginBytes/looksPerMargin {
		g.RoomNews.Notify()
	}
	return n, err
}
