//go:build linux || darwin

package host

import (
	"cmp"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// SendFile makes the system call itself, because Go's own path uses the file's
// current position and many connections share one descriptor.
func (c conn) SendFile(t *sched.Task, source sys.File, position, length int64) error {
	if wrapped, ok := source.(interface{ Unwrap() sys.File }); ok {
		source = wrapped.Unwrap()
	}
	f, onDisk := source.(file)
	if !onDisk {
		return sys.CopyFile(t, c, source, position, length)
	}
	socket, err := c.tcp.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = withDescriptor(f.File, func(from int) error {
		return socket.Write(func(to uintptr) (done bool) {
			for length > 0 && sendErr == nil {
				at := position // only Linux advances it
				n, err := unix.Sendfile(int(to), from, &at, int(length))
				if n > 0 {
					position, length = position+int64(n), length-int64(n)
				}
				switch {
				case errors.Is(err, unix.EAGAIN):
					return false
				case errors.Is(err, unix.EINTR):
				case err != nil || n == 0:
					sendErr = &os.PathError{Op: "sendfile", Path: f.Name(), Err: cmp.Or(err, io.ErrUnexpectedEOF)}
				}
			}
			return true
		})
	})
	if errors.Is(sendErr, unix.EINVAL) || errors.Is(sendErr, errors.ErrUnsupported) {
		return sys.CopyFile(t, c, source, position, length) // some file systems cannot do it
	}
	return cmp.Or(err, sendErr)
}

func withDescriptor(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return cmp.Or(err, useErr)
}
