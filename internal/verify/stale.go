package verify

import (
	"fmt"
	"slices"
	"sync"

	"github.com/weirmq/weir/internal/verify/effects"
)

// An effect is stale if an earlier run or invocation left it in a shared database or file. It
// would hide the loss of a record with the same id. Three things keep it out of a verdict:
//
//   - A run reads the effects before it chooses its records, and skips the ids that it finds there
//     or in the reading with which an earlier run ended.
//   - A source that gave neither reading is suspect, and makes the verdict provisional.
//   - Every later reading is checked for effects of records that have not been served yet.

// lastReadings has what each source held at the end of the latest run that could read it.
type lastReadings struct {
	mu       sync.Mutex
	bySource map[source][]effects.Sequence
}

func (l *lastReadings) put(all readings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, one := range all {
		if one.err == nil {
			l.bySource[one.source] = one.sequences
		}
	}
}

func (l *lastReadings) get(from source) (sequences []effects.Sequence, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sequences, ok = l.bySource[from]
	return sequences, ok
}

// chooseRecords takes records whose ids have no effect yet.
func (r *run) chooseRecords() error {
	r.readExisting()
	records, first, err := r.input.take(r.Records, r.existing)
	if r.only != nil {
		records = r.only
	}
	r.firstNumber = first
	r.body, r.tail = spread(records, r.Partitions).splitTail()
	r.wholeTail = r.tail.coversPartitionsOf(r.body)
	return err
}

// readExisting reads the effects that are there before the first record, also those of a second
// instance that has yet to start.
func (r *run) readExisting() {
	// With --input every run writes the same ids. So an earlier run's reading says nothing of
	// what is stale, and a run alongside may yet add to whatever a command reads.
	sameIDs := r.Input != nil
	for _, one := range r.readEffects(r.disturbance.startsSecondInstance()) {
		r.existing = append(r.existing, one.sequences...)
		earlier, readEarlier := r.lastReadings.get(one.source)
		if readEarlier && !sameIDs {
			r.existing = append(r.existing, earlier...)
			continue
		}
		if one.err != nil || sameIDs && r.Jobs > 1 && one.flag == commandFlag {
			r.suspects = append(r.suspects, one)
		}
	}
}

func checkFresh(records []Record, existing []effects.Sequence) error {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	found := effects.Find(existing, ids)
	for _, id := range ids {
		if found.Counts[id] > 0 {
			return &halt{StaleEffects, fmt.Sprintf("%s had an effect before it was written, so a loss could not be seen.", id)}
		}
	}
	return nil
}

// detectStale remembers a record that has an effect in a reading although it has not been served.
func (r *run) detectStale(sequences []effects.Sequence) {
	var all, served entryList
	r.locked(func() {
		all = slices.Concat(r.written, r.body, r.tail)
		served = r.written.where(func(e *entry) bool { return len(r.historyOf(e).deliveries) > 0 })
	})
	found := effects.Find(sequences, all.ids())
	for _, e := range served {
		delete(found.Counts, e.ID)
	}
	early := all.where(func(e *entry) bool { return found.Counts[e.ID] > 0 })
	if r.staleID == "" && len(early) > 0 {
		r.staleID = early[0].ID
	}
}
