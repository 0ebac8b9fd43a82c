package broker

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

// metadataLog is this node's copy of the metadata. One task follows it and acts on what is
// committed, whichever node wrote that.
type metadataLog struct {
	log   *partition.Partition
	turns *sched.Semaphore // of those who change it, while this node is the controller

	mu        sched.Mutex
	state     *meta.State
	replayed  int64
	enacted   int64
	watchers  sched.Watchers // of enacted
	followUps []*sched.Scope
	turn      *turn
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

// replayMetadata reads on to the high watermark.
func (b *Broker) replayMetadata(t *sched.Task) (metadataChanges, error) {
	m := &b.metadataLog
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
	if changes.all = m.state == nil || m.replayed < m.log.CompactedBelow(); changes.all && m.replayed > 0 {
		records = nil
		err = m.log.Scan(t, 0, scan)
	}
	if err != nil {
		return changes, fmt.Errorf("reading the metadata: %w", err)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if changes.all {
		m.state = meta.NewState(b.options.Settings)
		m.state.LimitTables(b.options.tableBytes())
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
	m.replayed, changes.image = changes.end, m.state.Image()
	return changes, nil
}

var errUnreadableMetadata = errors.New("loading the metadata")

// followMetadata runs for as long as the node does.
func (b *Broker) followMetadata(t *sched.Task) {
	const retryDelay = 100 * time.Millisecond
	m := &b.metadataLog
	var moved sched.Signal
	m.log.Watch(&moved)
	defer m.log.Unwatch(&moved)
	for t.Err() == nil {
		if m.log.Bounds().HighWatermark <= m.enacted {
			_ = t.Wait(&moved, sched.Forever)
			continue
		}
		changes, err := b.replayMetadata(t)
		if errors.Is(err, errUnreadableMetadata) {
			b.retire(t, err)
			return
		} else if err != nil {
			_ = t.Sleep(retryDelay) // the partition has said why
			continue
		}
		if b.cluster != nil {
			if err := b.cluster.checkMembership(changes.image); err != nil {
				b.retire(t, err)
				return
			}
			// A replica is made or removed on the metadata's word, so no crash may take that word back.
			for m.log.Sync(t) != nil {
				if t.Sleep(retryDelay) != nil {
					return
				}
			}
		}
		m.noteEnacted(changes.end, b.enact(t, changes))
		// Its vote on the metadata may still be needed, for its own removal.
		if self := changes.image.Node(b.nodeID); self != nil && self.State == meta.Drained && self.Disk == b.cluster.identity.Load().Disk && b.Serving() {
			b.logger.Warn("this node has been removed, and no longer serves clients; stop it once `weir cluster list-endpoints --include-fenced-brokers` does not show it")
			b.serving.Cancel()
		}
	}
}

// retire sends clients away from a node that can no longer follow its cluster.
func (b *Broker) retire(t *sched.Task, reason error) {
	b.logger.Error("this node no longer serves clients", "reason", reason)
	if b.cluster != nil {
		b.cluster.replicas.HandOver(t)
	}
	b.serving.Cancel()
}

// Serving is false once the node is stopping, or has left its cluster.
func (b *Broker) Serving() bool { return !b.serving.Canceled() }

func (m *metadataLog) noteEnacted(end int64, followUp *sched.Scope) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.followUps = slices.DeleteFunc(m.followUps, (*sched.Scope).Canceled); followUp != nil {
		m.followUps = append(m.followUps, followUp)
	}
	m.enacted = end
	m.watchers.Notify()
}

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

// awaitEnacted waits until requests see the metadata up to end, and returns what may still be following from it.
func (m *metadataLog) awaitEnacted(t *sched.Task, end int64, deadline time.Time) ([]*sched.Scope, error) {
	var moved sched.Signal
	defer m.watch(&moved)()
	for {
		m.mu.Lock()
		enacted, followUps := m.enacted, slices.Clone(m.followUps)
		m.mu.Unlock()
		if enacted >= end {
			return followUps, nil
		}
		if err := t.Wait(&moved, deadline); err != nil {
			return nil, err
		}
	}
}

// draft starts changes to the metadata as it stands at the offset returned.
func (m *metadataLog) draft() (*meta.Draft, int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Draft(), m.replayed
}
