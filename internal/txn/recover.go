package txn

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// Sighting is what one partition knows of one producer.
type Sighting struct {
	Target
	partition.ProducerInfo
}

func (s Sighting) producer() Producer { return Producer{s.ID, s.Epoch} }

// Recover must be called once, when the node has loaded every partition and serves no
// client yet. Before it lets any transaction resume, it mends what a power cut does to
// logs that are not synced, each of which loses a different tail:
//
//   - A transaction that a partition has open and the coordinator would never end, or
//     would end with another's outcome, is a stray. It is committed if the
//     coordinator's log says so, and otherwise aborted.
//   - A producer id that a partition has seen further than the coordinator has is
//     retired. Its producer must not commit what is left, and the epochs that the
//     coordinator would give out next may have been used already.
func (c *Coordinator) Recover(t *sched.Task, sightings iter.Seq[Sighting]) error {
	known, err := c.List(t)
	if err != nil {
		return err
	}
	strays, outrun := compare(known, sightings)
	committed, err := c.findCommits(t, strays)
	if err != nil {
		return err
	}
	// Retiring comes first, since ending a stray destroys the evidence for it.
	for _, id := range outrun {
		c.env.Logger.Warn("fencing a transactional producer, because the coordinator lost some of its history in a power cut", "transactional_id", id)
		if err := c.runtime.Do(t, id, func(m *machine, op *coord.Op) { m.retire(op, *m.byID[id]) }); err != nil {
			return err
		}
	}
	for _, stray := range strays {
		if err := c.endStray(t, stray, committed[stray.producer()]); err != nil {
			return err
		}
	}
	c.recovered.Store(true)
	return c.onEveryShard(t, (*machine).Loaded)
}

// compare finds the strays, and the transactional ids whose partitions have outrun them.
func compare(known []*Transaction, sightings iter.Seq[Sighting]) (strays []Sighting, outrun []string) {
	holders := make(map[int64]*Transaction, len(known))
	for _, x := range known {
		holders[x.Producer.ID] = x
	}
	outrunIDs := map[string]bool{}
	for seen := range sightings {
		x := holders[seen.ID]
		isStray := seen.TransactionStart >= 0 && (x == nil || !x.willEnd(seen))
		if isStray {
			strays = append(strays, seen)
		}
		if x != nil && (seen.Epoch > x.Producer.Epoch || isStray && seen.Epoch == x.Producer.Epoch) {
			outrunIDs[x.ID] = true
		}
	}
	return strays, slices.Sorted(maps.Keys(outrunIDs))
}

// willEnd reports whether the transaction that a partition has open is x's own.
func (x *Transaction) willEnd(seen Sighting) bool {
	writtenAt := x.Producer.Epoch
	if x.completing() && x.protocol == V2 {
		writtenAt--
	}
	target, enrolled := x.find(seen.Partition)
	return enrolled && target == seen.Target && seen.Epoch == writtenAt
}

// findCommits searches the coordinator's history for the strays. Only V2 leaves proof,
// as only there does an epoch name a single transaction.
func (c *Coordinator) findCommits(t *sched.Task, strays []Sighting) (map[Producer]bool, error) {
	if len(strays) == 0 {
		return nil, nil
	}
	committed := map[Producer]bool{}
	for _, stray := range strays {
		committed[stray.producer()] = false
	}
	note := func(record *batch.Record) bool {
		x, err := decodeValue(record.Value)
		if err != nil || !x.commits() || x.protocol != V2 {
			return true // loading has read every record, so an error means a tombstone
		}
		writer := Producer{x.Producer.ID, x.Producer.Epoch - 1}
		if x.previousProducerID != batch.NoProducerID {
			writer = Producer{x.previousProducerID, finalEpoch}
		}
		if _, isStray := committed[writer]; isStray {
			committed[writer] = true
		}
		return true
	}
	for _, shard := range c.runtime.Shards() {
		if err := shard.Log().Scan(t, 0, func(b batch.Batch) error { return b.Each(note) }); err != nil {
			return nil, err
		}
	}
	return committed, nil
}

// retire fences x's producer id for good, so that the next InitProducerId gets a new
// one. An open transaction is aborted, and a decided one keeps its outcome.
func (m *machine) retire(op *coord.Op, x Transaction) {
	if x.State == Ongoing {
		x = decide(op, x, false, V1, event.DecidedByRecovery)
	} else if !x.completing() {
		x.State, x.StartedAtMillis = Empty, -1
	}
	x.Producer.Epoch, x.lastEpoch, x.protocol = retiredEpoch, noEpoch, V1
	x.nextProducerID, x.previousProducerID = batch.NoProducerID, batch.NoProducerID
	m.store(op, x)
}

func (c *Coordinator) endStray(t *sched.Task, stray Sighting, commit bool) error {
	c.env.Logger.Warn("ending a transaction that a power cut left open",
		"topic", stray.Topic, "partition", stray.Index, "producer_id", stray.ID, "first_offset", stray.TransactionStart, "commit", commit)
	marker := Marker{Marker: batch.Marker{
		ProducerID: stray.ID, ProducerEpoch: stray.Epoch, Commit: commit, CoordinatorEpoch: max(stray.CoordinatorEpoch, 0),
	}}
	if err := cmp.Or(c.env.Markers.WriteMarkers(t, marker, []Target{stray.Target})...); err != nil {
		return fmt.Errorf("ending producer %d's transaction in %s-%d: %w", stray.ID, stray.Topic, stray.Index, err)
	}
	return nil
}
