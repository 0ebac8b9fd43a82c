package seglog

import (
	"errors"
	"slices"
)

// suspicion is a segment's mark of damage. It stands until Patch has found the segment sound or
// made it so, or until the segment is gone. The log's lock guards the pointer; the value never changes.
type suspicion struct {
	cause error
	// soundTo is how far a Patch has got, and so where the next one goes on.
	soundTo Mark
	// failedWrite means that a patch could not be stored, so that no other is tried.
	failedWrite bool
}

// Replicate says that other nodes hold the log too, which goes for its later copies as well. onDamage
// is then called, with no lock held, whenever damage is found. Reads trust the disk less; see trust.go.
func (l *Log) Replicate(onDamage func()) { l.home.onDamage.Store(&onDamage) }

// IsReplicated tells whether Replicate has been called.
func (l *Log) IsReplicated() bool { return l.home.onDamage.Load() != nil }

// Damage is the first fault that is known in the log's files, or nil. It takes no lock.
func (l *Log) Damage() error {
	if known := l.damage.Load(); known != nil {
		return *known
	}
	return nil
}

// Report logs a fault unless it is the same as the one before, as clients retry what
// fails. If the fault shows that a file has lost its content, the log is damaged from now on.
func (l *Log) Report(err error) {
	text := err.Error()
	if last := l.lastReport.Swap(&text); last == nil || *last != text {
		l.store.logger.Error("storage fault", "error", text)
	}
	if !l.suspect(err) {
		return
	}
	if onDamage := l.home.onDamage.Load(); onDamage != nil {
		(*onDamage)()
	}
}

// damagedFile is the file whose content err shows to be wrong or out of reach, or nil.
func damagedFile(err error) *handle {
	if damage, ok := errors.AsType[*DamageError](err); ok {
		return damage.file
	}
	if unreadable, ok := errors.AsType[*readError](err); ok {
		return unreadable.file
	}
	return nil
}

// suspect marks the segment that err blames, and tells whether that is news.
func (l *Log) suspect(err error) bool {
	file := damagedFile(err)
	if file == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.segments, func(s *segment) bool { return file == s.data || file == s.index.file || file == s.aborted.file })
	if i < 0 {
		return false
	}
	s := l.segments[i]
	if file == s.data {
		s.distrust()
	}
	if s.suspicion != nil {
		return false
	}
	s.suspicion = &suspicion{cause: err, soundTo: s.start()}
	l.publishDamage()
	return true
}

// publishDamage brings Damage up to date. It needs the lock.
func (l *Log) publishDamage() {
	if l.IsCondemned() {
		return
	}
	for _, s := range l.segments {
		if s.suspicion != nil {
			l.damage.Store(&s.suspicion.cause)
			return
		}
	}
	l.damage.Store(nil)
}
