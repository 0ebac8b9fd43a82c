package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// Dir is a sys.FS on the directory of that name.
type Dir string

const (
	fileMode = 0o640
	dirMode  = 0o750
)

func (d Dir) Display(path string) string { return filepath.Join(string(d), filepath.FromSlash(path)) }

func (d Dir) Create(path string) (sys.File, error) { return d.open(path, os.O_CREATE|os.O_TRUNC) }
func (d Dir) Open(path string) (sys.File, error)   { return d.open(path, 0) }
func (d Dir) RemoveAll(path string) error          { return os.RemoveAll(d.Display(path)) }
func (d Dir) MkdirAll(path string) error           { return os.MkdirAll(d.Display(path), dirMode) }

func (d Dir) Rename(oldPath, newPath string) error {
	return os.Rename(d.Display(oldPath), d.Display(newPath))
}

func (d Dir) open(path string, flags int) (sys.File, error) {
	f, err := os.OpenFile(d.Display(path), os.O_RDWR|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

func (d Dir) List(path string) ([]sys.Entry, error) {
	found, err := os.ReadDir(d.Display(path))
	if err != nil {
		return nil, err
	}
	entries := make([]sys.Entry, 0, len(found))
	for _, entry := range found {
		// Stat follows links, so a partition can be moved to another disk.
		info, err := os.Stat(filepath.Join(d.Display(path), entry.Name()))
		if errors.Is(err, fs.ErrNotExist) && entry.Type()&fs.ModeSymlink == 0 {
			continue
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, sys.Entry{Name: entry.Name(), IsDir: info.IsDir(), Size: info.Size()})
	}
	return entries, nil
}

func (d Dir) SyncDir(_ *sched.Task, path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot flush a directory, and NTFS journals names itself
	}
	dir, err := os.Open(d.Display(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

type file struct{ *os.File }

func (f file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f file) Sync(*sched.Task) error {
	defer countSync(time.Now())
	return syncData(f.File)
}
