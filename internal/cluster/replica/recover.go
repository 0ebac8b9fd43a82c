package replica

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// recovery folds one replica's records, in the journal's order, into its log.
//
// A snapshot is written before the segments that it describes are synced, and the records
// before it are kept until they are. So the log resumes from the last snapshot that the
// segments reach. If they reach none, the replica keeps its votes and entries, and waits for a copy (mend.go).
type recovery struct {
	log *memoryLog
	// snapshots are those from which the log can resume, oldest first.
	snapshots []snapshot
}

func (r *recovery) follow(record journalRecord) error {
	log := r.log
	log.hardState = record.hardState
	if len(record.snapshot) > 0 {
		at, err := decodeSnapshot(record.snapshot)
		if err != nil {
			return err
		}
		term, err := log.Term(at.index)
		if err != nil || term != at.term {
			log.resetTo(at.index, at.term)
			r.snapshots = nil
		}
		log.truncateAfter(at.index)
		r.snapshots = append(r.snapshots, at)
	}
	// What comes before the first snapshot is what trimming has left of older records.
	if len(r.snapshots) > 0 && len(record.entries) > 0 {
		first := record.entries[0].GetIndex()
		if first <= log.compactedIndex || first > log.lastIndex()+1 {
			return fmt.Errorf("entry %d does not follow entry %d", first, log.lastIndex())
		}
		log.append(record.entries)
	}
	return nil
}

// recover reads the group's records, and tells whether there were any.
func (g *Group) recover() (found bool, err error) {
	if g.node.started.Load() {
		return false, nil
	}
	log := &g.log
	recovered := recovery{log: log}
	err = g.node.env.Journal.Recovered(g.key.inJournal(), func(payload []byte) error {
		record, err := decodeRecord(&kbin.Reader{Src: bytes.Clone(payload)})
		if err != nil || record.id != g.id {
			return err
		}
		found = true
		return recovered.follow(record)
	})
	if err != nil || !found {
		return found, cmp.Or(err, g.partition.Damage()) // without Raft's state, it cannot tell what a copy must hold
	}
	end := g.partition.Bounds().HighWatermark
	for _, at := range slices.Backward(recovered.snapshots) {
		if at.end <= end && !g.partition.IsCondemned() {
			recovered.resumeFrom(at)
			return true, nil
		}
	}
	damage := cmp.Or(g.partition.Damage(), fmt.Errorf("its segments end at offset %d, before what the journal says that they hold", end))
	// A node acts on its metadata before it can reach another.
	if len(recovered.snapshots) == 0 || g.key.isMetadata() {
		return true, damage
	}
	g.partition.Condemn(damage)
	recovered.resumeFrom(recovered.snapshots[0]) // which asks the least of a copy
	return true, nil
}

func (r *recovery) resumeFrom(at snapshot) {
	log := r.log
	log.applied = at
	log.compactThrough(at.index)
	log.hardState.commit = min(max(log.hardState.commit, at.index), log.lastIndex())
}

// Needs learns from the journal of a stopped node how far each replica's segments must reach for it to be sound.
type Needs map[replicaInJournal]*recovery

type replicaInJournal struct {
	key journal.Key
	id  ID
}

// Follow takes the journal's records in order. It passes over those that it cannot use, as around damage.
func (n Needs) Follow(key journal.Key, payload []byte) {
	if key != (Key{Topic: key.Topic, Index: key.Index}).inJournal() {
		return
	}
	record, err := decodeRecord(&kbin.Reader{Src: bytes.Clone(payload)})
	if err != nil {
		return
	}
	replica := replicaInJournal{key, record.id}
	if n[replica] == nil {
		n[replica] = &recovery{log: &memoryLog{nodeBytes: new(atomic.Int64)}}
	}
	_ = n[replica].follow(record)
}

// End is the offset that a replica's segments must reach.
func (n Needs) End(key Key, id ID) int64 {
	recovered := n[replicaInJournal{key.inJournal(), id}]
	if recovered == nil || len(recovered.snapshots) == 0 {
		return 0
	}
	return recovered.snapshots[0].end
}

// Staged are the batches that a replica's Raft log has only pointers to.
func (n Needs) Staged(key Key, id ID) (staged []seglog.Staged) {
	recovered := n[replicaInJournal{key.inJournal(), id}]
	if recovered == nil {
		return nil
	}
	for _, e := range recovered.log.entries {
		if isPointer(e) {
			staged = append(staged, pointerOf(e))
		}
	}
	return staged
}
