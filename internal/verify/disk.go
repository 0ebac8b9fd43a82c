package verify

import (
	"fmt"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/sys"
)

// maxStoredBytes is how much a run's broker may write to its disk, which is in memory.
const maxStoredBytes = 256 << 20

// meteredDisk counts the bytes that are written to it. It refuses none, so the broker stays well
// enough to be asked about the run. Once it is full, the application's requests are dropped instead.
type meteredDisk struct {
	sys.FS
	writtenBytes atomic.Int64
}

func (d *meteredDisk) full() bool { return d.writtenBytes.Load() > maxStoredBytes }

func (d *meteredDisk) Create(path string) (sys.File, error) { return d.meter(d.FS.Create(path)) }
func (d *meteredDisk) Open(path string) (sys.File, error)   { return d.meter(d.FS.Open(path)) }

func (d *meteredDisk) meter(file sys.File, err error) (sys.File, error) {
	if err != nil {
		return nil, err
	}
	return meteredFile{file, d}, nil
}

type meteredFile struct {
	sys.File
	disk *meteredDisk
}

func (f meteredFile) WriteAt(data []byte, position int64) (int, error) {
	f.disk.writtenBytes.Add(int64(len(data)))
	return f.File.WriteAt(data, position)
}

func tooMuchData() *halt {
	return &halt{TooMuchData, fmt.Sprintf("More than %d MiB were written to the broker, which keeps them in memory.", maxStoredBytes>>20)}
}
