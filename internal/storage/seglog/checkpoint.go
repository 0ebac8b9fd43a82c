package seglog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	checkpointFileName = "checkpoint"
	checkpointVersion  = 1
)

// checkpoint lists the segments as they stood at one moment, all of it synced,
// with the owner's state at that moment. Replacing it is also the one step by which
// a compaction takes effect.
type checkpoint struct {
	compaction compactionProgress
	segments   []segmentSummary
	state      []byte
}

// The fields of these two are stored in this order, big-endian.
type (
	checkpointHeader struct {
		Version    int32
		Segments   int32
		Compaction compactionProgress
	}
	segmentSummary struct {
		ID                        segmentID
		End                       Mark
		FirstTimestamp, WrittenAt int64
		IndexRows, AbortedRows    int64
	}
)

// end is the offset below which the checkpoint describes the log.
func (c *checkpoint) end() int64 {
	if len(c.segments) == 0 {
		return 0
	}
	return c.segments[len(c.segments)-1].End.Offset
}

func (c *checkpoint) encode() []byte {
	header := checkpointHeader{checkpointVersion, int32(len(c.segments)), c.compaction}
	data, _ := binary.Append(nil, binary.BigEndian, header) // fixed-size values cannot fail
	data, _ = binary.Append(data, binary.BigEndian, c.segments)
	data = slices.Grow(data, len(c.state)+checksum.Bytes)
	return checksum.Append(append(data, c.state...), 0)
}

func decodeCheckpoint(sealed []byte, minSegments int32) (*checkpoint, error) {
	body, err := checksum.Verify(sealed)
	if err != nil {
		return nil, err
	}
	in := bytes.NewBuffer(body)
	var header checkpointHeader
	if err := binary.Read(in, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	if header.Version != checkpointVersion {
		return nil, fmt.Errorf("it has version %d, not %d", header.Version, checkpointVersion)
	}
	if header.Segments < minSegments || int(header.Segments) > in.Len()/binary.Size(segmentSummary{}) {
		return nil, fmt.Errorf("it claims %d segments", header.Segments)
	}
	c := &checkpoint{compaction: header.Compaction, segments: make([]segmentSummary, header.Segments)}
	err = binary.Read(in, binary.BigEndian, c.segments)
	c.state = in.Bytes()
	return c, err
}

// unsavedWork is what a recovery would have to scan.
type unsavedWork struct {
	since time.Time
	bytes int64
}

func (u *unsavedWork) add(now time.Time, bytes int64) {
	if u.since.IsZero() || now.Before(u.since) {
		u.since = now
	}
	u.bytes += bytes
}

// Unsaved says how many bytes were appended since the last checkpoint, and since
// when. The time is zero if a checkpoint has nothing to add.
func (l *Log) Unsaved() (bytes int64, since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unsaved.bytes, l.unsaved.since
}

// Checkpoint syncs the log and records its state, so that recovery starts from here.
func (l *Log) Checkpoint(t *sched.Task) error {
	if err := l.maintaining.Acquire(t, 1); err != nil {
		return err
	}
	defer l.maintaining.Release(1)
	return l.checkpoint(t)
}

func (l *Log) checkpoint(t *sched.Task) error {
	if _, since := l.Unsaved(); since.IsZero() {
		return nil
	}
	var (
		c        checkpoint
		indexes  []*table
		saving   unsavedWork
		replaced []*segment
		err      error
	)
	c.state = l.state.Snapshot(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		saving, l.unsaved = l.unsaved, unsavedWork{}
		c.compaction, replaced = l.compaction, l.replaced
		c.segments, indexes, err = l.summarize()
	})
	// The records are synced even if a full disk has no room to describe them.
	if _, syncErr := l.Sync(t); syncErr != nil {
		err = syncErr
	} else if err == nil {
		err = l.storeCheckpoint(t, &c, indexes)
	}

	l.mu.Lock()
	for _, tb := range indexes {
		tb.frozen = false
	}
	if err != nil {
		l.unsaved.add(saving.since, saving.bytes)
		l.mu.Unlock()
		return err
	}
	l.replaced = nil
	l.mu.Unlock()
	l.home.noteDurable(c.end())
	unpinAll(replaced)
	return nil
}

// summarize writes out pending index rows, and freezes and returns the indexes that
// have rows to sync.
func (l *Log) summarize() (summaries []segmentSummary, grown []*table, err error) {
	if l.closed != nil {
		return nil, nil, l.closed
	}
	for _, s := range l.segments {
		for _, tb := range []*table{&s.index, &s.aborted} {
			if err := tb.flush(); err != nil {
				return nil, grown, err
			}
			if tb.stored > tb.synced {
				tb.frozen, grown = true, append(grown, tb)
			}
		}
		summaries = append(summaries, s.summary(s.segmentID))
	}
	return summaries, grown, nil
}

func (c *contents) summary(id segmentID) segmentSummary {
	return segmentSummary{
		ID: id, End: c.end, FirstTimestamp: c.firstTimestamp, WrittenAt: c.writtenAt,
		IndexRows: c.index.rows(), AbortedRows: c.aborted.rows(),
	}
}

func (l *Log) storeCheckpoint(t *sched.Task, c *checkpoint, indexes []*table) error {
	for _, tb := range indexes {
		if err := l.syncTable(t, tb); err != nil {
			return err
		}
	}
	// An index whose name a power cut loses is rebuilt, so one directory sync serves both.
	return sys.ReplaceFile(t, l.store.fs, path.Join(l.dir, checkpointFileName), c.encode())
}

// syncTable syncs a frozen table. If that fails, the rows at stake are pending once more,
// and so will be written again.
func (l *Log) syncTable(t *sched.Task, tb *table) error {
	atStake := make([]byte, (tb.stored-tb.synced)*tb.rowBytes())
	if err := tb.file.readAt(atStake, tb.synced*tb.rowBytes()); err != nil {
		return err
	}
	err := tb.file.sync(t)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		tb.stored, tb.pending = tb.synced, slices.Concat(atStake, tb.pending)
	}
	tb.synced, tb.frozen = tb.stored, false
	return err
}
