package partition

import (
	"time"

	"github.com/weirmq/weir/internal/base/batch"
)

// Guard lets a batch open a transaction in a partition. The writer takes one, has
// the transaction coordinator confirm the transaction, and appends with it. If a
// marker for the producer arrives in between, the guard is void: the batch would
// otherwise open a transaction that nobody will ever end.
type Guard struct {
	taken  bool
	logEnd int64
	// bumpsEpochs marks the second generation of the transaction protocol.
	bumpsEpochs bool
	refusal     error
}

// Err is set if the partition already knows the writer to be fenced.
func (g Guard) Err() error { return g.refusal }

// MarkerGuard is what a marker is appended with. One that bumps the epoch ends a
// transaction of a lower epoch, so it is refused if one of its own is open: it is
// then a late copy, and that transaction is the producer's next.
func MarkerGuard(bumpsEpochs bool) Guard { return Guard{bumpsEpochs: bumpsEpochs} }

func (g Guard) holds(p *producer) bool { return g.taken && (p == nil || p.LastMarkerOffset < g.logEnd) }

// attempt is the lowest sequence that a producer unknown to the partition has tried.
// If that batch is turned away for a while, a later one must not overtake it.
type attempt struct {
	epoch          int16
	lowestSequence int32
	at             time.Time
}

// Guard begins a transactional write. needed is false when the producer's
// transaction is already open here, or its epoch is known to be stale, so that the
// coordinator need not be asked. bumpsEpochs is for the second generation of the
// transaction protocol, in which every transaction begins at sequence 0.
func (p *Partition) Guard(now time.Time, writer batch.Producer, bumpsEpochs bool) (guard Guard, needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.admitting().producers.byID[writer.ID]
	if known != nil && writer.Epoch < known.Epoch {
		return Guard{refusal: known.fences(writer.Epoch)}, false
	}
	if known != nil && writer.Epoch == known.Epoch && p.admitting().transactions.find(writer.ID) != nil {
		return Guard{}, false
	}
	p.noteAttempt(now, writer)
	return Guard{taken: true, logEnd: p.admitting().end, bumpsEpochs: bumpsEpochs}, true
}

// NoteAttempt is for a batch that is turned away before Produce, to be sent again. It keeps the producer's later ones behind it.
func (p *Partition) NoteAttempt(now time.Time, b batch.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.HasProducer() {
		p.noteAttempt(now, batch.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch(), BaseSequence: b.BaseSequence()})
	}
}

func (p *Partition) noteAttempt(now time.Time, writer batch.Producer) {
	table := &p.admitting().producers
	first, attempted := table.attempts[writer.ID]
	isLowest := !attempted || writer.Epoch > first.epoch || writer.Epoch == first.epoch && writer.BaseSequence < first.lowestSequence
	hasRoom := len(table.attempts) < MaxProducers && !p.env.Producers.Spent()
	if table.byID[writer.ID] == nil && writer.BaseSequence >= 0 && isLowest && (attempted || hasRoom) {
		if table.attempts == nil {
			table.attempts = map[int64]attempt{}
		}
		table.attempts[writer.ID] = attempt{writer.Epoch, writer.BaseSequence, now}
		p.chargeProducers()
	}
}

// Voided reports whether a marker for the producer has arrived since guard was taken.
func (p *Partition) Voided(producerID int64, guard Guard) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return guard.taken && !guard.holds(p.admitting().producers.byID[producerID])
}

// Admits tells whether Append would now take a batch from writer. The answer
// lasts only for a caller through which all of the partition's writes pass.
func (p *Partition) Admits(writer batch.Producer, guard Guard) error {
	b := batch.Build(writer, batch.None, batch.Record{})
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.admitting().admit(b, guard)
}
