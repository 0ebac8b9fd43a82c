package txn

import (
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
)

// machine holds the transactional ids of one partition of __transaction_state.
//
// Each id has one timer, under its own name: its timeout while it is Ongoing, the
// patience of its waiting requests while it is completing, and otherwise its expiry.
type machine struct {
	coordinator *Coordinator
	byID        map[string]*Transaction
	waiting     map[string][]waiter // not stored
	idBytes     int64               // of the keys of byID
	targetBytes int64               // of all their Targets
}

// StateBytes implements coord.Sized.
func (m *machine) StateBytes() int64 {
	const transactionBytes = 400
	return int64(len(m.byID))*transactionBytes + m.idBytes
}

// LiveBytes implements coord.Busy.
func (m *machine) LiveBytes() int64 { return m.targetBytes }

func bytesOf(targets []Target) int64 {
	const targetBytes = 64
	var bytes int
	for _, target := range targets {
		bytes += targetBytes + len(target.Topic)
	}
	return int64(bytes)
}

// Replay implements coord.Machine.
func (m *machine) Replay(entry coord.Entry) error {
	id, err := decodeKey(entry.Key)
	if err != nil {
		return err
	}
	if former := m.byID[id]; former != nil {
		m.idBytes -= int64(len(id))
		m.targetBytes -= bytesOf(former.Targets)
	}
	if entry.Value == nil {
		delete(m.byID, id)
		return nil
	}
	x, err := decodeValue(entry.Value)
	if err != nil {
		return err
	}
	x.ID, x.offset = id, entry.Offset
	m.byID[id] = x
	m.idBytes += int64(len(id))
	m.targetBytes += bytesOf(x.Targets)
	return nil
}

// Loaded implements coord.Machine.
func (m *machine) Loaded(op *coord.Op) {
	if !m.coordinator.recovered.Load() {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(m.byID)) {
		m.pursue(op, m.byID[id])
	}
}

// store writes x as its id's state, and returns what the machine now holds.
func (m *machine) store(op *coord.Op, x Transaction) *Transaction {
	x.updatedAtMillis = op.Now.UnixMilli()
	op.Write(encodeKey(x.ID), x.encode())
	return m.byID[x.ID]
}

// advance stores x and sets off whatever follows from its state.
func (m *machine) advance(op *coord.Op, x Transaction) { m.pursue(op, m.store(op, x)) }

func (m *machine) pursue(op *coord.Op, x *Transaction) {
	switch {
	case x.completing():
		op.Cancel(x.ID)
		m.startMarkers(op, x)
	case x.State == Ongoing:
		op.Schedule(x.ID, time.UnixMilli(x.StartedAtMillis+int64(x.TimeoutMillis)), func(op *coord.Op) {
			m.advance(op, decide(op, *x, false, V2, event.DecidedByTimeout))
		})
	default:
		idle := config.TransactionalIDExpiration.Get(m.settings())
		op.Schedule(x.ID, time.UnixMilli(x.updatedAtMillis).Add(idle), func(op *coord.Op) {
			op.Write(encodeKey(x.ID), nil)
			op.Emit(event.TransactionalIDExpired{Transactor: x.transactor()})
		})
	}
}

func (m *machine) settings() config.Values { return m.coordinator.env.Image().Values() }
