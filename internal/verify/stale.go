package verify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/verify/effects"
)

// An effect is stale if an earlier run or invocation left it in a shared database or file. It
// would hide the loss of a record with the same id. Three things keep it out of a verdict:
//
//   - A run reads the effects before it chooses its records, and skips the ids that it finds.
//   - If that reading fails, the run numbers its records from a random, distant start.
//   - Every later reading is checked for effects of records that have not been served yet.

const (
	// A first reading that fails is tried again, as a lock may be all that is in its way.
	firstReadingTries = 3
	firstReadingPause = 100 * time.Millisecond
)

// startsEmpty reports whether a source of effects is in the run's own directory or broker.
func startsEmpty(source string) bool {
	marks := []string{"{dir}", "{bootstrap}", "{url}", "WEIR_RUN_DIR", "WEIR_BOOTSTRAP_SERVER", "WEIR_URL"}
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(source, mark) })
}

// chooseRecords takes records whose ids have no effect yet.
func (r *run) chooseRecords() error {
	unread, err := r.readExisting()
	if err != nil {
		return err
	}
	if unread != nil {
		if r.Input != nil {
			return &halt{StaleEffects, fmt.Sprintf("The effects could not be read before the first record, so those of an earlier run could hide a loss: %v.", unread)}
		}
		r.input.skipFarAhead()
		r.note("the effects could not be read before the first record, so {n} skipped far ahead of any that an earlier run used")
	}
	records, first, err := r.input.take(r.Records, r.existing)
	r.firstNumber = first
	r.body, r.tail = spread(records, r.Partitions).splitTail()
	r.wholeTail = r.tail.coversPartitionsOf(r.body)
	return err
}

// readExisting reads the effects that are there before the first record, also those of a second
// instance that has yet to start. It returns the failure of a source that may hold stale ones.
func (r *run) readExisting() (unread *sourceError, err error) {
	for try := 1; ; try++ {
		sequences, failures := r.readEffects(r.disturbance.startsSecondInstance())
		r.existing = append(r.existing, sequences...)
		index := slices.IndexFunc(failures, func(failure *sourceError) bool { return !startsEmpty(failure.source) })
		if index < 0 {
			return nil, nil
		}
		if try == firstReadingTries {
			return failures[index], nil
		}
		if err := r.pause(firstReadingPause); err != nil {
			return nil, err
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
