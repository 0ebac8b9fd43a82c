// Package checksum guards record batches and stored bytes with a CRC-32C, which is stored big-endian.
package checksum

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// Bytes is the size of a stored checksum.
const Bytes = 4

// ErrMismatch says that bytes are not those that were stored.
var ErrMismatch = errors.New("the checksum does not match")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Of returns the checksum of data.
func Of(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Append appends the checksum of data[from:] to data.
func Append(data []byte, from int) []byte {
	return binary.BigEndian.AppendUint32(data, Of(data[from:]))
}

// Verify checks the checksum at the end of data, and returns what comes before it.
func Verify(data []byte) ([]byte, error) {
	end := len(data) - Bytes
	if end < 0 || binary.BigEndian.Uint32(data[end:]) != Of(data[:end]) {
		return nil, ErrMismatch
	}
	return data[:end], nil
}
