package seglog

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// repairIndexIntervalBytes is Kafka's default, as a topic's own is not known here.
const repairIndexIntervalBytes = 4096

// Repair makes an examined log sound and durable. Bad bytes are copied below asideDir first, and
// a batch without records stands in for lost offsets, so none moves or is used again. If it is
// interrupted, a new examination and repair finish the work.
func (e *Examination) Repair(t *sched.Task, asideDir string) error {
	r, disk := e.log, e.log.store.fs
	markers := e.markers.place(e.knownOutcomes())
	for _, s := range e.segments {
		var err error
		if len(s.holes) > 0 {
			err = e.rebuildData(t, s, markers, asideDir)
		} else if s.data.exists {
			err = s.data.sync(t)
		}
		if err == nil && s.summary != nil && !e.stateIsLost && (len(s.holes) > 0 || s.badIndex) {
			err = s.rebuildIndex(t)
		}
		if err != nil {
			return err
		}
	}
	name := path.Join(r.dir, checkpointFileName)
	switch {
	case len(e.segments) == 0:
		return nil
	case e.stateIsLost:
		if err := sys.MoveAside(t, disk, name, path.Join(asideDir, name)); err != nil {
			return err
		}
	case r.saved != nil && len(e.Damages) > 0:
		if slices.ContainsFunc(e.Damages, func(d Damage) bool { return len(d.Lost) > 0 }) {
			// As after a compaction, not every offset holds a record any more.
			r.saved.compaction.CleanOffset = max(r.saved.compaction.CleanOffset, 1)
		}
		if err := sys.ReplaceFile(t, disk, name, r.saved.encode()); err != nil {
			return err
		}
	}
	return sys.SyncDirs(t, disk, r.dir)
}

func (e *Examination) rebuildData(t *sched.Task, s *examinedSegment, markers []placedMarker, asideDir string) error {
	disk, temp := e.log.store.fs, s.data.path+sys.TempSuffix
	for _, h := range s.holes {
		if h.bytes == 0 {
			continue
		}
		name := fmt.Sprintf("%s.at-%d", path.Join(asideDir, s.data.path), h.position)
		if err := writeDurably(t, disk, name, func(out *appender) { out.copy(s.data, h.position, h.position+h.bytes) }); err != nil {
			return err
		}
	}
	err := writeDurably(t, disk, temp, func(out *appender) {
		var position int64
		for _, h := range s.holes {
			out.copy(s.data, position, h.position)
			from := h.from
			for _, spare := range e.sparesFor(h) {
				e.standIn(out, markers, from, spare.BaseOffset())
				out.add(spare)
				from = spare.NextOffset()
			}
			e.standIn(out, markers, from, h.before)
			position = h.position + h.bytes
		}
		out.copy(s.data, position, s.size)
	})
	if err != nil {
		return errors.Join(err, disk.RemoveAll(temp))
	}
	// A start must never meet the new batches with the old index.
	s.data.close()
	if err := errors.Join(disk.RemoveAll(s.index.file.path), disk.SyncDir(t, e.log.dir)); err != nil {
		return err
	}
	if err := disk.Rename(temp, s.data.path); err != nil {
		return err
	}
	s.data.exists = true
	return disk.SyncDir(t, e.log.dir)
}

// noLeaderEpoch is that of the batches that stand in for lost ones.
const noLeaderEpoch = -1

// standIn covers lost offsets, with the markers that belong among them and batches without records.
func (e *Examination) standIn(out *appender, markers []placedMarker, from, before int64) {
	for from < before {
		end := min(before, from+math.MaxInt32)
		if from < e.log.checkpointed {
			end = min(end, e.log.checkpointed) // it must stay a boundary
		}
		var b batch.Batch
		for _, marker := range markers {
			if marker.offset == from {
				b = marker.Batch(batch.NoTimestamp)
			} else if marker.offset > from {
				end = min(end, marker.offset)
			}
		}
		if b == nil {
			b = batch.Empty(int32(end - from))
		}
		b.Stamp(from, noLeaderEpoch)
		out.add(b)
		from = b.NextOffset()
	}
}

// rebuildIndex indexes the batches that the checkpoint covers, and brings its summary up to date.
func (s *examinedSegment) rebuildIndex(t *sched.Task) error {
	store := s.log.store
	var size int64
	if err := s.data.use(func(file sys.File) (err error) { size, err = file.Size(); return err }); err != nil {
		return err
	}
	s.index.frozen = true
	sc := s.scan(s.start(), size, scanChunkBytes)
	defer sc.close()
	for sc.more() && sc.at.Offset < s.summary.End.Offset {
		b, err := sc.next()
		if err != nil {
			return err
		}
		s.note(b, nil, s.summary.WrittenAt, repairIndexIntervalBytes)
	}
	s.summary.End, s.summary.IndexRows = s.end, s.index.rows()
	return sys.ReplaceFile(t, store.fs, s.index.file.path, s.index.pending)
}

// appender writes a file from its start, and remembers the first error.
type appender struct {
	file     sys.File
	position int64
	err      error
}

func (a *appender) add(data []byte) {
	if a.err == nil {
		_, a.err = a.file.WriteAt(data, a.position)
		a.position += int64(len(data))
	}
}

func (a *appender) copy(source *handle, from, to int64) {
	buffer := make([]byte, min(to-from, scanChunkBytes))
	for ; from < to && a.err == nil; from += scanChunkBytes {
		chunk := buffer[:min(to-from, scanChunkBytes)]
		a.err = source.readAt(chunk, from)
		a.add(chunk)
	}
}

func writeDurably(t *sched.Task, disk sys.FS, name string, fill func(*appender)) error {
	if err := disk.MkdirAll(path.Dir(name)); err != nil {
		return err
	}
	file, err := disk.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	out := appender{file: file}
	fill(&out)
	if out.err != nil {
		return out.err
	}
	if err := file.Sync(t); err != nil {
		return err
	}
	return sys.SyncDirs(t, disk, path.Dir(name))
}
