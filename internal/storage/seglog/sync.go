package seglog

import (
	"encoding/binary"
	"errors"

	"github.com/weirmq/weir/internal/base/checksum"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// syncedFileName holds an offset below which everything had been synced when it was
// written. It is not synced itself, so it can only err on the low side. It lets
// recovery tell damage to acknowledged records from a torn tail.
const syncedFileName = "synced"

// Sync makes durable all that was appended before the call, and returns the offset
// below which the log is so. After a *SyncError the log takes no appends until a later
// Sync has written again all that was at stake.
func (l *Log) Sync(t *sched.Task) (int64, error) {
	if err := l.syncing.Acquire(t, 1); err != nil {
		return 0, err
	}
	defer l.syncing.Release(1)
	if err := l.withdrawCopy(t); err != nil {
		return 0, err
	}

	l.mu.Lock()
	first := len(l.segments)
	for first > 0 && (l.segments[first-1].end.Offset > l.synced || !l.segments[first-1].nameSynced) {
		first--
	}
	tailChanges := l.tail.changes
	if first > 0 && first == len(l.segments) && tailChanges > l.tail.syncedChanges {
		first--
	}
	// Remains of a failed write that a power cut brought back would look like the log's end.
	if first > 0 && first < len(l.segments) && !l.segments[first].nameSynced && l.segments[first-1].hadFailedWrite {
		first--
	}
	dirty := viewsOf(l.segments[first:])
	end := l.end()
	closed := l.closed
	newLog := !l.dirSynced
	failed, distrusted := l.failedSync != nil, l.distrusted
	newNames := len(dirty) > 0 && !l.active().nameSynced
	l.mu.Unlock()
	defer releaseAll(dirty)
	if closed != nil {
		return end, closed
	}

	if len(dirty) > 0 {
		if failed || distrusted {
			if err := l.mend(t, dirty, !failed); err != nil {
				return 0, err
			}
		}
		if err := l.syncFiles(t, dirty, newNames, newLog); err != nil {
			if _, ok := errors.AsType[*SyncError](err); ok {
				l.noteFailedSync(err, dirty)
			}
			return 0, err
		}
		_ = l.writeSynced(end)           // without it recovery is only less strict
		if newLog && l.copyNumber == 0 { // a copy counts only once its import is complete
			l.home.noteDurable(end)
		}
	}
	if failed {
		l.lastReport.Store(nil)
		l.store.logger.Info("a log was written again and synced, and takes writes once more", "path", l.store.fs.Display(l.dir))
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range dirty {
		dirty[i].segment.nameSynced, dirty[i].segment.durable = true, dirty[i].end
	}
	for _, kept := range l.dropKept(end) {
		kept.Release()
	}
	l.synced, l.dirSynced = end, l.dirSynced || len(dirty) > 0
	l.failedSync, l.distrusted = nil, false
	l.tail.syncedChanges = tailChanges
	return end, nil
}

func (l *Log) syncFiles(t *sched.Task, dirty []view, newNames, newLog bool) error {
	for i := range dirty {
		if err := dirty[i].segment.data.sync(t); err != nil {
			return err
		}
	}
	if newLog {
		return sys.SyncDirs(t, l.store.fs, l.dir)
	} else if newNames {
		return l.store.fs.SyncDir(t, l.dir)
	}
	return nil
}

func (l *Log) writeSynced(offset int64) error {
	return l.syncedFile.writeAt(checksum.Append(binary.BigEndian.AppendUint64(nil, uint64(offset)), 0), 0)
}

// readSynced gives 0 for a file that a power cut has torn.
func (l *Log) readSynced() int64 {
	sealed := make([]byte, 8+checksum.Bytes)
	if !l.syncedFile.exists || l.syncedFile.readAt(sealed, 0) != nil {
		return 0
	}
	r, err := decodeRow(sealed)
	if err != nil {
		return 0
	}
	return r[0]
}
