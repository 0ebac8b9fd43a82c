package seglog

import (
	"encoding/binary"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/checksum"
)

const (
	// tableFlushBytes is how many bytes of rows wait in memory for one write.
	tableFlushBytes = 4096
	// windowRows are read at once. At the default interval they span more than a consumer's fetch of 1 MiB.
	windowRows = 288
)

// row is one entry of a table; the table says how many columns it uses.
type row [4]int64

// table is an append-only file of checksummed rows of integers. It is searched on
// disk, so memory does not grow with it. A copy of the struct is a snapshot that
// may be read without a lock.
type table struct {
	file    *handle
	columns int
	stored  int64  // rows in the file
	synced  int64  // of those
	pending []byte // rows that follow them
	frozen  bool   // while the file is being synced, rows stay pending
}

func (tb *table) rowBytes() int64 { return int64(tb.columns*8 + checksum.Bytes) }
func (tb *table) rows() int64     { return tb.stored + int64(len(tb.pending))/tb.rowBytes() }

func (tb *table) storedBytes() int64 { return tb.stored * tb.rowBytes() }

func (tb *table) appendRow(sealed []byte, r row) []byte {
	from := len(sealed)
	for _, value := range r[:tb.columns] {
		sealed = binary.BigEndian.AppendUint64(sealed, uint64(value))
	}
	return checksum.Append(sealed, from)
}

func (tb *table) add(r row) {
	tb.pending = tb.appendRow(tb.pending, r)
	if len(tb.pending) >= tableFlushBytes && !tb.frozen {
		_ = tb.flush() // the rows stay pending, and the next checkpoint reports the error
	}
}

func (tb *table) flush() error {
	if len(tb.pending) == 0 {
		return nil
	}
	if err := tb.file.writeAt(tb.pending, tb.stored*tb.rowBytes()); err != nil {
		return err
	}
	tb.stored, tb.pending = tb.rows(), nil
	return nil
}

// window is a run of stored rows in memory. The zero value holds none.
type window struct {
	first  int64
	sealed []byte
}

// load leaves the window empty if the rows cannot be read, and a read of the one at fault then says why.
func (tb *table) load(buffer []byte, first int64) window {
	sealed := buffer[:max(min(windowRows, tb.stored-first), 0)*tb.rowBytes()]
	if len(sealed) == 0 || tb.file.readAt(sealed, first*tb.rowBytes()) != nil {
		return window{}
	}
	return window{first, sealed}
}

func (tb *table) row(i int64) (row, error) { return tb.rowThrough(window{}, i) }

func (tb *table) rowThrough(w window, i int64) (row, error) {
	size := tb.rowBytes()
	var sealed []byte
	switch at := (i - w.first) * size; {
	case i >= tb.stored:
		return decodeRow(tb.pending[(i-tb.stored)*size:][:size])
	case at >= 0 && at < int64(len(w.sealed)):
		sealed = w.sealed[at:][:size]
	default:
		sealed = make([]byte, size)
		if err := tb.file.readAt(sealed, i*size); err != nil {
			return row{}, err
		}
	}
	r, err := decodeRow(sealed)
	if err != nil {
		err = tb.file.damage(i*size, err, true)
	}
	return r, err
}

// firstBadRow verifies the stored rows from one on. The error is nil if all are sound.
func (tb *table) firstBadRow(from int64) (int64, error) {
	buffer := bufpool.Get(int(windowRows * tb.rowBytes()))
	defer buffer.Release()
	var w window
	for i := from; i < tb.stored; i++ {
		if (i-from)%windowRows == 0 {
			w = tb.load(buffer.Bytes, i)
		}
		if _, err := tb.rowThrough(w, i); err != nil {
			return i, err
		}
	}
	return tb.stored, nil
}

func decodeRow(sealed []byte) (row, error) {
	var r row
	body, err := checksum.Verify(sealed)
	for i := range len(body) / 8 {
		r[i] = int64(binary.BigEndian.Uint64(body[i*8:]))
	}
	return r, err
}

// search returns how many leading rows satisfy before, and the last of them. A row
// that cannot be read counts as not before, and its error comes with the result.
// It looks first just past where the last search ended, so a reader that goes on costs one read.
func (tb *table) search(before func(row) bool) (count int64, last row, err error) {
	high := tb.rows()
	if high == 0 {
		return 0, last, nil
	}
	buffer := bufpool.Get(int(windowRows * tb.rowBytes()))
	defer buffer.Release()
	near := max(tb.file.searched.Load()-1, 0)
	w := tb.load(buffer.Bytes, near)
	narrow := func(i int64) error {
		r, err := tb.rowThrough(w, i)
		if err == nil && before(r) {
			count, last = i+1, r
		} else if err == nil {
			high = i
		}
		return err
	}
	for _, guess := range [...]int64{near, near + windowRows - 1} {
		if count <= guess && guess < high {
			_ = narrow(guess) // the search may not need that row
		}
	}
	for loaded := count >= near && high <= near+windowRows; count < high; {
		if !loaded && high-count <= windowRows {
			w, loaded = tb.load(buffer.Bytes, count), true
		}
		middle := count + (high-count)/2
		if rowErr := narrow(middle); rowErr != nil {
			high, err = middle, rowErr
		}
	}
	tb.file.searched.Store(count)
	return count, last, err
}
