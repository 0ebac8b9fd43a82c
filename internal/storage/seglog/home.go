package seglog

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/storage/datadir"
)

const (
	copyPrefix = "copy-"
	// completeFileName is the empty file by which an imported copy takes effect.
	completeFileName = "complete"
)

// home is a partition's directory. Its first log lies in it directly, and each that is
// imported in a numbered directory below, so no file is moved from under a reader.
type home struct {
	store    *Store
	dir      string
	logs     atomic.Int32 // the directory goes with the last
	lastCopy atomic.Int64
	onDamage atomic.Pointer[func()] // nil unless the log is replicated

	inventoryMu sched.Mutex
	inventoried int64 // the offset in its entry of the inventory
}

func newHome(store *Store, dir string) *home {
	h := &home{store: store, dir: dir}
	h.inventoryMu.Init(store.host, sched.RankLeaf)
	return h
}

func (h *home) dirOf(copyNumber int64) string {
	if copyNumber == 0 {
		return h.dir
	}
	return path.Join(h.dir, copyPrefix+strconv.FormatInt(copyNumber, 10))
}

func (h *home) copyNumber(entry sys.Entry) int64 {
	number, _ := strconv.ParseInt(strings.TrimPrefix(entry.Name, copyPrefix), 10, 64)
	if !entry.IsDir || number <= 0 || path.Base(h.dirOf(number)) != entry.Name {
		return 0
	}
	return number
}

// current finds the log that is in effect, lists its files, and reads its entry of the inventory. It changes nothing.
func (h *home) current() (copyNumber int64, files []sys.Entry, err error) {
	h.inventoried, err = datadir.ReadInventory(h.store.fs, h.dir)
	if err != nil {
		return 0, nil, err
	}
	files, err = h.store.fs.List(h.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	for _, entry := range files {
		number := h.copyNumber(entry)
		h.lastCopy.Store(max(h.lastCopy.Load(), number))
		if number <= copyNumber {
			continue
		}
		inner, err := h.store.fs.List(h.dirOf(number))
		if err != nil {
			return 0, nil, err
		}
		for _, file := range inner {
			if file.Name == completeFileName {
				copyNumber, files = number, inner
			}
		}
	}
	return copyNumber, files, nil
}

// keepOnly removes the logs that an import replaced, and the copies that one left unfinished.
func (h *home) keepOnly(t *sched.Task, copyNumber int64) error {
	if h.lastCopy.Load() == 0 {
		return nil
	}
	if err := h.store.fs.SyncDir(t, h.dirOf(copyNumber)); err != nil {
		return err
	}
	entries, err := h.store.fs.List(h.dir)
	if err != nil {
		return err
	}
	if copyNumber > 0 {
		h.removeLog(0)
	}
	for _, entry := range entries {
		if number := h.copyNumber(entry); number > 0 && number != copyNumber {
			h.removeLog(number)
		}
	}
	return h.store.fs.SyncDir(t, h.dir)
}

func (h *home) removeLog(copyNumber int64) {
	if copyNumber > 0 {
		h.store.remove(h.dirOf(copyNumber))
		return
	}
	entries, _ := h.store.fs.List(h.dir) // the next recovery removes what is left over
	for _, entry := range entries {
		if !entry.IsDir {
			h.store.remove(path.Join(h.dir, entry.Name))
		}
	}
}

// release is called when nothing uses a log any more.
func (h *home) release(copyNumber int64) {
	h.removeLog(copyNumber)
	if h.logs.Add(-1) == 0 {
		h.store.remove(datadir.InventoryFile(h.dir))
		h.store.remove(h.dir)
	}
}
