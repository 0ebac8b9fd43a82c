package audit

import (
	"fmt"
	"slices"
	"strings"
)

// Wording is what is said of one kind and cause. In the explanation, {group} and
// {records} stand for the finding's own. Served is not processed, so none of them
// says what an application did with a record.
type Wording struct {
	Kind             Kind
	Cause            Cause
	Explanation, Fix string
}

const (
	fixStart      = "Set auto.offset.reset=earliest, or give the group weir.initial.offset so that the broker stores where it starts."
	fixIdempotent = "Commit more often to narrow it, and make processing idempotent or transactional to be rid of it."
	fixNone       = "None is needed if the application commits only what it has processed."
)

// Wordings lists every cause that each kind can have.
var Wordings = []Wording{
	{Skipped, ResetToLatest, "{group} had no usable commit and restarted at the end of the log, past {records}, which it never committed.", fixStart},
	{Skipped, FirstJoin, "{group} began at the end of the log, past {records}, written after it first asked to join.",
		"Wait until the consumer has its position before writing, or start the group at the earliest offset."},
	{Skipped, PartitionAdded, "{group} began a new partition at its end, past {records}, written before it learned of the partition.", fixStart},
	{Skipped, Retention, "{group} had not finished with {records} when retention or a deletion removed them.",
		"Keep records for longer than the group can fall behind or be stopped."},
	{Skipped, OffsetsExpired, "{group} lost its commit to expiry and restarted past {records}.",
		"Raise offsets.retention.minutes above the longest time that the group is stopped."},
	{Skipped, OffsetsDeleted, "{group} had its commit deleted and restarted past {records}.",
		"Reset the offsets to where the group should resume, rather than deleting them."},
	{Skipped, CommitPastServed, "{group} had its offset set past {records}, which it was never served.",
		"Commit only the offset after the last record processed. If this was meant, nothing is needed."},
	{Skipped, Seek, "{group} moved its position past {records}.", "Seek back to them, unless this was meant."},
	{Skipped, AbortedWithoutRewind, "{group} aborted a transaction whose input lay within {records}, and committed past them without fetching them again.",
		"After an abort, seek back to the committed offsets before polling again."},

	{Redelivered, Takeover, "{group} was served {records} again, as the previous owner had not finished with them when it went.", fixIdempotent},
	{Redelivered, Handover, "{group} was served {records} again after an orderly handover; the previous owner may only have prefetched them.", fixNone},
	{Redelivered, Rewind, "{group} went back, and was served {records} again.", "Make processing idempotent, unless this was meant."},
	{Redelivered, AbortedTransaction, "{group} was served {records} again after an aborted transaction.", fixNone},
	{Redelivered, OffsetsExpired, "{group} lost its commit to expiry, and was served {records} again.",
		"Raise offsets.retention.minutes above the longest time that the group is stopped."},
	{Redelivered, OffsetsDeleted, "{group} had its commit deleted, and was served {records} again.", "Make processing idempotent, unless this was meant."},
	{Redelivered, LockExpired, "{group} was served {records} again, as their lock lapsed before an acknowledgement.",
		"Acknowledge or renew sooner, take fewer records at a time, or raise share.record.lock.duration.ms."},

	{AtRisk, NoCommit, "{group} owns the partition and has committed nothing, so the next owner's auto.offset.reset decides the fate of {records}.",
		"Commit as soon as a partition is assigned, or give the group weir.initial.offset."},
	{AtRisk, BackwardCommit, "{group} committed a lower offset than before, so a restart would serve {records} again.",
		"Commit from one place, and only the offset below which everything is finished."},
	{AtRisk, CommitBeforeDeath, "{group} committed {records} just before the member died; the broker cannot know whether they had been processed.",
		"Commit only after processing, and turn auto commit off if records go to other threads."},

	{AbortedRead, ReadUncommitted, "{group} was served {records}, of an aborted transaction.", "Set isolation.level=read_committed."},

	{Archived, Rejected, "{group} rejected {records}, and will not be served them again.", "Give the group a dead-letter topic to keep such records."},
	{Archived, DeliveryLimit, "{group} ran out of attempts at {records}, and will not be served them again.",
		"Mend what fails on them, raise share.delivery.count.limit, or give the group a dead-letter topic."},

	{DuplicateWrite, NoIdempotence, "A producer without idempotence wrote {records}, with the same content as an earlier batch.", "Set enable.idempotence=true."},
	{DuplicateWrite, NewProducerID, "A producer wrote {records}, with the same content as an earlier batch under another producer id.",
		"Idempotence ends with the producer: use transactions, or give records ids by which consumers drop repeats."},
}

func (f *Finding) explain() {
	wording := Wordings[slices.IndexFunc(Wordings, func(w Wording) bool { return w.Kind == f.Kind && w.Cause == f.Cause })]
	group := fmt.Sprintf("Group %q", f.Group)
	if f.Group == "" {
		group = "A reader"
	}
	f.Explanation = strings.NewReplacer("{group}", group, "{records}", f.describeRecords()).Replace(wording.Explanation)
	f.Fix = wording.Fix
}

func (f *Finding) describeRecords() string {
	place := fmt.Sprintf("%s-%d", f.Topic, f.Partition)
	switch span := f.LastOffset - f.FirstOffset + 1; {
	case f.Records == 0:
		return fmt.Sprintf("whatever is written to %s from offset %d", place, f.FirstOffset)
	case span == 1:
		return fmt.Sprintf("offset %d of %s", f.FirstOffset, place)
	case span == f.Records:
		return fmt.Sprintf("offsets %d to %d of %s", f.FirstOffset, f.LastOffset, place)
	default:
		return fmt.Sprintf("%d records among offsets %d to %d of %s", f.Records, f.FirstOffset, f.LastOffset, place)
	}
}
