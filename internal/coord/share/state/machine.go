// Package state is the share coordinator's state machine: for each partition of each
// share group, the start offset and the ranges above it. One Machine serves one
// partition of __share_group_state, under the runtime of package coord.
//
// Every record is a whole snapshot. So a write may be repeated or overtaken without
// harm, a failed one is made good by the next, and compaction keeps the log short.
// All of a group's keys are in one shard, so that one commit covers a request.
package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/meta"
)

// Entry is a key with its snapshot.
type Entry struct {
	Key
	Snapshot
}

// Machine is the share state of one partition of __share_group_state.
type Machine struct {
	image func() *meta.Image
	// entries is by encoded key, which keeps a group's and a topic's together.
	entries ordered.Map[Entry]
	// lastEpoch is shared by all keys, so that a deleted key's epochs are not used again.
	lastEpoch int32
	// owing is the entries that have dead letters still to write.
	owing     ordered.Map[Key]
	remind    Reminder
	reminding bool
	// authorities has the latest epoch that each shard of the group coordinator has come with. It is not stored.
	authorities map[int32]int32
}

// Reminder has the leaders of some partitions load them, if they have not, and so write
// their dead letters. A new leader cannot know by itself which groups owe any.
type Reminder func(*sched.Task, []Key)

const reminderInterval = 2 * time.Second

// NewMachine returns an empty machine that reads topics and settings from image.
func NewMachine(image func() *meta.Image, remind Reminder) *Machine {
	return &Machine{image: image, entries: ordered.NewMap[Entry](), owing: ordered.NewMap[Key](), remind: remind, authorities: map[int32]int32{}}
}

// Authority is one term of one shard of the group coordinator.
type Authority struct {
	Shard int32 `json:"Shard"`
	Epoch int32 `json:"Epoch"`
}

// Heed refuses a group coordinator whose successor has been here. It may have found a
// group empty that has members by now.
func (m *Machine) Heed(from Authority) error {
	if from.Epoch < m.authorities[from.Shard] {
		return errcode.New(kerr.CoordinatorNotAvailable, "the group's coordinator has been replaced")
	}
	m.authorities[from.Shard] = from.Epoch
	return nil
}

// StateBytes implements coord.Sized.
func (m *Machine) StateBytes() int64 {
	const entryBytes = 400
	return int64(m.entries.Len()) * entryBytes
}

// Replay implements coord.Machine.
func (m *Machine) Replay(entry coord.Entry) error {
	key, err := decodeKey(entry.Key)
	if err != nil {
		return err
	}
	m.owing.Delete(string(entry.Key))
	if entry.Value == nil {
		m.entries.Delete(string(entry.Key))
		return nil
	}
	snapshot, err := decodeSnapshot(entry.Value)
	if err != nil {
		return err
	}
	m.entries.Set(string(entry.Key), Entry{key, snapshot})
	if slices.ContainsFunc(snapshot.Ranges, func(r window.Stored) bool { return r.State == window.Archiving }) {
		m.owing.Set(string(entry.Key), key)
	}
	m.lastEpoch = max(m.lastEpoch, snapshot.StateEpoch)
	return nil
}

// Loaded implements coord.Machine. It finishes a topic's deletion that a crash cut short, and dead letters.
func (m *Machine) Loaded(op *coord.Op) {
	m.TopicsDeleted(op)
	m.remindOfLetters(op)
}

// Get returns a key's snapshot. Without one, its start is Unresolved.
func (m *Machine) Get(key Key) (Snapshot, bool) {
	entry, found := m.entries.Get(string(key.encode()))
	if !found {
		entry.Start = Unresolved
	}
	return entry.Snapshot, found
}

// Group returns a group's entries, by topic id and partition.
func (m *Machine) Group(group string) []Entry {
	var entries []Entry
	prefix := string(groupPrefix(group))
	m.entries.Ascend(prefix, func(key string, entry Entry) bool {
		if !strings.HasPrefix(key, prefix) {
			return false
		}
		entries = append(entries, entry)
		return true
	})
	return entries
}

// Entries returns every group's entries.
func (m *Machine) Entries() []Entry { return m.entries.Values() }

func (m *Machine) remindOfLetters(op *coord.Op) {
	if keys := m.owing.Values(); len(keys) > 0 {
		op.Go("share-reminder", func(t *sched.Task) { m.remind(t, keys) })
	}
	m.reminding = false
	m.scheduleReminder(op)
}

func (m *Machine) scheduleReminder(op *coord.Op) {
	if m.owing.Len() > 0 && !m.reminding {
		m.reminding = true
		op.Schedule("letters", op.Now.Add(reminderInterval), m.remindOfLetters)
	}
}

func (m *Machine) put(op *coord.Op, key Key, s Snapshot) {
	s.createdAtMillis, s.writtenAtMillis = op.Now.UnixMilli(), op.Now.UnixMilli()
	if former, found := m.Get(key); found {
		s.createdAtMillis = former.createdAtMillis
	}
	op.Write(key.encode(), s.encode())
	m.scheduleReminder(op)
}

func (m *Machine) name(key Key) event.SharePartition {
	named := event.SharePartition{Group: key.Group, Partition: event.Partition{Index: key.Partition}}
	if topic := m.image().TopicByID(key.TopicID); topic != nil {
		named.Topic = topic.Name
	}
	return named
}

// admit refuses a new key that there is no topic or no room for.
func (m *Machine) admit(key Key) error {
	image := m.image()
	if image.TopicByID(key.TopicID) == nil {
		return kerr.UnknownTopicOrPartition
	}
	if limit := config.MaxSharePartitions.Get(image.Values()); m.entries.Len() >= limit {
		return errcode.New(kerr.PolicyViolation, "this share coordinator already tracks %d partitions; delete unused share groups or raise %s",
			limit, config.MaxSharePartitions.Name())
	}
	return nil
}

// Initialize lets a group fetch from partitions that it has been assigned. It leaves
// alone those that have state, and skips any whose topic is gone.
func (m *Machine) Initialize(op *coord.Op, entries []Entry) error {
	for _, entry := range entries {
		key := entry.Key
		if _, found := m.Get(key); found || m.image().TopicByID(key.TopicID) == nil {
			continue
		}
		if err := cmp.Or(m.admit(key), op.CheckRoom()); err != nil {
			return err
		}
		m.put(op, key, Snapshot{StateEpoch: m.lastEpoch + 1, Start: Unresolved})
	}
	return nil
}

// Claimant is a partition's leader that has read a key's state.
type Claimant struct {
	Key Key `json:"Key"`
	// StateEpoch is that of the state that it read.
	StateEpoch  int32 `json:"StateEpoch"`
	LeaderEpoch int32 `json:"LeaderEpoch"`
	// Start applies if the state has none yet. Policy is the value of share.auto.offset.reset that chose it.
	Start  int64  `json:"Start"`
	Policy string `json:"Policy"`
	// SurvivingEnd is where the log, as it was under the stored leader epoch, ends now.
	SurvivingEnd  int64 `json:"SurvivingEnd"`
	HighWatermark int64 `json:"HighWatermark"`
}

// Claim makes a leader the only writer of a key's state, and returns it.
func (m *Machine) Claim(op *coord.Op, c Claimant) (Snapshot, error) {
	s, found := m.Get(c.Key)
	switch {
	case !found || s.StateEpoch != c.StateEpoch:
		return s, kerr.FencedStateEpoch
	case s.Start == Unresolved:
		s.Start = c.Start
		op.Emit(event.ShareStarted{SharePartition: m.name(c.Key), Offset: c.Start, Policy: c.Policy})
	case s.Version != 0:
		// Without fsync, a power cut can take records that the group has finished. Other
		// records then get their offsets, and must not count as finished.
		s.cutAt(c.SurvivingEnd)
	}
	s.StateEpoch = m.lastEpoch + 1
	s.Version = 0
	s.LeaderEpoch = c.LeaderEpoch
	if s.Start <= c.HighWatermark {
		s.Version = 1
	}
	m.put(op, c.Key, s)
	return s, nil
}

// Save stores a claimant's snapshot, unless a later one came first.
func (m *Machine) Save(op *coord.Op, key Key, s Snapshot) error {
	former, found := m.Get(key)
	if !found || former.StateEpoch != s.StateEpoch {
		return kerr.FencedStateEpoch
	}
	// Versions wrap around, so they are compared by their difference.
	if s.Version-former.Version > 0 {
		m.put(op, key, s)
	}
	return nil
}

// Reset forgets all about a key but a new start offset, and fences its claimant.
func (m *Machine) Reset(op *coord.Op, key Key, start int64) error {
	former, found := m.Get(key)
	if !found {
		if err := m.admit(key); err != nil {
			return err
		}
	}
	start = max(start, Unresolved)
	m.put(op, key, Snapshot{StateEpoch: m.lastEpoch + 1, Start: start})
	op.Emit(event.ShareReset{SharePartition: m.name(key), Offset: start, Previous: former.Start})
	return nil
}

// Remove deletes a key's state.
func (m *Machine) Remove(op *coord.Op, key Key, reason event.RemovalReason) {
	op.Write(key.encode(), nil)
	op.Emit(event.ShareRemoved{SharePartition: m.name(key), Reason: reason})
}

// TopicsDeleted removes the state of topics that no longer exist.
func (m *Machine) TopicsDeleted(op *coord.Op) {
	image := m.image()
	for _, entry := range m.entries.Values() {
		if image.TopicByID(entry.TopicID) == nil {
			m.Remove(op, entry.Key, event.RemovedWithTopic)
		}
	}
}
