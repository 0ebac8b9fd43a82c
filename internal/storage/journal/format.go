package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/base/checksum"
)

// Dir is the journal's place in a data directory.
const Dir = "journal"

const (
	fileSuffix = ".journal"
	markPath   = Dir + "/synced"
	sparePath  = Dir + "/spare"

	fileHeaderBytes   = 3*8 + checksum.Bytes
	frameHeaderBytes  = checksum.Bytes + 8 + 4
	recordHeaderBytes = 1 + 16 + 4 + 4
)

func filePath(number int64) string { return fmt.Sprintf("%s/%020d%s", Dir, number, fileSuffix) }

func parseFileName(name string) (number int64, ok bool) {
	number, _ = strconv.ParseInt(strings.TrimSuffix(name, fileSuffix), 10, 64)
	return number, number > 0 && path.Base(filePath(number)) == name
}

// fileHeader begins each file.
type fileHeader struct {
	Number int64
	// Salt is drawn for each use of a file and repeated in its frames, so that nothing
	// left from an earlier use, not even a client's bytes, can pass for a frame.
	Salt uint64
	// PreviousBytes is the length of the file before, all of which was synced first.
	PreviousBytes int64
}

// mark says which files are needed and how far they had been synced. It is written after
// each sync, but synced itself only before files are removed, so it can only err on the low side.
type mark struct {
	First, Last int64
	LastBytes   int64
}

// encodeFixed encodes a header or a mark, followed by its checksum.
func encodeFixed[T fileHeader | mark](value T) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // fixed-size values cannot fail
	return checksum.Append(data, 0)
}

func decodeFixed[T fileHeader | mark](data []byte) (value T, err error) {
	body, err := checksum.Verify(data)
	if err != nil || len(body) != binary.Size(value) {
		return value, checksum.ErrMismatch
	}
	_, err = binary.Decode(body, binary.BigEndian, &value)
	return value, err
}

// sealFrame fills in the header of a frame: the records of one sync.
func sealFrame(frame []byte, salt uint64) {
	binary.BigEndian.PutUint64(frame[checksum.Bytes:], salt)
	binary.BigEndian.PutUint32(frame[checksum.Bytes+8:], uint32(len(frame)-frameHeaderBytes))
	binary.BigEndian.PutUint32(frame, checksum.Of(frame[checksum.Bytes:]))
}

func parseFrameHeader(header []byte) (salt uint64, frameBytes int64) {
	return binary.BigEndian.Uint64(header[checksum.Bytes:]), frameHeaderBytes + int64(binary.BigEndian.Uint32(header[checksum.Bytes+8:]))
}

func isSound(frame []byte) bool {
	return binary.BigEndian.Uint32(frame) == checksum.Of(frame[checksum.Bytes:])
}

func appendRecord(dst []byte, key Key, size int, parts [][]byte) []byte {
	dst = append(append(dst, key.Kind), key.Topic[:]...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(key.Index))
	dst = binary.BigEndian.AppendUint32(dst, uint32(size))
	for _, part := range parts {
		dst = append(dst, part...)
	}
	return dst
}

// eachRecord visits a sound frame's records, each with the place of its payload in the frame.
func eachRecord(frame []byte, visit func(key Key, at int, payload []byte)) error {
	for at := frameHeaderBytes; at < len(frame); {
		header := frame[at:]
		if len(header) < recordHeaderBytes || int64(binary.BigEndian.Uint32(header[21:])) > int64(len(header)-recordHeaderBytes) {
			return errors.New("a record reaches past the end of its frame")
		}
		key := Key{Kind: header[0], Topic: [16]byte(header[1:]), Index: int32(binary.BigEndian.Uint32(header[17:]))}
		start := at + recordHeaderBytes
		at = start + int(binary.BigEndian.Uint32(header[21:]))
		visit(key, start, frame[start:at:at])
	}
	return nil
}
