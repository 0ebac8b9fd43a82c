package journal

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/base/sys"
)

// Damage is a run of bad bytes in a journal file. Whose records lay there cannot be told.
type Damage struct {
	Path            string
	Position, Bytes int64
	Cause           string
}

// Examine reads a journal that is not open, and changes nothing. It visits every sound
// record, past damage too. The visitor may keep the payload.
func Examine(disk sys.FS, visit func(key Key, payload []byte)) (damages []Damage, err error) {
	s, err := takeSurvey(disk)
	if err != nil {
		return nil, err
	}
	if s.vanished {
		return []Damage{{Path: Dir, Cause: errVanished.Error()}}, nil
	}
	visitFrame := func(_ int64, frame []byte) error {
		return eachRecord(frame, func(key Key, _ int, payload []byte) { visit(key, payload) })
	}
	for _, f := range s.needed {
		for position, more := int64(fileHeaderBytes), true; more; {
			position, err = s.scan(f, position, visitFrame)
			damage, isDamage := errors.AsType[*DamageError](err)
			if !isDamage && err != nil {
				return nil, err
			} else if !isDamage {
				break
			}
			var next int64
			next, more, err = s.nextFrame(&f, position)
			if err != nil {
				return nil, err
			}
			damages = append(damages, Damage{filePath(f.Number), position, max(next-position, 0), damage.Cause.Error()})
			position = next
		}
	}
	return damages, nil
}

// nextFrame finds where a frame next begins after bad bytes, by the file's salt, or else where those end.
func (s *survey) nextFrame(f *storedFile, bad int64) (position int64, found bool, err error) {
	if f.size <= bad {
		return f.size, false, nil
	}
	rest := make([]byte, f.size-bad)
	if err := readAt(s.disk, f.Number, rest, bad); err != nil {
		return 0, false, err
	}
	if f.fault != nil { // the first frame repeats the salt of a damaged header
		if len(rest) < fileHeaderBytes+frameHeaderBytes {
			return f.size, false, nil
		}
		f.Salt, _ = parseFrameHeader(rest[fileHeaderBytes:])
		f.fault = nil
		return fileHeaderBytes, true, nil
	}
	const skipped = checksum.Bytes + 1
	at := bytes.Index(rest[min(skipped, len(rest)):], binary.BigEndian.AppendUint64(nil, f.Salt))
	if at < 0 {
		return min(f.size, f.syncedBytes), false, nil
	}
	return bad + 1 + int64(at), true, nil
}
