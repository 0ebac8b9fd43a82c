package seglog

import "errors"

// errCondemned is the answer of a log that only waits for an import.
var errCondemned = errors.New("this replica is damaged, and waits for a copy from another")

// Condemn gives up a log that lacks what it must hold. From now on it takes no appends and cannot
// be exported. Its files stay until an import has replaced them. Nothing may be using the log yet.
func (l *Log) Condemn(cause error) {
	l.condemned.Store(true)
	l.damage.Store(&cause)
}

// IsCondemned tells whether only an import can make the log useful again.
func (l *Log) IsCondemned() bool { return l.condemned.Load() }

// Reached is an offset below which the log is known to have been durable, whatever is left of it.
func (l *Log) Reached() int64 {
	l.home.inventoryMu.Lock()
	defer l.home.inventoryMu.Unlock()
	return l.home.inventoried
}

// giveUp returns an empty, condemned log in place of one that could not be recovered. It stands
// for the same files, so they are removed when it is retired or deleted, and no sooner.
func (r *recovery) giveUp(damage error) *Log {
	for _, s := range r.segments {
		s.data.close()
		s.index.file.close()
		s.aborted.file.close()
	}
	r.syncedFile.close()
	h := r.home
	// Each crash in the middle of a copy would otherwise leave one more.
	for unfinished := r.copyNumber + 1; unfinished <= h.lastCopy.Load(); unfinished++ {
		h.removeLog(unfinished)
	}
	empty := h.newLog(r.copyNumber, r.state)
	h.logs.Add(-1) // the failed one
	empty.Condemn(damage)
	return empty
}
