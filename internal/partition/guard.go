package partition

import (
	"time"

	"github.com/weirmq/weir/internal/batch"
)

// Guard lets a batch open a transaction in a partition. The writer takes one, has
// the transaction coordinator confirm the transaction, and appends with it. If a
// marker for the producer arrives in between, the guard is void: the batch would
// otherwise open a transaction that nobody will ever end.
type Guard struct {
	taken             bool
	logEnd            int64
	restartsSequences bool
}

func (g Guard) holds(p *producer) bool { return g.taken && (p == nil || p.LastMarkerOffset < g.logEnd) }

// attempt is the lowest sequence that a producer unknown to the partition has tried.
// If that batch is turned away at the coordinator, a later one must not overtake it.
type attempt struct {
	epoch          int16
	lowestSequence int32
	at             time.Time
}

// Guard begins a transactional write. needed is false when the producer's
// transaction is already open here, so that the coordinator need not be asked.
// restartsSequences is for the second generation of the transaction protocol, in which
// every transaction begins at sequence 0.
func (p *Partition) Guard(now time.Time, writer batch.Producer, restartsSequences bool) (guard Guard, needed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	table := &p.state.producers
	known := table.byID[writer.ID]
	if known != nil && known.Epoch == writer.Epoch && p.state.transactions.find(writer.ID) != nil {
		return Guard{}, false
	}
	first, attempted := table.attempts[writer.ID]
	isLowest := !attempted || writer.Epoch > first.epoch || writer.Epoch == first.epoch && writer.BaseSequence < first.lowestSequence
	if known == nil && writer.BaseSequence >= 0 && isLowest && (attempted || len(table.attempts) < MaxProducers) {
		if table.attempts == nil {
			table.attempts = map[int64]attempt{}
		}
		table.attempts[writer.ID] = attempt{writer.Epoch, writer.BaseSequence, now}
	}
	return Guard{taken: true, logEnd: p.state.end, restartsSequences: restartsSequences}, true
}

// Admits tells whether Append would now take a batch from writer. The answer
// lasts only for a caller through which all of the partition's writes pass.
func (p *Partition) Admits(writer batch.Producer, guard Guard) error {
	probe := batch.Build(writer, batch.None, batch.Record{})
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.admit(probe, guard)
}
