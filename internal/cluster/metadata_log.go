package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

// metadataLog is this node's copy of the metadata's log, and how far the node has acted on it.
//
// One task replays what is committed, whichever node wrote it, and then enacts it. So enacted is at
// most replayed, and the catalog's image is the one at enacted.
type metadataLog struct {
	log        *partition.Partition
	settings   config.Values
	tableBytes int64

	mu       sched.Mutex
	state    *meta.State
	replayed int64
	enacted  int64
	// uncleaned has the enacted stretches whose deletions are still being carried out.
	uncleaned []stretch
	watchers  sched.Watchers // of enacted and uncleaned
}

func newMetadataLog(env Env) *metadataLog {
	m := &metadataLog{settings: env.Settings, tableBytes: env.TableBytes}
	m.mu.Init(env.Scope.Host(), sched.RankShard)
	return m
}

// metadataChanges is what a stretch of the log has done.
type metadataChanges struct {
	image *meta.Image
	end   int64
	// topics are those that it names; all is set if it cannot say. deleted has directory prefixes.
	topics  []string
	all     bool
	deleted map[string]bool
}

// replay reads on to the high watermark.
func (m *metadataLog) replay(t *sched.Task) (metadataChanges, error) {
	changes := metadataChanges{deleted: map[string]bool{}, end: m.replayed}
	var records []meta.Record
	scan := func(read batch.Batch) error {
		changes.end = read.NextOffset()
		return read.Each(func(r *batch.Record) bool {
			records = append(records, meta.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
			return true
		})
	}
	err := m.log.Scan(t, m.replayed, scan)
	// A copy of another node's compacted log may lack a deletion, so only all of it tells the truth.
	changes.all = m.state == nil || m.replayed < m.log.CompactedBelow()
	if changes.all && m.replayed > 0 {
		records = nil
		err = m.log.Scan(t, 0, scan)
	}
	if err != nil {
		return changes, fmt.Errorf("reading the metadata: %w", err)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if changes.all {
		m.state = meta.NewState(m.settings)
		m.state.LimitTables(m.tableBytes)
	}
	for _, record := range records {
		if err := m.state.Replay(record); err != nil {
			return changes, fmt.Errorf("%w: %w", errUnreadableMetadata, err)
		}
		if name, ok := record.Topic(); ok {
			changes.topics = append(changes.topics, name)
			changes.deleted[datadir.TopicPrefix(name)] = changes.deleted[datadir.TopicPrefix(name)] || record.Value == nil
		}
	}
	m.replayed = changes.end
	changes.image = m.state.Image()
	return changes, nil
}

var errUnreadableMetadata = errors.New("loading the metadata")

func (m *metadataLog) watch(s *sched.Signal) (unwatch func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers.Add(s)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watchers.Remove(s)
	}
}

// notify has those who wait look at their conditions again.
func (m *metadataLog) notify() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watchers.Notify()
}

// draft starts changes to the metadata as it stands at the offset returned.
func (m *metadataLog) draft() (*meta.Draft, int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Draft(), m.replayed
}

// position is an offset at or beyond that of the node's image.
func (m *metadataLog) position() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.replayed
}

func (m *metadataLog) enactedEnd() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.enacted
}

// writeAlone is for a node that has the log to itself.
func (m *metadataLog) writeAlone(t *sched.Task, change func(*meta.Draft)) error {
	draft, _ := m.draft()
	change(draft)
	receipt, err := m.log.Append(t.Now(), batchOfDraft(t.Now(), draft), partition.Guard{})
	if err != nil {
		return err
	}
	return m.log.AwaitCommit(t, receipt, t.Now().Add(coord.CommitTimeout))
}

func batchOfDraft(now time.Time, draft *meta.Draft) batch.Batch {
	var records []batch.Record
	for _, record := range draft.Records() {
		records = append(records, batch.Record{Timestamp: now.UnixMilli(), Key: record.Key, Value: record.Value})
	}
	if len(records) == 0 {
		return nil
	}
	return batch.Build(batch.Anonymous, batch.None, records...)
}

// stretch is the changes that end after one offset, and at or before another.
type stretch struct{ after, end int64 }

func (m *metadataLog) noteEnacted(end int64, needsCleanUp bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if needsCleanUp {
		m.uncleaned = append(m.uncleaned, stretch{m.enacted, end})
	}
	m.enacted = end
	m.watchers.Notify()
}

func (m *metadataLog) noteCleanedUp(end int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uncleaned = slices.DeleteFunc(m.uncleaned, func(s stretch) bool { return s.end == end })
	m.watchers.Notify()
}

// awaitEnacted waits until requests see the metadata up to an end.
func (m *metadataLog) awaitEnacted(t *sched.Task, end int64, deadline time.Time) error {
	return m.await(t, deadline, func() bool { return m.enacted >= end })
}

// awaitCleanedUp waits until what an enacted change deleted is gone.
func (m *metadataLog) awaitCleanedUp(t *sched.Task, end int64, deadline time.Time) error {
	return m.await(t, deadline, func() bool {
		return !slices.ContainsFunc(m.uncleaned, func(s stretch) bool { return s.after < end && end <= s.end })
	})
}

// await tests a condition under the lock, until it holds.
func (m *metadataLog) await(t *sched.Task, deadline time.Time, holds func() bool) error {
	var moved sched.Signal
	defer m.watch(&moved)()
	for {
		m.mu.Lock()
		isDone := holds()
		m.mu.Unlock()
		if isDone {
			return nil
		}
		if err := t.Wait(&moved, deadline); err != nil {
			return err
		}
	}
}
