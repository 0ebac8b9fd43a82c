package txn

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Sighting is what one partition knows of one producer.
type Sighting struct {
	Target
	partition.ProducerInfo
}

type stray struct {
	Sighting
	commit bool
}

// Recover must be called once on a lone node, when it has loaded every partition and
// serves no client yet. Before it lets any transaction resume, it mends what a power cut
// does to logs that are not synced, each of which loses a different tail:
//
//   - A transaction that a partition has open and the coordinator would never end, or
//     would end with another's outcome, is a stray. It is committed if the
//     coordinator's log says so, and otherwise aborted.
//   - A producer id whose present epoch is known to have lost writes, or that a
//     partition has seen at a later one, is retired. Its producer must not commit what
//     is left, and the epochs that would come next may have been used already.
func (c *Coordinator) Recover(t *sched.Task, sightings iter.Seq[Sighting]) error {
	known, err := c.List(t)
	if err != nil {
		return err
	}
	strays, contradicted := c.compare(known, sightings)
	if err := c.findOutcomes(t, strays); err != nil {
		return err
	}
	// Retiring comes first, since ending a stray destroys the evidence for it.
	for _, id := range contradicted {
		c.env.Logger.Warn("fencing a transactional producer, because a power cut has lost some of its history", "transactional_id", id)
		if err := c.runtime.Do(t, id, func(m *machine, op *coord.Op) { m.retire(op, *m.byID[id]) }); err != nil {
			return err
		}
	}
	for _, stray := range strays {
		if err := c.endStray(t, stray); err != nil {
			return err
		}
	}
	c.recovered.Store(true)
	_, err = coord.Gather(t, c.runtime, func(m *machine, op *coord.Op) []struct{} {
		m.Loaded(op)
		return nil
	})
	return err
}

// compare finds the strays, and the transactional ids that their partitions contradict.
func (c *Coordinator) compare(known []*Transaction, sightings iter.Seq[Sighting]) (strays []stray, contradicted []string) {
	holders := make(map[int64]*Transaction, len(known))
	for _, x := range known {
		holders[x.Producer.ID] = x
		if x.State == Ongoing && slices.ContainsFunc(x.Targets, c.hasShrunk) {
			contradicted = append(contradicted, x.ID)
		}
	}
	for seen := range sightings {
		x := holders[seen.ID]
		isStray := seen.TransactionStart >= 0 && (x == nil || !x.includes(seen))
		if isStray {
			strays = append(strays, stray{Sighting: seen})
		}
		if x != nil && (seen.Epoch > x.Producer.Epoch || isStray && seen.Epoch == x.Producer.Epoch || x.hasEndedIn(seen)) {
			contradicted = append(contradicted, x.ID)
		}
	}
	slices.Sort(contradicted)
	return strays, slices.Compact(contradicted)
}

func (c *Coordinator) hasShrunk(target Target) bool {
	end := c.env.HighWatermark(target)
	return end != UnknownOffset && end < target.enrolledAt
}

// hasEndedIn reports whether a partition has the marker of a transaction that x holds open.
func (x *Transaction) hasEndedIn(seen Sighting) bool {
	target, enrolled := x.find(seen.Partition)
	return x.State == Ongoing && enrolled && target.TopicID == seen.TopicID &&
		target.enrolledAt != UnknownOffset && seen.LastMarkerOffset >= target.enrolledAt
}

// includes reports whether the transaction that a partition has open is x's own.
func (x *Transaction) includes(seen Sighting) bool {
	writtenAt := x.Producer.Epoch
	if x.completing() && x.protocol == V2 {
		writtenAt--
	}
	target, enrolled := x.find(seen.Partition)
	inPlace := target.enrolledAt == UnknownOffset || seen.LastMarkerOffset < target.enrolledAt && target.enrolledAt <= seen.TransactionStart
	return enrolled && target.TopicID == seen.TopicID && seen.Epoch == writtenAt && inPlace
}

// findOutcomes searches the coordinator's history for each stray's last word.
func (c *Coordinator) findOutcomes(t *sched.Task, strays []stray) error {
	if len(strays) == 0 {
		return nil
	}
	byProducerID := map[int64][]*stray{}
	for i := range strays {
		byProducerID[strays[i].ID] = append(byProducerID[strays[i].ID], &strays[i])
	}
	note := func(record *batch.Record) bool {
		x, err := decodeValue(record.Value)
		if err != nil {
			return true // loading has read every record, so this is a tombstone
		}
		for _, s := range byProducerID[x.Producer.ID] {
			// Under V2 the epoch is proof enough, should compaction have removed the decision.
			if x.includes(s.Sighting) || x.complete() && x.protocol == V2 && x.Producer.Epoch-1 == s.Epoch {
				s.commit = x.commits()
			}
		}
		return true
	}
	for _, shard := range c.runtime.Shards() {
		if err := shard.Log().Scan(t, 0, func(b batch.Batch) error { return b.Each(note) }); err != nil {
			return err
		}
	}
	return nil
}

// retire fences x's producer id for good, so that the next InitProducerId gets a new
// one. An open transaction is aborted, and a decided one keeps its outcome.
func (m *machine) retire(op *coord.Op, x Transaction) {
	if x.State == Ongoing {
		x = decide(op, x, false, V1, event.DecidedByRecovery)
	} else if !x.completing() {
		x.State, x.StartedAtMillis = Empty, -1
	}
	x.Producer.Epoch = retiredEpoch
	x.lastEpoch = noEpoch
	x.protocol = V1
	x.nextProducerID, x.previousProducerID = batch.NoProducerID, batch.NoProducerID
	m.store(op, x)
}

func (c *Coordinator) endStray(t *sched.Task, stray stray) error {
	c.env.Logger.Warn("ending a transaction that a power cut left open",
		"topic", stray.Topic, "partition", stray.Index, "producer_id", stray.ID, "first_offset", stray.TransactionStart, "commit", stray.commit)
	marker := Marker{Marker: batch.Marker{
		ProducerID: stray.ID, ProducerEpoch: stray.Epoch, Commit: stray.commit, CoordinatorEpoch: max(stray.CoordinatorEpoch, 0),
	}}
	if err := cmp.Or(c.env.Markers.WriteMarkers(t, marker, []Target{stray.Target})...); err != nil {
		return fmt.Errorf("ending producer %d's transaction in %s-%d: %w", stray.ID, stray.Topic, stray.Index, err)
	}
	return nil
}
