package journal

import (
	"errors"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// A sync that must also record a file's new size takes twice as long, so small frames
// are written over zeros that were laid ahead of them, or over a recycled file.
const maxPaddingBytes, smallFrameBytes = 256 << 10, 16 << 10

var zeros [maxPaddingBytes]byte

// files is the journal on disk. One task at a time uses it. No run appends to a file
// of an earlier one, so a torn tail never has to be cut.
type files struct {
	disk   sys.FS
	host   sched.Host
	trimAt int64

	mark
	oldest    int64 // the lowest number that may still be on the disk
	markFile  sys.File
	hasSpare  bool
	dirSynced bool
	// inventoried means that the inventory says that the journal has files.
	inventoried bool

	open     sys.File // the file numbered Last, or nil if the next frame begins a new one
	salt     uint64
	laidOver int64 // how much of it has ever been written
}

// current is the number of the file that the next frame goes to.
func (f *files) current() int64 {
	if f.open == nil {
		return f.Last + 1
	}
	return f.Last
}

func (f *files) currentBytes() int64 {
	if f.open == nil {
		return 0
	}
	return f.LastBytes
}

func (f *files) hasOlder() bool { return f.oldest < f.current() }
func (f *files) isDue() bool    { return f.currentBytes() >= f.trimAt }

func (f *files) roll() {
	if f.open != nil {
		_ = f.open.Close() // durability rests on Sync, which reports for itself
		f.open = nil
	}
}

func (f *files) close() {
	f.roll()
	if f.markFile != nil {
		_ = f.markFile.Close() // as in roll
		f.markFile = nil
	}
}

// write makes a frame durable. After an error it may be called again with the same one.
func (f *files) write(t *sched.Task, frame []byte) error {
	write := f.extend
	if f.open == nil {
		write = f.begin
	}
	if err := write(t, frame); err != nil {
		return err
	}
	_ = f.writeMark() // without it recovery is only less strict
	return nil
}

func (f *files) extend(t *sched.Task, frame []byte) error {
	sealFrame(frame, f.salt)
	if _, err := f.open.WriteAt(frame, f.LastBytes); err != nil {
		return err
	}
	end := f.LastBytes + int64(len(frame))
	if end > f.laidOver && len(frame) <= smallFrameBytes {
		padded, _ := f.open.WriteAt(zeros[:min(end, maxPaddingBytes)], end) // it is only for speed
		f.laidOver = end + int64(padded)
	}
	if err := f.open.Sync(t); err != nil {
		return err
	}
	f.LastBytes = end
	return nil
}

// begin writes the first frame of a file. Each attempt makes the name anew, as a
// second sync of a directory is no more to be trusted than that of a file.
func (f *files) begin(t *sched.Task, frame []byte) error {
	header := fileHeader{Number: f.Last + 1, Salt: f.host.Random(), PreviousBytes: f.LastBytes}
	file, err := f.create(filePath(header.Number))
	if err != nil {
		return err
	}
	sealFrame(frame, header.Salt)
	_, err = file.WriteAt(encodeFixed(header), 0)
	if err == nil {
		_, err = file.WriteAt(frame, fileHeaderBytes)
	}
	if err == nil {
		f.laidOver, err = file.Size()
	}
	if err == nil {
		err = file.Sync(t)
	}
	if err == nil {
		err = f.openMark()
	}
	if err == nil {
		err = f.disk.SyncDir(t, Dir)
	}
	if err == nil && !f.dirSynced {
		err = f.disk.SyncDir(t, ".")
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.open = file
	f.salt = header.Salt
	f.dirSynced = true
	f.Last, f.LastBytes = header.Number, int64(fileHeaderBytes+len(frame))
	f.noteInUse()
	return nil
}

// noteInUse must follow the sync of a file's name. If it fails, recovery is less strict until the next file.
func (f *files) noteInUse() {
	f.inventoried = f.inventoried || datadir.WriteInventory(f.disk, Dir, 1) == nil
}

func (f *files) create(name string) (sys.File, error) {
	if f.hasSpare && f.disk.Rename(sparePath, name) == nil {
		f.hasSpare = false
		return f.disk.Open(name)
	}
	if err := errors.Join(f.disk.MkdirAll(Dir), f.disk.RemoveAll(name)); err != nil {
		return nil, err
	}
	return f.disk.Create(name)
}

func (f *files) openMark() (err error) {
	if f.markFile == nil {
		f.markFile, err = sys.OpenOrCreate(f.disk, markPath)
	}
	return err
}

func (f *files) writeMark() error {
	err := f.openMark()
	if err == nil {
		_, err = f.markFile.WriteAt(encodeFixed(f.mark), 0)
	}
	return err
}

// removeBelow removes older files, oldest first, so that a crash leaves no gap among them.
func (f *files) removeBelow(t *sched.Task, number int64, recycle bool) error {
	if f.hasSpare && !recycle {
		if err := f.disk.RemoveAll(sparePath); err != nil {
			return err
		}
		f.hasSpare = false
	}
	if f.oldest >= number {
		return nil
	}
	f.First = number
	if err := f.writeMark(); err != nil {
		return err
	}
	if err := f.markFile.Sync(t); err != nil {
		return err
	}
	for ; f.oldest < number; f.oldest++ {
		if recycle && !f.hasSpare && f.disk.Rename(filePath(f.oldest), sparePath) == nil {
			f.hasSpare = true
		} else if err := f.disk.RemoveAll(filePath(f.oldest)); err != nil {
			return err
		}
		if err := f.disk.SyncDir(t, Dir); err != nil {
			return err
		}
	}
	if number > f.Last { // none is left, so nothing would be lost with the directory
		f.inventoried = false
		return f.disk.RemoveAll(datadir.InventoryFile(Dir))
	}
	return nil
}
