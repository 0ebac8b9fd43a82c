package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/event"
)

var abortTexts = map[event.Decider]string{
	event.DecidedByProducer:  "by its producer",
	event.DecidedBySuccessor: "as another producer took its transactional id",
	event.DecidedByTimeout:   "as it timed out",
	event.DecidedByRecovery:  "as its coordinator's log had lost writes",
	event.DecidedByFault:     "by an injected fault",
}

var shareTexts = map[event.ShareCause]string{
	event.ShareAccepted:      "accepted",
	event.ShareReleased:      "released",
	event.ShareRejected:      "rejected",
	event.ShareRenewed:       "its lock was renewed",
	event.ShareGap:           "reported as holding no record",
	event.ShareLockExpired:   "its lock expired",
	event.ShareSessionClosed: "its holder's session closed",
	event.ShareLimitLowered:  "the delivery limit was lowered",
	event.ShareAborted:       "passed over, as its transaction was aborted",
	event.ShareCompacted:     "passed over, as compaction had removed it",
	event.ShareTrimmed:       "removed from the log before it was finished",
	event.ShareLetterDone:    "no longer waits for a dead letter",
}

var commitRemovalTexts = map[event.RemovalReason]string{
	event.RemovedExpired:   "expired",
	event.RemovedOnRequest: "was deleted",
	event.RemovedWithGroup: "was deleted with the group",
}

var removalTexts = map[string]string{
	history.ByRetention:     "removed by retention",
	history.ByDeleteRecords: "removed by DeleteRecords",
	history.ByCompaction:    "removed by compaction",
	"":                      "removed by retention or DeleteRecords",
}

// addTexts gives each step its text.
func (r *RecordTrace) addTexts() {
	aborted := false
	r.eachStep(func(step *Step) {
		step.Text = step.describe()
		aborted = aborted || step.Kind == history.TransactionAborted
		if aborted && step.Kind == history.Served {
			step.Text += "; a read_committed consumer discards it"
		}
		if step.Inferred {
			step.Text += " (inferred)"
		}
	})
}

func (s *Step) describe() string {
	switch s.Kind {
	case history.Written:
		return s.describeWrite()
	case history.Retried:
		return "sent again by " + s.client() + ", and not stored again"
	case history.TransactionCommitted:
		return s.transaction() + " committed"
	case history.TransactionAborted:
		return strings.TrimSpace(s.transaction() + " was aborted " + abortTexts[event.Decider(s.Cause)])
	case history.Removed:
		return removalTexts[s.Cause]
	case history.Served:
		return "served to " + s.client()
	case history.Acquired:
		return fmt.Sprintf("attempt %d: delivered to %s", s.Attempt, s.client())
	case history.StateChanged:
		return s.describeShareChange()
	case history.DeadLettered:
		if s.LetterPartition == nil {
			return "its dead letter was written"
		}
		return fmt.Sprintf("its dead letter was written to %s-%d", s.LetterTopic, *s.LetterPartition)
	}
	if s.Position == nil {
		return string(s.Kind) // a newer node knows more kinds
	}
	return s.describeCommit(*s.Position)
}

func (s *Step) describeWrite() string {
	text := "written by " + s.client()
	if s.At == nil {
		text = "written; the history does not have this write"
	}
	if s.ProducerID != nil {
		text += fmt.Sprintf(", producer id %d", *s.ProducerID)
	}
	return text
}

func (s *Step) describeCommit(position int64) string {
	from := ""
	if s.Host != "" {
		from = ", from " + s.client()
	} else if s.ProducerID != nil {
		from = ", as its transaction committed"
	}
	switch s.Kind {
	case history.CommitPending:
		return fmt.Sprintf("a commit of offset %d waits for its transaction%s", position, from)
	case history.CommitAborted:
		return fmt.Sprintf("the commit of offset %d was aborted with its transaction", position)
	case history.MovedBack:
		return fmt.Sprintf("the group was moved back to offset %d%s", position, from)
	case history.CommitRemoved:
		return fmt.Sprintf("the commit of offset %d %s", position, commitRemovalTexts[event.RemovalReason(s.Cause)])
	case history.StartedAfter:
		return fmt.Sprintf("the group was set to start after it, at offset %d", position)
	}
	return fmt.Sprintf("passed by the commit of offset %d%s", position, from)
}

func (s *Step) describeShareChange() string {
	text := cmp.Or(shareTexts[event.ShareCause(s.Cause)], s.Cause)
	if s.Attempt > 0 && s.MemberID != "" {
		text = fmt.Sprintf("attempt %d: %s", s.Attempt, text)
	}
	switch s.State {
	case "available":
		return text + ", so it is available again"
	case "archiving":
		return text + ", so it waits for a dead letter"
	case "archived":
		return text + ", so it is archived"
	}
	return text
}

func (s *Step) transaction() string {
	if s.TransactionalID == "" {
		return "its transaction"
	}
	return fmt.Sprintf("its transaction (%.300q)", s.TransactionalID)
}

func (s *Step) client() string {
	if s.Host == "" {
		return "the broker"
	}
	text := fmt.Sprintf("client %.300q at %s", s.ClientID, strings.TrimPrefix(s.Host, "/"))
	if s.MemberID != "" {
		text += fmt.Sprintf(", member %.300s", s.MemberID)
	}
	return text
}
