package sys

import (
	"errors"
	"runtime"
	"syscall"
)

// IsFull tells whether an error says that the disk, or the user's share of it, has no room.
func IsFull(err error) bool {
	const windowsDiskFull, windowsHandleDiskFull = syscall.Errno(112), syscall.Errno(39)
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsDiskFull) || errors.Is(err, windowsHandleDiskFull))
}

// Rewrite writes a run of a file's bytes over themselves. A kernel whose sync failed may
// go on serving pages that it will never write; this makes the next sync write them.
func Rewrite(file File, from, to int64) error {
	const chunkBytes = 1 << 20
	buffer := make([]byte, min(to-from, chunkBytes))
	for ; from < to; from += chunkBytes {
		chunk := buffer[:min(to-from, chunkBytes)]
		if n, err := file.ReadAt(chunk, from); n < len(chunk) {
			return err
		}
		if _, err := file.WriteAt(chunk, from); err != nil {
			return err
		}
	}
	return nil
}
