package journal

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// maxHeldBytes is how much of the journal recovery keeps in memory. Only one that
// could not be trimmed is larger, and the rest of that is read record by record.
const maxHeldBytes = 128 << 20

// index is what Open found. It does not change afterwards.
type index struct {
	frames  []foundFrame
	records map[Key][]foundRecord
}

type foundFrame struct {
	file, position int64
	held           []byte
}

type foundRecord struct{ frame, at, size uint32 }

func (j *Journal) recover(t *sched.Task) error {
	s, err := takeSurvey(j.env.Disk)
	if err != nil {
		return err
	}
	if s.vanished {
		return &DamageError{File: s.disk.Display(Dir), Cause: errVanished, remedy: datadir.Remedy(s.disk, datadir.RestoreOrSalvage)}
	}
	f := &j.files
	f.First = max(s.mark.First, 1)
	f.Last, f.hasSpare = f.First-1, s.hasSpare
	j.found = &index{records: map[Key][]foundRecord{}}
	heldBytes := 0
	for _, stored := range s.needed {
		f.Last = stored.Number
		f.LastBytes, err = s.scan(stored, fileHeaderBytes, func(position int64, frame []byte) error {
			heldBytes += len(frame)
			return j.found.add(stored.Number, position, frame, heldBytes <= maxHeldBytes)
		})
		if err != nil {
			return err
		}
	}
	j.released = -Position(heldBytes)
	if len(s.needed) > 0 {
		f.First = s.needed[0].Number
		if err := f.settle(t, s.needed[len(s.needed)-1].syncedBytes); err != nil {
			return fmt.Errorf("cannot sync the journal: %w", err)
		}
		f.noteInUse()
	}
	f.oldest = f.First
	if s.oldest > 0 {
		f.oldest = min(f.First, s.oldest)
	}
	return nil
}

func (x *index) add(file, position int64, frame []byte, hold bool) error {
	found := foundFrame{file: file, position: position}
	if hold {
		found.held = frame
	}
	x.frames = append(x.frames, found)
	return eachRecord(frame, func(key Key, at int, payload []byte) {
		x.records[key] = append(x.records[key], foundRecord{uint32(len(x.frames) - 1), uint32(at), uint32(len(payload))})
	})
}

// settle makes durable what an earlier run left in the last file past syncedBytes.
func (f *files) settle(t *sched.Task, syncedBytes int64) error {
	if syncedBytes == f.LastBytes {
		return nil
	}
	file, err := f.disk.Open(filePath(f.Last))
	if err != nil {
		return err
	}
	defer file.Close()
	// That run's sync may have failed, and left pages that can be read and will never be written.
	if err := sys.Rewrite(file, syncedBytes, f.LastBytes); err != nil && !sys.IsFull(err) {
		return err
	}
	if err := file.Sync(t); err != nil {
		return err
	}
	return errors.Join(f.disk.SyncDir(t, Dir), f.disk.SyncDir(t, "."))
}

// Holds tells whether Recovered has anything for a key.
func (j *Journal) Holds(key Key) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.found != nil && len(j.found.records[key]) > 0
}

// Reread visits, in order, the records of a key that the files hold now. It reads them
// all and holds up every sync meanwhile, so it is for mending after a fault. It may be
// called from Release.
func (j *Journal) Reread(t *sched.Task, key Key, visit func(payload []byte) error) error {
	if err := j.flushAll(t); err != nil {
		return err
	}
	if err := j.writing.Acquire(t, 1); err != nil {
		return err
	}
	defer j.writing.Release(1)
	s, err := takeSurvey(j.env.Disk)
	if err != nil {
		return err
	}
	var visitErr error
	for _, stored := range s.needed {
		_, err := s.scan(stored, fileHeaderBytes, func(_ int64, frame []byte) error {
			return eachRecord(frame, func(found Key, _ int, payload []byte) {
				if found == key && visitErr == nil {
					visitErr = visit(payload)
				}
			})
		})
		err = cmp.Or(visitErr, err)
		if err != nil {
			return err
		}
	}
	return nil
}

// Recovered visits, in order, the records of a key that Open found. They may include some
// that a Release had made needless. A payload is valid only during the call, and must not be changed.
func (j *Journal) Recovered(key Key, visit func(payload []byte) error) error {
	j.mu.Lock()
	found := j.found
	j.mu.Unlock()
	if found == nil {
		return errors.New("the journal's recovery is over")
	}
	for _, r := range found.records[key] {
		var payload []byte
		if frame := found.frames[r.frame]; frame.held != nil {
			payload = frame.held[r.at:][:r.size:r.size]
		} else {
			payload = make([]byte, r.size)
			if err := readAt(j.env.Disk, frame.file, payload, frame.position+int64(r.at)); err != nil {
				return err
			}
		}
		if err := visit(payload); err != nil {
			return err
		}
	}
	return nil
}
