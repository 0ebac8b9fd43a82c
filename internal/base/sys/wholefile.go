package sys

import (
	"errors"
	"io"
	iofs "io/fs"
	"path"

	"github.com/weirmq/weir/internal/base/sched"
)

// TempSuffix marks a file that ReplaceFile had not finished with.
const TempSuffix = ".tmp"

// ReadFile returns a whole file.
func ReadFile(fs FS, name string) ([]byte, error) {
	file, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// OpenOrCreate opens a file, and makes it if there is none.
func OpenOrCreate(fs FS, name string) (File, error) {
	file, err := fs.Open(name)
	if errors.Is(err, iofs.ErrNotExist) {
		return fs.Create(name)
	}
	return file, err
}

// ReplaceFile makes data the durable content of a file. After a crash the file
// is whole, with the old content or the new.
func ReplaceFile(t *sched.Task, fs FS, name string, data []byte) error {
	temp := name + TempSuffix
	file, err := fs.Create(temp)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err == nil {
		err = file.Sync(t)
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, fs.RemoveAll(temp))
	}
	if err := fs.Rename(temp, name); err != nil {
		return err
	}
	return fs.SyncDir(t, path.Dir(name))
}

// SyncDirs makes durable the names in a directory and in each above it.
func SyncDirs(t *sched.Task, fs FS, dir string) error {
	for ; ; dir = path.Dir(dir) {
		if err := fs.SyncDir(t, dir); err != nil || dir == "." {
			return err
		}
	}
}

// MoveAside durably renames a file or a tree, and makes the directory that it goes to.
func MoveAside(t *sched.Task, fs FS, oldPath, newPath string) error {
	if err := errors.Join(fs.MkdirAll(path.Dir(newPath)), SyncDirs(t, fs, path.Dir(newPath))); err != nil {
		return err
	}
	if err := fs.Rename(oldPath, newPath); err != nil {
		return err
	}
	return errors.Join(fs.SyncDir(t, path.Dir(newPath)), fs.SyncDir(t, path.Dir(oldPath)))
}
