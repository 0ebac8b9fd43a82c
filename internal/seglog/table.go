package seglog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

const (
	checksumBytes = 4
	// tableFlushBytes is how many bytes of rows wait in memory for one write.
	tableFlushBytes = 4096
)

var (
	castagnoli     = crc32.MakeTable(crc32.Castagnoli)
	errBadChecksum = errors.New("the checksum does not match")
)

func seal(data []byte, from int) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data[from:], castagnoli))
}

func unseal(sealed []byte) ([]byte, error) {
	body := len(sealed) - checksumBytes
	if body < 0 || binary.BigEndian.Uint32(sealed[body:]) != crc32.Checksum(sealed[:body], castagnoli) {
		return nil, errBadChecksum
	}
	return sealed[:body], nil
}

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

func (tb *table) rowBytes() int64 { return int64(tb.columns*8 + checksumBytes) }
func (tb *table) rows() int64     { return tb.stored + int64(len(tb.pending))/tb.rowBytes() }

func (tb *table) add(r row) {
	from := len(tb.pending)
	for _, value := range r[:tb.columns] {
		tb.pending = binary.BigEndian.AppendUint64(tb.pending, uint64(value))
	}
	tb.pending = seal(tb.pending, from)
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

func (tb *table) row(i int64) (row, error) {
	size := tb.rowBytes()
	if i >= tb.stored {
		return decodeRow(tb.pending[(i-tb.stored)*size:][:size])
	}
	sealed := make([]byte, size)
	if err := tb.file.readAt(sealed, i*size); err != nil {
		return row{}, err
	}
	r, err := decodeRow(sealed)
	if err != nil {
		err = &DamageError{File: tb.file.name(), Position: i * size, Cause: err, Derived: true}
	}
	return r, err
}

func decodeRow(sealed []byte) (row, error) {
	var r row
	body, err := unseal(sealed)
	for i := range len(body) / 8 {
		r[i] = int64(binary.BigEndian.Uint64(body[i*8:]))
	}
	return r, err
}

// search returns how many leading rows satisfy before, and the last of them. A row
// that cannot be read counts as not before, and its error comes with the result.
func (tb *table) search(before func(row) bool) (count int64, last row, err error) {
	for high := tb.rows(); count < high; {
		middle := count + (high-count)/2
		r, rowErr := tb.row(middle)
		if rowErr == nil && before(r) {
			count, last = middle+1, r
			continue
		}
		if high = middle; rowErr != nil {
			err = rowErr
		}
	}
	return count, last, err
}
