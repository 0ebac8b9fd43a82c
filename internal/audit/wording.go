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
	fixNone       = "None is needed if the application commits all that it has processed, and no more."
	fixMark       = "Set a mark with `weir audit --mark` before the test, and check with --since."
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

	{Redelivered, Takeover, "{group} was served {records} again, as the previous owner died before it had committed them.", fixIdempotent},
	{Redelivered, Eviction, "{group} was served {records} again, as a member that had them was put out of the group, or was too slow to poll.",
		"Finish each poll's records within max.poll.interval.ms and the session timeout: take fewer at a time, or raise those. Make processing idempotent."},
	{Redelivered, RefusedCommit, "{group} was served {records} again, as its commit of them was refused.",
		"Commit before giving partitions up, as in a rebalance listener, and make processing idempotent."},
	{Redelivered, Refetch, "{group} fetched {records} again, at or above its commit; it may only have prefetched them, or have gone back to retry.", fixNone},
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

	{AbortedRead, ReadUncommitted, "{group} was served {records}, of an aborted transaction.", "Set isolation.level=read_committed."},

	{Archived, Rejected, "{group} rejected {records}, and will not be served them again.", "Give the group a dead-letter topic to keep such records."},
	{Archived, DeliveryLimit, "{group} ran out of attempts at {records}, and will not be served them again.",
		"Mend what fails on them, raise share.delivery.count.limit, or give the group a dead-letter topic."},

	{DuplicateWrite, NoIdempotence, "A producer without idempotence wrote {records}, with the same content as an earlier write.", "Set enable.idempotence=true."},
	{DuplicateWrite, NewProducerID, "A producer wrote {records}, with the same content as an earlier write under another producer id.",
		"Idempotence ends with the producer: use transactions, or give records ids by which consumers drop repeats."},
}

var blindSpotWordings = []Wording{
	{unseen, AmbiguousReader, "{group} could not be followed through {records}, as its reader could not be told from others with its client id and address.",
		"Give each application a client.id of its own."},
	{unseen, Interrupted, "{group} could not be followed through {records}, as a node crashed, was out of reach or took the partition over, or the topic was created again.", fixMark},
	{unseen, WritesUnseen, "The write of {records} could not be compared with earlier ones, as a node had just crashed or taken the partition over.", fixMark},
	{unseen, deletedUnchecked, "{group} was served {records} under read_uncommitted, and the topic was deleted before they could be checked for aborted ones.",
		"Run the gate before deleting the topic."},
	{unseen, unreadable, "{group} was served {records} under read_uncommitted, and they could not be read to check for aborted ones.",
		"Set isolation.level=read_committed. Behind a proxy, let its own login read the topic."},
	{unseen, Bypassed, "{group} could not be followed through {records}, as a member or a tool reached the cluster without passing the proxy, or before it started.",
		"Point every member of the group, and every tool that sets its offsets, at this one proxy."},
	{unseen, CannotAsk, "{group} could not be followed through {records}, as the cluster did not answer the proxy's own questions.",
		"The proxy's log has the cause. Its login, from --command-config, needs to describe the group, and to describe and read its topics."},
	{unseen, UnknownProtocol, "{group} could not be followed through {records}, as the proxy does not follow its group protocol.",
		"Set group.protocol to classic or consumer."},
	{unseen, TooManyMembers, "{group} could not be followed through {records}, as there are more groups and members than the proxy keeps.",
		"Spread the applications over several proxies."},
	{unseen, Forgotten, "{group} could not be followed from {records} on, as there are more pairs of a group and a partition than the audit keeps.",
		"Test with fewer groups or partitions on one broker."},
}

func (f *Finding) explain() {
	wordings := Wordings
	if f.Kind == unseen {
		wordings = blindSpotWordings
	}
	wording := wordings[slices.IndexFunc(wordings, func(w Wording) bool { return w.Kind == f.Kind && w.Cause == f.Cause })]
	group := fmt.Sprintf("Group %q", f.Group)
	switch {
	case f.Group == "" && f.Topic == "":
		group = "The groups"
	case f.Group == "":
		group = "A reader"
	}
	f.Explanation = strings.NewReplacer("{group}", group, "{records}", f.describeRecords()).Replace(wording.Explanation)
	f.Fix = wording.Fix
	if f.Attempts > 0 {
		f.Explanation += fmt.Sprintf(" %d owners in a row have started at the same record. That usually means that the application "+
			"fails on it (a poison pill), cannot finish a batch in time, or never commits.", f.Attempts)
		f.Fix = "Look at that record with `weir trace`. Catch the failure and move the record to a dead-letter topic, take smaller batches, or commit."
	}
}

func (f *Finding) describeRecords() string {
	place := fmt.Sprintf("%s-%d", f.Topic, f.Partition)
	switch span := f.LastOffset - f.FirstOffset + 1; {
	case f.Topic == "":
		return "any topic"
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
