package host

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncData leaves out the modification time, which can save a journal commit.
func syncData(f *os.File) error {
	return withDescriptor(f, func(fd int) error {
		for {
			err := unix.Fdatasync(fd)
			if err == nil {
				return nil
			} else if !errors.Is(err, unix.EINTR) {
				return &os.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
			}
		}
	})
}
