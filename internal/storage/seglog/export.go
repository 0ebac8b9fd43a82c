package seglog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// Export is a log as it stood at one moment, whatever happens to it afterwards: a
// manifest, and a stream of each segment's batches followed by its aborted transactions.
// It may be read concurrently, and must be released once.
type Export struct {
	manifest []byte
	end      int64
	views    []view
	ends     []int64 // of each view in the stream
}

// Export pins the log and its owner's state.
func (l *Log) Export() (*Export, error) {
	if l.IsCondemned() {
		return nil, errCondemned
	}
	var (
		e      Export
		m      Manifest
		closed error
	)
	m.state = l.state.Snapshot(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		closed = l.closed
		m.start = l.start
		m.compaction = l.compaction
		e.end, e.views = l.end(), viewsOf(l.segments)
	})
	if closed != nil {
		return nil, closed
	}
	for i := range e.views {
		v := &e.views[i]
		m.segments = append(m.segments, v.summary(v.segment.segmentID))
		e.ends = append(e.ends, e.Size()+v.end.Position+v.aborted.rows()*v.aborted.rowBytes())
	}
	e.manifest = m.encode()
	return &e, nil
}

// Manifest is what Import needs besides the stream.
func (e *Export) Manifest() []byte { return e.manifest }

// End is the offset after the last that the copy holds.
func (e *Export) End() int64 { return e.end }

// Size is the length of the stream.
func (e *Export) Size() int64 {
	if len(e.ends) == 0 {
		return 0
	}
	return e.ends[len(e.ends)-1]
}

// ReadAt fills p from the stream.
func (e *Export) ReadAt(p []byte, position int64) error {
	if position < 0 || position > e.Size()-int64(len(p)) {
		return fmt.Errorf("%d bytes at %d lie outside a copy of %d: %w", len(p), position, e.Size(), io.ErrUnexpectedEOF)
	}
	for len(p) > 0 {
		i := sort.Search(len(e.ends), func(i int) bool { return e.ends[i] > position })
		within := position
		if i > 0 {
			within -= e.ends[i-1]
		}
		n, err := e.views[i].readStream(p, within)
		if err != nil {
			e.views[i].segment.log.Report(err)
			return err
		}
		p, position = p[n:], position+n
	}
	return nil
}

// readStream reads from one of the three places in which a view's part of the stream lies.
func (v *view) readStream(p []byte, position int64) (n int64, err error) {
	if position < v.end.Position {
		n = min(int64(len(p)), v.end.Position-position)
		return n, v.segment.data.readAt(p[:n], position)
	}
	position -= v.end.Position
	storedBytes := v.aborted.stored * v.aborted.rowBytes()
	if position < storedBytes {
		n = min(int64(len(p)), storedBytes-position)
		return n, v.aborted.file.readAt(p[:n], position)
	}
	return int64(copy(p, v.aborted.pending[position-storedBytes:])), nil
}

// Release lets the files go.
func (e *Export) Release() {
	releaseAll(e.views)
	e.views = nil
}

// Manifest describes an Export. It travels as start:8 crc, then a checkpoint.
type Manifest struct {
	checkpoint
	start int64
	// EpochAt, if the importer sets it from State, has the batches' leader epochs checked.
	EpochAt EpochAt
}

const manifestHeadBytes = 8 + checksum.Bytes

func (m *Manifest) encode() []byte {
	return append(checksum.Append(binary.BigEndian.AppendUint64(nil, uint64(m.start)), 0), m.checkpoint.encode()...)
}

// State is the snapshot of the log's owner.
func (m *Manifest) State() []byte { return m.state }

// Range is the Range of the log that the manifest describes.
func (m *Manifest) Range() (start, end int64) { return m.start, m.end() }

// CheckRoomFor refuses a copy that would fill the disk, and so stop the writes of other partitions.
func (s *Store) CheckRoomFor(m *Manifest) error {
	var bytes int64
	for _, summary := range m.segments {
		bytes += summary.End.Position
	}
	if total, free := s.fs.Space(); total >= 0 && free < bytes+datadir.MarginBytes(total) {
		return errors.New("the disk has no room for a copy beside the damaged log")
	}
	return nil
}

// ParseManifest checks all that can be checked without the stream.
func ParseManifest(data []byte) (*Manifest, error) {
	if len(data) < manifestHeadBytes {
		return nil, errors.New("it is cut short")
	}
	head, err := decodeRow(data[:manifestHeadBytes])
	if err != nil {
		return nil, err
	}
	c, err := decodeCheckpoint(data[manifestHeadBytes:], 0)
	if err != nil {
		return nil, err
	}
	m := &Manifest{checkpoint: *c, start: head[0]}
	var end int64
	for i, s := range m.segments {
		joins := i == 0 && s.ID.Base <= m.start || i > 0 && (s.ID.Base == end || s.ID.Base > end && m.segments[i-1].ID.Generation > 0)
		if !joins || i > 0 && s.ID.Base <= m.segments[i-1].ID.Base || s.End.Offset < s.ID.Base ||
			min(s.ID.Base, s.ID.Generation, s.End.Position, s.AbortedRows) < 0 {
			return nil, fmt.Errorf("the segment at offset %d does not fit in", s.ID.Base)
		}
		end = s.End.Offset
	}
	if m.start < 0 || m.start > end {
		return nil, fmt.Errorf("it starts at offset %d and ends at %d", m.start, end)
	}
	return m, nil
}
