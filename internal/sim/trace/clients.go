package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
)

func (b *builder) readProducer(e event.Event) bool {
	switch e := e.(type) {
	case client.Sent:
		told := Event{Kind: "send", Actor: e.Actor, firstSend: sendHeader(e.Messages[0].Headers)}
		if e.Attempt > 1 {
			told.Cause, told.Text = "retry", fmt.Sprintf("sends %s again (attempt %d)", showMessages(e.Messages), e.Attempt)
		}
		b.emit(told, &e.Partition)
	case client.Acked:
		told := Event{Kind: "write", Actor: e.Actor, Text: fmt.Sprintf("sends %s, and asks for no acknowledgement", showMessages(e.Messages))}
		if e.FirstOffset >= 0 {
			told.Offsets = span(e.FirstOffset, e.FirstOffset+int64(len(e.Messages))-1)
			told.Text = fmt.Sprintf("writes %s at %s", showMessages(e.Messages), b.offsets(e.Partition, told.Offsets...))
			b.reveal(e.Partition, slices.Max(told.Offsets))
		}
		b.emit(told, &e.Partition)
		b.putWriteBeforeReads()
	case client.SendFailed:
		told := Event{Kind: "send-failed", Actor: e.Actor, Error: e.Err.Error(), Text: fmt.Sprintf("has no success for %s: %s", showMessages(e.Messages), brief(e.Err))}
		told.firstSend = sendHeader(e.Messages[0].Headers)
		if e.Final {
			told.Cause, told.Text = "final", fmt.Sprintf("gives up %s: %s", showMessages(e.Messages), brief(e.Err))
		}
		b.emit(told, &e.Partition)
	case client.Transacted:
		told := Event{Kind: "transaction", Actor: e.Actor, Cause: string(e.Step), Text: string(e.Step) + "s its transaction"}
		switch {
		case e.Err != nil:
			told.Error, told.Text = e.Err.Error(), fmt.Sprintf("cannot %s its transaction: %s", e.Step, brief(e.Err))
		case e.Step == client.StepInit:
			told.Text = fmt.Sprintf("takes the transactional id %s, with epoch %d", e.TransactionalID, e.Epoch)
		case e.Step == client.StepBegin:
			told.Text = "begins a transaction"
			b.set("open", "actors", e.Actor, "transaction")
		default:
			b.set(nil, "actors", e.Actor, "transaction")
		}
		b.emit(told, nil)
	default:
		return false
	}
	return true
}

// putWriteBeforeReads moves the last event, a write, up to its append if that was at
// the same instant. A consumer may hear of a record before its producer does.
func (b *builder) putWriteBeforeReads() {
	last := len(b.events) - 1
	if !b.live || len(b.events[last].Offsets) == 0 {
		return
	}
	write := b.events[last]
	for i := last - 1; i >= 0 && b.events[i].AtMillis == write.AtMillis; i-- {
		if e := b.events[i]; e.Kind == "append" && e.Topic == write.Topic && *e.Partition == *write.Partition && slices.Contains(e.Offsets, write.Offsets[0]) {
			b.patch, write.Patch = write.Patch, nil // later changes stay where they were
			b.events = slices.Insert(b.events[:last], i+1, write)
			return
		}
	}
}

func (b *builder) readConsumer(e event.Event) bool {
	switch e := e.(type) {
	case client.Fetched:
		b.reveal(e.Partition, e.LastOffset)
		b.emit(Event{Kind: "fetch", Actor: e.Actor, Group: e.Group, Offsets: span(e.FirstOffset, e.LastOffset)}, &e.Partition)
	case client.Polled:
		b.polled(e)
	case client.Positioned:
		why := map[client.PositionCause]string{
			client.FromCommit: "the group's commit", client.FromSeek: "a seek", client.FromTruncation: "the new leader's log ends earlier",
			client.FromNoCommit: "there is no commit, so auto.offset.reset applies", client.FromOutOfRange: "its offset is out of range, so auto.offset.reset applies",
		}[e.Cause]
		b.set(e.Offset.Offset, "actors", e.Actor, "positions", Name(e.Partition))
		text := fmt.Sprintf("goes to %s: %s", b.offsets(e.Partition, e.Offset.Offset), why)
		b.emit(Event{Kind: "position", Actor: e.Actor, Group: e.Group, Offset: &e.Offset.Offset, Cause: string(e.Cause), Text: text}, &e.Partition)
	case client.Committed:
		for _, o := range e.Offsets {
			b.committed(e, o)
		}
	case client.Joining:
		b.emit(Event{Kind: "join", Actor: e.Actor, Group: e.Group, Text: fmt.Sprintf("asks to join %s: %s", e.Group, e.Reason)}, nil)
	case client.Rebalanced:
		b.rebalanced(e)
	case client.Left:
		told := Event{Kind: "leave", Actor: e.Actor, Group: e.Group, Text: "leaves " + e.Group}
		if e.TooSlow {
			told.Cause, told.Text = "too-slow", told.Text+": max.poll.interval.ms has passed without a poll"
		}
		b.emit(told, nil)
	default:
		return false
	}
	return true
}

func (b *builder) polled(e client.Polled) {
	var partitions []client.Partition
	for _, r := range e.Records {
		if !slices.Contains(partitions, r.Partition) {
			partitions = append(partitions, r.Partition)
		}
	}
	for _, p := range partitions {
		told := Event{Kind: "poll", Actor: e.Actor, Group: e.Group}
		for _, r := range e.Records {
			if r.Partition != p {
				continue
			} else if told.Offsets = append(told.Offsets, r.Offset); r.DeliveryCount > 0 {
				told.DeliveryCounts = append(told.DeliveryCounts, r.DeliveryCount)
			}
		}
		told.Text = "polls " + b.offsets(p, told.Offsets...)
		if told.DeliveryCounts == nil {
			b.set(slices.Max(told.Offsets)+1, "actors", e.Actor, "positions", Name(p))
		} else if counts := slices.Compact(slices.Clone(told.DeliveryCounts)); len(counts) > 1 || counts[0] > 1 {
			told.Text += fmt.Sprintf(" (delivery %s)", strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", ", then "))
		}
		b.emit(told, &p)
	}
}

func (b *builder) committed(e client.Committed, o client.Offset) {
	told := Event{Kind: "commit", Actor: e.Actor, Group: e.Group, Offset: &o.Offset, Cause: string(e.Cause)}
	key := e.Actor + " " + Name(o.Partition)
	last, before := b.told[key]
	switch what := b.offsets(o.Partition, o.Offset); {
	case e.Err != nil:
		told.Kind = "commit-failed"
		told.Error = e.Err.Error()
		told.Text = fmt.Sprintf("cannot commit %s: %s", what, brief(e.Err))
	case e.Cause == client.ByTransaction:
		told.Kind, told.Text = "commit-pending", fmt.Sprintf("sends %s to its transaction", what)
	case !before || last != o.Offset:
		b.told[key], told.Text = o.Offset, "commits "+what+map[client.CommitCause]string{
			client.ByInterval: " (auto commit)", client.ByRebalance: " (auto commit, before a rebalance)", client.ByClose: " (auto commit, on close)",
		}[e.Cause]
	}
	b.emit(told, &o.Partition)
}

func (b *builder) rebalanced(e client.Rebalanced) {
	names := func(partitions []client.Partition) []string {
		all := make([]string, len(partitions))
		for i, p := range partitions {
			all[i] = Name(p)
		}
		return all
	}
	b.actors[e.MemberID] = e.Actor
	b.set(names(e.Owned), "actors", e.Actor, "assigned")
	for _, p := range e.Partitions {
		if e.Change != client.Assigned {
			b.set(nil, "actors", e.Actor, "positions", Name(p))
		}
	}
	verb := map[client.Change]string{client.Assigned: "is assigned ", client.Revoked: "gives up ", client.Lost: "has lost "}[e.Change]
	nothing := map[bool]string{true: "nothing", false: "nothing new"}[len(e.Owned) == 0]
	b.emit(Event{Kind: string(e.Change), Actor: e.Actor, Group: e.Group, Text: verb + cmp.Or(strings.Join(names(e.Partitions), ", "), nothing)}, nil)
}

func (b *builder) readShare(e event.Event) bool {
	switch e := e.(type) {
	case event.ShareStarted:
		b.setCursor(e.Group, e.Partition, e.Offset, "start_offset")
		b.setShares(e.SharePartition, event.ShareRange{FirstOffset: e.Offset, LastOffset: e.Offset - 1}, "", "")
	case event.ShareAcquired:
		for _, r := range e.Ranges {
			b.reveal(e.Partition, r.LastOffset)
			b.setShares(e.SharePartition, r, "acquired", b.actors[e.Host])
			b.emit(Event{Kind: "acquire", Actor: b.actors[e.Host], Group: e.Group, Offsets: span(r.FirstOffset, r.LastOffset)}, &e.Partition)
		}
	case event.ShareChanged:
		b.shareChanged(e)
	case event.DeadLettered:
		offsets := span(e.FirstOffset, e.LastOffset)
		text := fmt.Sprintf("writes a dead letter for %s to %s", b.offsets(e.Partition, offsets...), Name(e.Target))
		b.emit(Event{Kind: "dead-letter", Actor: brokerName, Group: e.Group, Offsets: offsets, Text: text}, &e.Partition)
	case client.Acknowledged:
		if e.Err != nil {
			told := Event{Kind: "acknowledge-failed", Actor: e.Actor, Group: e.Group, Error: e.Err.Error()}
			for _, ack := range e.Acks {
				told.Offsets = append(told.Offsets, ack.Offset)
			}
			told.Text = fmt.Sprintf("cannot acknowledge %s: %s", b.offsets(e.Partition, told.Offsets...), brief(e.Err))
			b.emit(told, &e.Partition)
		}
	default:
		return false
	}
	return true
}

func (b *builder) shareChanged(e event.ShareChanged) {
	member, offsets := b.actors[e.MemberID], span(e.FirstOffset, e.LastOffset)
	b.setShares(e.SharePartition, e.ShareRange, e.State, map[bool]string{true: member}[e.State == "acquired"])
	told := Event{Kind: "acknowledge", Actor: member, Group: e.Group, Offsets: offsets, Cause: string(e.Cause)}
	what := b.offsets(e.Partition, offsets...)
	switch e.Cause {
	case event.ShareAccepted:
		told.Text = "accepts " + what
	case event.ShareRenewed:
		told.Text = "renews its lock on " + what
	case event.ShareRejected:
		told.Text = "rejects " + what
	case event.ShareReleased:
		told.Text = "releases " + what
		if e.State != "available" {
			told.Text += ", which is archived at the delivery limit"
		}
	case event.ShareGap:
	default:
		told.Kind, told.Actor = "share-state", brokerName
		told.Text = fmt.Sprintf("makes %s %s to %s: %s", what, e.State, e.Group, strings.ReplaceAll(string(e.Cause), "-", " "))
	}
	b.emit(told, &e.Partition)
}
