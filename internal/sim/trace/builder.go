package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

const brokerName = scenario.Broker

// builder walks a diary once.
type builder struct {
	scenario *scenario.Scenario
	entries  []diary.Entry
	entry    int // the one being read
	now      time.Duration
	live     bool // between Began and Ended

	first, state, patch State
	events              []Event

	// unseen has the indexes of each partition's Logged entries that are still to be shown.
	unseen map[client.Partition][]int
	ends   map[client.Partition]int64
	// actors finds an actor by its host or a member id.
	actors map[string]string
	// told is each actor's last commit of a partition, so that repeats stay silent.
	told map[string]int64
	// partitions is empty unless the scenario has a cluster.
	partitions []*replicated
}

func tell(s *scenario.Scenario, entries []diary.Entry) (State, []Event) {
	b := &builder{
		scenario: s, entries: entries, first: State{}, state: State{}, events: []Event{},
		unseen: map[client.Partition][]int{}, ends: map[client.Partition]int64{}, actors: map[string]string{}, told: map[string]int64{},
	}
	for i, entry := range entries {
		if e, ok := entry.Event.(diary.Logged); ok {
			b.unseen[e.Partition] = append(b.unseen[e.Partition], i)
		}
	}
	b.set(string(diary.Running), "broker", "status")
	for _, a := range s.Actors {
		b.set("waiting", "actors", a.Name, "status")
	}
	for _, g := range s.Groups {
		_, share := s.Reads(g.Name)
		b.set(map[bool]string{true: "share", false: "consumer"}[share], "groups", g.Name, "type")
	}
	for i, entry := range entries {
		b.entry = i
		if entry.At > b.now {
			b.showPending()
			b.flush()
			b.now = entry.At
		}
		if s.Cluster != nil {
			b.readCluster(entry.Event)
		}
		if e, ok := entry.Event.(diary.Logged); ok && len(b.unseen[e.Partition]) > 0 && b.unseen[e.Partition][0] == i {
			b.showNextChange(e.Partition)
		} else if !b.readRunner(entry.Event) && !b.readProducer(entry.Event) && !b.readConsumer(entry.Event) && !b.readShare(entry.Event) {
			b.readBroker(entry.Event)
		}
	}
	return b.first, b.events
}

// flush gives an event to changes that none has carried.
func (b *builder) flush() {
	if b.patch != nil {
		b.emit(Event{Kind: "state"}, nil)
	}
}

func (b *builder) emit(e Event, p *client.Partition) {
	if !b.live {
		return
	} else if p != nil {
		e.Topic, e.Partition = p.Topic, new(p.Index)
	}
	e.AtMillis = b.now.Milliseconds()
	e.entry = b.entry
	e.Patch = b.patch
	b.patch = nil
	b.events = append(b.events, e)
}

func (b *builder) readRunner(e event.Event) bool {
	switch e := e.(type) {
	case diary.Began:
		b.first.merge(b.patch)
		b.patch, b.live = nil, true
	case diary.Ended:
		b.showPending()
		b.flush()
		b.live = false
	case diary.Changed:
		b.changed(e)
	case diary.Processed:
		b.processed(e)
	case diary.Administered:
		b.administered(e)
	case diary.Described:
		for _, row := range e.Rows {
			format := "%s on %s: CURRENT-OFFSET %s, LOG-END-OFFSET %d, LAG %s"
			if e.Share {
				format = "%s on %s: START-OFFSET %s, log end %d, LAG %s"
			}
			text := fmt.Sprintf("describes "+format, e.Group, Name(row.Partition), orDash(row.Offset), row.End, orDash(row.Lag))
			b.emit(Event{Kind: "describe", Actor: "admin", Group: e.Group, Offset: &row.Offset, Text: text}, &row.Partition)
		}
	default:
		return false
	}
	return true
}

func changeInWords(status diary.Status) (kind, text string) {
	kind = map[diary.Status]string{
		diary.Running: "start", diary.Resumed: "resume", diary.Paused: "pause", diary.Stopped: "stop", diary.Crashed: "crash", diary.Failed: "fail",
	}[status]
	if status == diary.Crashed {
		return kind, "crashes"
	}
	return kind, kind + "s"
}

func (b *builder) changed(e diary.Changed) {
	told := Event{Actor: e.Actor}
	told.Kind, told.Text = changeInWords(e.Status)
	if e.Actor == scenario.Writer && b.now == 0 {
		told.Text = ""
	} else if e.Err != nil {
		told.Error, told.Text = e.Err.Error(), "fails: "+e.Err.Error()
	}
	if e.Status == diary.Resumed {
		e.Status = diary.Running
	}
	if e.Actor == brokerName {
		b.set(string(e.Status), "broker", "status")
	} else {
		b.set(string(e.Status), "actors", e.Actor, "status")
	}
	if e.Host != "" {
		b.actors[e.Host] = e.Actor
	} else if e.Status.Gone() && e.Actor != brokerName {
		for _, field := range []string{"assigned", "positions", "transaction"} {
			b.set(nil, "actors", e.Actor, field)
		}
	}
	b.emit(told, nil)
}

func (b *builder) processed(e diary.Processed) {
	told := Event{Kind: "process", Actor: e.Actor, Group: e.Group, Offset: &e.Offset, Text: fmt.Sprintf("processes %s (%s)", b.offsets(e.Partition, e.Offset), show(e.Key, e.Value))}
	if e.Failure == "" {
		count, _ := b.state.Get("groups", e.Group, "partitions", Name(e.Partition), "processed", number(e.Offset)).(int)
		b.setCursor(e.Group, e.Partition, count+1, "processed", number(e.Offset))
		if count > 0 {
			told.Text += " again"
		}
	} else {
		told.Kind, told.Cause = "process-failed", e.Failure
		told.Text = fmt.Sprintf("cannot process %s (%s): %s", b.offsets(e.Partition, e.Offset), show(e.Key, e.Value), e.Failure)
	}
	b.emit(told, &e.Partition)
}

func (b *builder) administered(e diary.Administered) {
	told := Event{Kind: e.Do, Actor: cmp.Or(e.Actor, "admin"), Group: e.Group, Topic: e.Topic}
	partition := Name(client.Partition{Topic: e.Topic, Index: e.Index()})
	told.Text = map[string]string{
		scenario.AddPartitions: fmt.Sprintf("adds %s to %s", Count(max(e.Count, 1), "partition"), e.Topic),
		scenario.DeleteRecords: fmt.Sprintf("deletes the records below offset %d of %s", e.Offset, partition),
		scenario.DeleteOffsets: fmt.Sprintf("deletes the offsets of %s for %s", e.Group, e.Topic),
		scenario.ResetOffsets:  fmt.Sprintf("sets the offset of %s for %s to %d", e.Group, partition, e.Offset),
	}[e.Do]
	if e.Err != nil {
		told.Kind = "refused"
		told.Cause = e.Do
		told.Error = e.Err.Error()
		told.Text = fmt.Sprintf("cannot do %s: %v", e.Do, e.Err)
	}
	if id, err := strconv.Atoi(e.Node); err == nil {
		told.Actor = scenario.NodeName(int32(id))
	} else if e.OnNode() {
		told.Actor = "admin"
	}
	b.emit(told, nil)
}

func (b *builder) readBroker(e event.Event) {
	switch e := e.(type) {
	case fault.Injected:
		text := map[fault.Action]string{
			fault.DropRequest: "its %s request is lost", fault.DropResponse: "its %s request is applied, and the response is lost",
			fault.Delay: "its %s request is held up", fault.DelayResponse: "the response to its %s request is held up",
			fault.Error: "its %s request is refused", fault.Disconnect: "its connection closes after a %s response",
		}[e.Action]
		api, _ := fault.APINamed(e.API)
		b.emit(Event{Kind: "fault", Actor: cmp.Or(b.actors[e.Host], "admin"), Cause: string(e.Action), Text: fmt.Sprintf(text, e.API), api: api}, nil)
	case event.Written:
		b.reveal(e.Partition, e.LastOffset)
		if e.Duplicate {
			text := fmt.Sprintf("knows the retry by its sequence number, and answers with %s", b.offsets(e.Partition, span(e.FirstOffset, e.LastOffset)...))
			b.emit(Event{Kind: "deduplicate", Actor: b.keeper(e.Partition), Offsets: span(e.FirstOffset, e.LastOffset), Text: text}, &e.Partition)
		}
	case event.MemberJoined:
		b.actors[e.MemberID] = b.actors[e.Host]
	case event.MemberLeft:
		why := map[event.LeaveReason]string{event.LeftSessionExpired: "its session has timed out", event.LeftRebalanceExpired: "it did not rejoin in time"}[e.Reason]
		if why != "" {
			text := fmt.Sprintf("removes %s from %s: %s", cmp.Or(b.actors[e.MemberID], e.MemberID), e.Group, why)
			b.emit(Event{Kind: "evict", Actor: brokerName, Group: e.Group, Cause: string(e.Reason), Text: text}, nil)
		}
	case event.RebalanceStarted:
		b.set(true, "groups", e.Group, "rebalancing")
	case event.RebalanceCompleted:
		b.set(nil, "groups", e.Group, "rebalancing")
		b.set(e.Generation, "groups", e.Group, "generation")
	case event.Committed:
		if e.ProducerID < 0 {
			b.setCursor(e.Group, e.Partition, e.Offset, "committed")
		} else {
			b.setCursor(e.Group, e.Partition, e.Offset, "pending")
			b.actors[fmt.Sprint("producer ", e.ProducerID)] = b.actors[e.Host]
		}
	case event.CommitDecided:
		b.setCursor(e.Group, e.Partition, nil, "pending")
		if !e.Aborted && !e.Superseded {
			b.setCursor(e.Group, e.Partition, e.Offset, "committed")
			b.emit(Event{Kind: "commit", Actor: b.actors[fmt.Sprint("producer ", e.ProducerID)], Group: e.Group, Offset: &e.Offset, Cause: string(client.ByTransaction)}, &e.Partition)
		}
	case event.OffsetRemoved:
		b.setCursor(e.Group, e.Partition, nil, "committed")
		text := fmt.Sprintf("forgets the commit of %s for %s: %s", e.Group, Name(e.Partition), e.Reason)
		b.emit(Event{Kind: "offset-removed", Actor: brokerName, Group: e.Group, Offset: &e.Offset, Cause: string(e.Reason), Text: text}, &e.Partition)
	case event.TransactionDecided:
		why := map[event.Decider]string{event.DecidedBySuccessor: "a new producer has taken the id", event.DecidedByTimeout: "it has timed out"}[e.By]
		if why != "" {
			b.emit(Event{Kind: "transaction-aborted", Actor: brokerName, Cause: string(e.By), Text: fmt.Sprintf("aborts the transaction of %s: %s", e.TransactionalID, why)}, nil)
		}
	}
}

// offsets words some offsets, with their partition unless the scenario has only one.
func (b *builder) offsets(p client.Partition, offsets ...int64) string {
	text := "offset " + Ranges(offsets)
	if len(offsets) > 1 {
		text = "offsets " + Ranges(offsets)
	}
	if len(b.unseen) > 1 || slices.ContainsFunc(b.scenario.Topics, func(t scenario.Topic) bool { return t.Partitions > 1 }) {
		text += " of " + Name(p)
	}
	return text
}
