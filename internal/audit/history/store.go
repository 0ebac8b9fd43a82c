package history

import (
	"errors"
	"fmt"
	iofs "io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// Segment is one numbered part of a store.
type Segment struct{ Number, Bytes int64 }

// Store keeps segments of bytes. Read may be called at any time, and the rest by one task at a time.
type Store interface {
	// List returns the segments by rising number.
	List() ([]Segment, error)
	// Read returns all of a segment. Its error wraps fs.ErrNotExist for one that was removed.
	Read(number int64) ([]byte, error)
	// Write makes data all that follows position in a segment, which it creates if need be.
	Write(number, position int64, data []byte) error
	// Sync makes a segment survive a power cut.
	Sync(t *sched.Task, number int64) error
	Remove(number int64) error
}

const fileSuffix = ".history"

// Directory is a Store with a file for each segment. It is made at the first write.
type Directory struct {
	Disk sys.FS
	Path string
}

func (d Directory) file(number int64) string {
	return path.Join(d.Path, fmt.Sprintf("%020d%s", number, fileSuffix))
}

// List passes over files that are not segments.
func (d Directory) List() ([]Segment, error) {
	entries, err := d.Disk.List(d.Path)
	if errors.Is(err, iofs.ErrNotExist) {
		return nil, nil
	}
	var segments []Segment
	for _, entry := range entries {
		number, parseErr := strconv.ParseInt(strings.TrimSuffix(entry.Name, fileSuffix), 10, 64)
		if parseErr == nil && !entry.IsDir && entry.Name == path.Base(d.file(number)) {
			segments = append(segments, Segment{Number: number, Bytes: entry.Size})
		}
	}
	return segments, err
}

// Read implements Store.
func (d Directory) Read(number int64) ([]byte, error) { return sys.ReadFile(d.Disk, d.file(number)) }

// Write implements Store.
func (d Directory) Write(number, position int64, data []byte) error {
	if position == 0 {
		if err := d.Disk.MkdirAll(d.Path); err != nil {
			return err
		}
	}
	file, err := sys.OpenOrCreate(d.Disk, d.file(number))
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err == nil && size > position {
		err = file.Truncate(position)
	}
	if err == nil {
		_, err = file.WriteAt(data, position)
	}
	return errors.Join(err, file.Close())
}

// Sync implements Store.
func (d Directory) Sync(t *sched.Task, number int64) error {
	file, err := d.Disk.Open(d.file(number))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(t), file.Close(), sys.SyncDirs(t, d.Disk, d.Path))
}

// Remove implements Store.
func (d Directory) Remove(number int64) error { return d.Disk.RemoveAll(d.file(number)) }
