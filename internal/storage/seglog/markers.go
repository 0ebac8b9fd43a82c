package seglog

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
)

// lostMarkers finds the transaction markers that lay among a log's lost offsets, so that a repair
// can write them again. Without its marker a transaction would, at the next replay of the whole
// log, stay open or share the outcome of its producer's next one.
//
// Below the checkpoint every transactional batch has a known outcome: the index lists those that
// were aborted, the checkpoint those that are open, and the rest were committed.
type lostMarkers struct {
	// latest has each producer's last data batch, until a sound marker follows it.
	latest  map[int64]dataBatch
	lost    []Offsets // ascending
	unended []unended
}

type dataBatch struct {
	producerID int64
	epoch      int16
	offset     int64
}

// unended is a batch that has lost offsets between it and its producer's next sound batch.
type unended struct {
	dataBatch
	next int64
	// nextAborts means that the next is an abort marker.
	nextAborts bool
}

type placedMarker struct {
	batch.Marker
	offset int64
}

// follow must be given the sound batches and the lost offsets in the order of the log.
func (m *lostMarkers) follow(b batch.Batch) {
	if !b.Transactional() {
		return
	}
	last, found := m.latest[b.ProducerID()]
	if found && m.losesAfter(last.offset) {
		gap := unended{dataBatch: last, next: b.BaseOffset()}
		if b.Control() {
			marker, err := b.Marker()
			gap.nextAborts = err == nil && !marker.Commit
		}
		m.unended = append(m.unended, gap)
	}
	if b.Control() {
		delete(m.latest, b.ProducerID())
	} else {
		m.latest[b.ProducerID()] = dataBatch{b.ProducerID(), b.ProducerEpoch(), b.BaseOffset()}
	}
}

func (m *lostMarkers) lose(from, before int64) {
	if from < before {
		m.lost = append(m.lost, Offsets{from, before - 1})
	}
}

func (m *lostMarkers) losesAfter(offset int64) bool {
	return len(m.lost) > 0 && m.lost[len(m.lost)-1].Last > offset
}

// outcomes is what a checkpoint and its indexes say of the transactions below it.
type outcomes struct {
	below   int64 // 0 if they cannot be relied on
	aborted []Aborted
	open    map[int64]int64 // first offsets, by producer
}

// firstUncommitted is the offset from which a producer's batches stop being committed ones, looking on from an offset.
func (o outcomes) firstUncommitted(producerID, from int64) int64 {
	first := o.below
	if open, isOpen := o.open[producerID]; isOpen {
		first = min(first, open)
	}
	for _, a := range o.aborted {
		if a.ProducerID == producerID && a.MarkerOffset > from {
			first = min(first, a.FirstOffset)
		}
	}
	return first
}

// place returns the markers to write, by ascending offset. An abort marker goes where the index has
// it. A commit marker takes the first free lost offset after its batch, the most pressed one first.
func (m *lostMarkers) place(known outcomes) []placedMarker {
	for _, id := range slices.Sorted(maps.Keys(m.latest)) {
		if m.losesAfter(m.latest[id].offset) {
			m.unended = append(m.unended, unended{dataBatch: m.latest[id], next: math.MaxInt64})
		}
	}
	placed := map[int64]batch.Marker{}
	for _, a := range known.aborted {
		if slices.ContainsFunc(m.lost, func(run Offsets) bool { return run.First <= a.MarkerOffset && a.MarkerOffset <= run.Last }) {
			placed[a.MarkerOffset] = batch.Marker{ProducerID: a.ProducerID, ProducerEpoch: m.epochBefore(a.ProducerID, a.MarkerOffset)}
		}
	}
	var due []unended
	for _, gap := range m.unended {
		uncommitted := known.firstUncommitted(gap.producerID, gap.offset)
		// A committed batch needs no marker of its own if the commit marker of what follows it will serve.
		if gap.offset < uncommitted && (uncommitted <= gap.next || gap.nextAborts) {
			gap.next = min(gap.next, uncommitted)
			due = append(due, gap)
		}
	}
	slices.SortStableFunc(due, func(a, b unended) int { return cmp.Compare(a.next, b.next) })
	for _, gap := range due {
		if offset := m.firstFree(gap.offset, placed); offset < gap.next {
			placed[offset] = batch.Marker{ProducerID: gap.producerID, ProducerEpoch: gap.epoch, Commit: true}
		}
	}
	var markers []placedMarker
	for _, offset := range slices.Sorted(maps.Keys(placed)) {
		markers = append(markers, placedMarker{placed[offset], offset})
	}
	return markers
}

func (m *lostMarkers) epochBefore(producerID, offset int64) (epoch int16) {
	for _, gap := range m.unended {
		if gap.producerID == producerID && gap.offset < offset {
			epoch = gap.epoch
		}
	}
	return epoch
}

func (m *lostMarkers) firstFree(after int64, placed map[int64]batch.Marker) int64 {
	for _, run := range m.lost {
		for offset := max(run.First, after+1); offset <= run.Last; offset++ {
			if _, taken := placed[offset]; !taken {
				return offset
			}
		}
	}
	return math.MaxInt64
}

// knownOutcomes gives the aborted transactions that can still be read, even if they may not be all.
func (e *Examination) knownOutcomes() outcomes {
	var known outcomes
	complete := e.log.saved != nil && e.evidence.OpenTransactions != nil
	for _, s := range e.segments {
		known.aborted = append(known.aborted, s.aborts...)
		complete = complete && (s.summary == nil || int64(len(s.aborts)) == s.summary.AbortedRows)
	}
	if !complete {
		return known
	}
	if open, err := e.evidence.OpenTransactions(e.log.saved.state); err == nil {
		known.below, known.open = e.log.checkpointed, open
	}
	return known
}
