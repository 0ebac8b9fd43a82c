package seglog

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// maxKeptBytes bounds, over all logs, the copies of batches that await a sync.
const maxKeptBytes = 64 << 20

// Keep holds a copy of an appended batch until it is synced, for one of which the
// owner has no other. Past a bound it does nothing.
func (l *Log) Keep(b batch.Batch) {
	if l.store.keptBytes.Load()+b.Size() > maxKeptBytes {
		return
	}
	kept := bufpool.Get(len(b))
	copy(kept.Bytes, b)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed == nil && b.NextOffset() > l.synced {
		l.store.keptBytes.Add(b.Size())
		l.kept = append(l.kept, kept)
	}
}

// dropKept forgets the copies below an offset, and returns them.
func (l *Log) dropKept(below int64) (dropped []*bufpool.Buffer) {
	count := 0
	for ; count < len(l.kept) && batch.Batch(l.kept[count].Bytes).NextOffset() <= below; count++ {
		l.store.keptBytes.Add(-int64(len(l.kept[count].Bytes)))
	}
	dropped, l.kept = l.kept[:count], append([]*bufpool.Buffer(nil), l.kept[count:]...)
	return dropped
}

// Distrust has the next Sync write again what recovery found unsynced, in case the
// last run ended after a failed sync.
func (l *Log) Distrust() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.distrusted = true
}

// NeedsMending tells whether the log refuses appends until a Sync has succeeded.
func (l *Log) NeedsMending() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed == nil && l.refusal() != nil
}

// noteFailedSync also has readers verify what they get, as the kernel may have dropped it.
func (l *Log) noteFailedSync(err error, dirty []view) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failedSync = err
	l.tail.spoil()
	for i := range dirty {
		dirty[i].segment.distrust()
	}
}

// mending writes again all that is not known to be on the disk. After a failed sync
// the kernel takes those pages for written, whether or not it still serves them.
type mending struct {
	rest []view // its first holds at
	at   Mark
	// precaution means that no sync is known to have failed, so a full disk is no obstacle.
	precaution bool
}

// mend takes each batch from the file itself if it is still sound there, else from a
// copy that was kept, else from the log's owner.
func (l *Log) mend(t *sched.Task, dirty []view, precaution bool) error {
	m := mending{rest: dirty, at: dirty[0].durable, precaution: precaution}
	for m.more() {
		from := m.at.Offset
		fault, err := m.fromFiles()
		if err != nil {
			return err
		}
		l.mu.Lock()
		kept := l.kept
		l.mu.Unlock()
		for _, b := range kept {
			if err := m.offer(b.Bytes); err != nil {
				return err
			}
		}
		if m.more() && m.at.Offset == from {
			if err := l.state.Resupply(t, m.offer); err != nil {
				return err
			}
		}
		if m.more() && m.at.Offset == from {
			// The read's fault is wrapped so that the log counts as damaged, which is what has a cluster mend it.
			return fmt.Errorf("after a failed sync, the batch at offset %d can be neither read back nor found elsewhere; "+
				"a cluster copies it from another replica, and one node recovers what is durable when it is restarted on a sound disk: %w", from, fault)
		}
	}
	return nil
}

func (m *mending) more() bool {
	for len(m.rest) > 0 && m.at.Position >= m.rest[0].end.Position {
		m.rest = m.rest[1:]
		if len(m.rest) > 0 {
			m.at = m.rest[0].durable
		}
	}
	return len(m.rest) > 0
}

// fromFiles goes as far as the files can be read back, and says what stopped it.
func (m *mending) fromFiles() (readFault, err error) {
	for m.more() && readFault == nil && err == nil {
		v := &m.rest[0]
		sc := v.segment.scan(m.at, v.end.Position, scanChunkBytes)
		for sc.more() && readFault == nil && err == nil {
			var b batch.Batch
			b, readFault = sc.next()
			if readFault == nil {
				err = m.write(b)
			}
		}
		sc.close()
	}
	return readFault, err
}

// offer writes a batch if it is the one that is due.
func (m *mending) offer(b batch.Batch) error {
	if !m.more() || b.BaseOffset() != m.at.Offset || m.at.Position+b.Size() > m.rest[0].end.Position {
		return nil
	}
	return m.write(b)
}

func (m *mending) write(b batch.Batch) error {
	if err := m.rest[0].segment.data.writeAt(b, m.at.Position); err != nil && (!m.precaution || !sys.IsFull(err)) {
		return err
	}
	m.at = m.at.after(b)
	return nil
}
