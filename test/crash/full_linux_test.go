package crash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const diskSize = 8 << 20

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"always", "never"} {
		t.Run("fsync "+mode, func(t *testing.T) {
			t.Parallel()
			disk := newSmallDisk(t)
			dataDir := filepath.Join(disk.directory, "data")
			server := weirproc.Start(t, "--data-dir", dataDir, "--fsync", mode)
			l := startLoad(t, server.Addr())
			l.send(burst, 0)
			l.settle()

			makeRoom := disk.fill(server)
			l.send(burst, 0)
			awaitLogged(t, server, segments(t, dataDir, l.topic)[0], disk.cause.Error())
			stored := l.ReadAll(l.topic)
			if len(stored) < burst*partitionCount || len(stored) == 2*burst*partitionCount {
				t.Fatalf("the full disk serves %d records, want the first burst and not all of the second", len(stored))
			}

			makeRoom()
			l.expectComplete()
			l.survive(server.Restart)
			l.expectComplete()
		})
	}
}

// smallDisk is a tmpfs where the test may mount one. Elsewhere it is a plain
// directory, and a limit on the size of the broker's files stands in.
type smallDisk struct {
	t         *testing.T
	directory string
	cause     unix.Errno // what a write gets when it is full
}

func newSmallDisk(t *testing.T) *smallDisk {
	t.Helper()
	disk := &smallDisk{t: t, directory: t.TempDir(), cause: unix.ENOSPC}
	if err := unix.Mount("tmpfs", disk.directory, "tmpfs", 0, fmt.Sprint("size=", diskSize)); err != nil {
		t.Logf("limiting the file size, as a tmpfs cannot be mounted: %v", err)
		disk.cause = unix.EFBIG
		return disk
	}
	t.Cleanup(func() { fixture.Must(t, unix.Unmount(disk.directory, unix.MNT_DETACH)) })
	return disk
}

func (d *smallDisk) fill(server *weirproc.Server) (makeRoom func()) {
	d.t.Helper()
	if d.cause == unix.EFBIG {
		var before unix.Rlimit
		fixture.Must(d.t, unix.Prlimit(server.ProcessID(), unix.RLIMIT_FSIZE, nil, &before))
		limit := unix.Rlimit{Cur: uint64(len(valueAt(0, 0))) * burst * 3 / 2, Max: before.Max}
		fixture.Must(d.t, unix.Prlimit(server.ProcessID(), unix.RLIMIT_FSIZE, &limit, nil))
		return func() { fixture.Must(d.t, unix.Prlimit(server.ProcessID(), unix.RLIMIT_FSIZE, &before, nil)) }
	}
	ballast := filepath.Join(d.directory, "ballast")
	if err := os.WriteFile(ballast, make([]byte, diskSize), 0o600); !errors.Is(err, unix.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
	return func() { fixture.Must(d.t, os.Remove(ballast)) }
}
