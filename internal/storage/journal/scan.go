package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// DamageError reports that a part of the journal that had been synced is not what was written.
type DamageError struct {
	File     string
	Position int64
	Cause    error
	remedy   string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %v; %s", e.File, e.Position, e.Cause, e.remedy)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// survey is what the directory and the files' headers say.
type survey struct {
	disk     sys.FS
	mark     mark // zero if a crash has torn it
	oldest   int64
	hasSpare bool
	// vanished means that it has no file, and should have.
	vanished bool
	needed   []storedFile // ascending, with no number left out
}

type storedFile struct {
	fileHeader
	size int64
	// Bad bytes below syncedBytes are damage. Those from there on are a torn tail.
	syncedBytes int64
	// fault is why the file has no header.
	fault error
}

func takeSurvey(disk sys.FS) (*survey, error) {
	entries, err := disk.List(Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &survey{disk: disk}
	if sealed, err := sys.ReadFile(disk, markPath); err == nil {
		s.mark, _ = decodeFixed[mark](sealed)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	due := s.mark.First
	for _, entry := range entries {
		s.hasSpare = s.hasSpare || entry.Name == path.Base(sparePath)
		number, ok := parseFileName(entry.Name)
		if ok && s.oldest == 0 {
			s.oldest = number
		}
		if !ok || number < s.mark.First {
			continue
		}
		if due > 0 && due < number {
			s.addMissing(due)
		}
		if err := s.add(number, entry.Size); err != nil {
			return nil, err
		}
		due = number + 1
	}
	if due > 0 && due <= s.mark.Last {
		s.addMissing(due)
	}
	s.findSyncedBytes()
	if len(s.needed) == 0 && s.mark.First == 0 {
		s.vanished, err = shouldHaveFiles(disk)
		return s, err
	}
	return s, nil
}

// shouldHaveFiles holds while the inventory lists the journal, and always for a node that has run Raft.
func shouldHaveFiles(disk sys.FS) (bool, error) {
	listed, err := datadir.ReadInventory(disk, Dir)
	node, _, _ := datadir.ReadNode(disk) // whoever needs that file reports its faults
	return listed > 0 || node.Started, err
}

var errVanished = errors.New("its files are missing, and they held writes that were acknowledged")

// addMissing stands for a whole run of missing files.
func (s *survey) addMissing(number int64) {
	s.needed = append(s.needed, storedFile{fileHeader: fileHeader{Number: number}, fault: errors.New("the file is missing")})
}

func (s *survey) add(number, size int64) error {
	sealed := make([]byte, min(size, fileHeaderBytes))
	if err := readAt(s.disk, number, sealed, 0); err != nil {
		return err
	}
	f := storedFile{size: size}
	f.fileHeader, f.fault = decodeFixed[fileHeader](sealed)
	if f.fault == nil && f.Number != number {
		f.fault = fmt.Errorf("it has the header of file %d", f.Number)
	}
	if f.fault != nil {
		f.fileHeader = fileHeader{Number: number}
	}
	s.needed = append(s.needed, f)
	return nil
}

func (s *survey) findSyncedBytes() {
	if last := len(s.needed) - 1; last >= 0 && s.needed[last].fault != nil && s.needed[last].Number > s.mark.Last {
		s.needed = s.needed[:last] // a crash came as it was begun
	}
	for i := range s.needed {
		f := &s.needed[i]
		if i+1 < len(s.needed) && s.needed[i+1].fault == nil {
			f.syncedBytes = s.needed[i+1].PreviousBytes
			f.size = min(f.size, f.syncedBytes)
		} else if f.Number == s.mark.Last {
			f.syncedBytes = s.mark.LastBytes
		}
	}
}

func readAt(disk sys.FS, number int64, p []byte, position int64) error {
	file, err := disk.Open(filePath(number))
	if err != nil {
		return err
	}
	defer file.Close()
	if n, err := file.ReadAt(p, position); n < len(p) {
		return fmt.Errorf("reading %s at byte %d: %w", disk.Display(filePath(number)), position, err)
	}
	return nil
}

func (s *survey) damage(f storedFile, position int64, cause error) error {
	return &DamageError{File: s.disk.Display(filePath(f.Number)), Position: position, Cause: cause, remedy: datadir.Remedy(s.disk, datadir.RestoreOrSalvage)}
}

// scan visits the sound frames of a file from a position on, and returns where they end.
// The visitor may keep them.
func (s *survey) scan(f storedFile, position int64, visit func(position int64, frame []byte) error) (end int64, err error) {
	if f.fault != nil {
		return 0, s.damage(f, 0, f.fault)
	}
	const chunkBytes = 1 << 20
	var chunk []byte // begins at position
	fill := func(bytes int64) error {
		if int64(len(chunk)) >= bytes {
			return nil
		}
		chunk = make([]byte, min(max(bytes, chunkBytes), f.size-position))
		return readAt(s.disk, f.Number, chunk, position)
	}
	cause := errors.New("the file is cut short")
	for position+frameHeaderBytes <= f.size {
		if err := fill(frameHeaderBytes); err != nil {
			return position, err
		}
		salt, frameBytes := parseFrameHeader(chunk)
		if salt != f.Salt {
			cause = errors.New("no frame begins here")
			break
		}
		if position+frameBytes > f.size {
			break
		}
		if err := fill(frameBytes); err != nil {
			return position, err
		}
		if !isSound(chunk[:frameBytes]) {
			cause = checksum.ErrMismatch
			break
		}
		if err := visit(position, chunk[:frameBytes]); err != nil {
			return position, s.damage(f, position, err)
		}
		position, chunk = position+frameBytes, chunk[frameBytes:]
	}
	if position < f.syncedBytes {
		return position, s.damage(f, position, cause)
	}
	return position, nil
}
