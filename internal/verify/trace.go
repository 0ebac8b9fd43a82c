package verify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
	"github.com/weirmq/weir/internal/sim/verdict"
)

// Besides the broker's events, a run's history has an entryList that was written, a processState, an
// ending, the *strike, and these.
type (
	// assignmentStep is all that an incarnation now owns of the input.
	assignmentStep struct{ partitions []int32 }
	// commitStep is a commit that has taken effect.
	commitStep struct {
		event.Partition
		offset int64
	}
	// effectStep is an entry's effect as it is first seen, after so many earlier ones.
	effectStep struct {
		entry   *entry
		earlier int
	}
)

// rememberEffect credits an effect to the incarnation that was last served the record. It is dated
// when it was seen, or at that incarnation's end if that came first.
func (r *run) rememberEffect(e *entry, earlier int) {
	at := time.Now()
	var by *incarnation
	deliveries := r.historyOf(e).deliveries
	if len(deliveries) > 0 {
		by = deliveries[len(deliveries)-1].by
		if by.state == gone {
			at = by.endedAt.Add(-time.Nanosecond)
		}
	}
	r.remember(at, by, effectStep{e, earlier})
}

// traceBuilder turns a run's history into the events of a trace.
type traceBuilder struct {
	run   *run
	trace *trace.Trace
	group string
	now   moment
	patch trace.State
	// shareStarts has each partition's first offset that a share group has not finished.
	shareStarts map[int32]int64
	shareDone   map[verdict.Place]bool
}

// buildTrace returns the run as the playground's player takes it. The caller holds the watch's mutex.
func (r *run) buildTrace(result *Result, t tally) *trace.Trace {
	p := &traceBuilder{run: r, group: r.group, patch: trace.State{}, shareStarts: map[int32]int64{}, shareDone: map[verdict.Place]bool{}}
	if p.group == "" {
		p.group = "application"
	}
	p.trace = &trace.Trace{
		Name: "verify-" + result.Disturbance, Title: fmt.Sprintf("weir verify, %s: %s", result.Disturbance, result.Verdict), Seed: r.seed,
		DurationMillis: time.Since(r.began).Milliseconds(), Takeaway: result.Fix,
		Actors: []trace.Actor{}, Settings: []trace.Setting{}, Events: []trace.Event{}, Unmet: []string{},
		Outcome: map[string]*verdict.Group{p.group: r.outcome(t)}, Writes: map[string]*verdict.Topic{},
	}
	p.setStage()
	p.step(0, "The application starts", "It has a fresh broker. Times are real. Each effect is shown when it was first seen, which may be after its commit.")
	moments := slices.Clone(r.moments)
	slices.SortStableFunc(moments, func(a, b moment) int { return a.at.Compare(b.at) })
	for _, next := range moments {
		p.now = next
		p.showProcess()
		p.showRecords()
	}
	summary := "Every record has the effects that were expected."
	if result.Verdict != Pass {
		summary = result.Explanation
	}
	p.step(p.trace.DurationMillis, "The verdict: "+string(result.Verdict), summary)
	for i, step := range p.trace.Steps {
		after := slices.IndexFunc(p.trace.Events, func(e trace.Event) bool { return e.AtMillis > step.AtMillis })
		if after < 0 {
			after = len(p.trace.Events)
		}
		p.trace.Steps[i].Events = after
	}
	return p.trace
}

func (r *run) outcome(t tally) *verdict.Group {
	places := func(entries entryList) []verdict.Place {
		list := []verdict.Place{}
		for _, e := range entries {
			list = append(list, verdict.Place{Topic: r.Topic, Partition: e.partition, Offset: e.offset})
		}
		return list
	}
	group := &verdict.Group{Lost: places(t.lost), Duplicated: places(t.duplicated), Waiting: places(t.owed), Reasons: []verdict.Reason{}}
	group.Once = len(r.found.Counts) - len(t.duplicated)
	explain := func(kind string, e *entry, told diagnosis) {
		group.Reasons = append(group.Reasons, verdict.Reason{
			Kind: kind, Cause: string(told.cause), Topic: r.Topic, Partition: e.partition,
			FirstOffset: e.offset, LastOffset: e.offset, Explanation: strings.TrimSuffix(told.story, "."),
		})
	}
	for _, e := range t.lost {
		explain("lost", e, r.explainLoss(e, len(t.lost)))
	}
	for _, e := range t.duplicated {
		explain("duplicated", e, r.explainDuplicate(e))
	}
	return group
}

func (p *traceBuilder) setStage() {
	r := p.run
	actorType, groupType := scenario.Consumer, "consumer"
	if r.shares() {
		actorType, groupType = scenario.ShareConsumer, "share"
	}
	p.set("running", "broker", "status")
	p.set(groupType, "groups", p.group, "type")
	for _, inc := range r.current {
		if inc != nil {
			p.trace.Actors = append(p.trace.Actors, trace.Actor{Name: inc.name(), Type: actorType, Group: p.group, Topics: []string{r.Topic}, Config: scenario.Settings{}})
			p.set("waiting", "actors", inc.name(), "status")
		}
	}
	for index := range int32(r.Partitions) {
		p.showPartition(index, 0)
	}
	p.trace.State = p.patch
	p.patch = trace.State{}
}

func (p *traceBuilder) showPartition(index int32, end int64) {
	p.set(trace.State{"topic": p.run.Topic, "partition": index, "start_offset": 0, "high_watermark": end, "last_stable_offset": end}, "partitions", p.name(index))
}

func (p *traceBuilder) name(index int32) string {
	return trace.Name(event.Partition{Topic: p.run.Topic, Index: index})
}

// set changes the state with the next event.
func (p *traceBuilder) set(value any, path ...string) {
	level := p.patch
	for _, name := range path[:len(path)-1] {
		if level[name] == nil {
			level[name] = trace.State{}
		}
		level = level[name].(trace.State)
	}
	level[path[len(path)-1]] = value
}

func (p *traceBuilder) setCursor(index int32, value any, path ...string) {
	p.set(value, append([]string{"groups", p.group, "partitions", p.name(index)}, path...)...)
}

func (p *traceBuilder) millis() int64 { return p.now.at.Sub(p.run.began).Milliseconds() }

func (p *traceBuilder) emit(e trace.Event) {
	if e.Actor == "" && p.now.incarnation != nil {
		e.Actor = p.now.incarnation.name()
	}
	if e.Partition != nil {
		e.Topic = p.run.Topic
		e.Group = p.group
	}
	e.AtMillis = p.millis()
	e.Patch = p.patch
	p.patch = trace.State{}
	p.trace.Events = append(p.trace.Events, e)
}

func (p *traceBuilder) step(atMillis int64, title, text string) {
	p.trace.Steps = append(p.trace.Steps, trace.Step{AtMillis: atMillis, Title: title, Text: text})
}

func (p *traceBuilder) showProcess() {
	inc := p.now.incarnation
	switch what := p.now.what.(type) {
	case *strike:
		p.emit(trace.Event{Kind: "disturbance", Actor: "verify", Text: "strikes: " + what.what})
		p.step(p.millis(), "The disturbance", strings.ToUpper(what.what[:1])+what.what[1:]+".")
	case processState:
		shown := map[processState]struct{ kind, status, text string }{
			running: {"start", "running", "runs"}, frozen: {"pause", "paused", "is frozen"}, stopping: {"signal", "running", "is sent SIGTERM"},
		}[what]
		p.set(shown.status, "actors", inc.name(), "status")
		p.emit(trace.Event{Kind: shown.kind, Text: shown.text})
	case ending:
		kind, status := "crash", "crashed"
		if what == terminated {
			kind, status = "stop", "stopped"
		}
		p.set(trace.State{"status": status, "assigned": nil, "positions": nil}, "actors", inc.name())
		p.emit(trace.Event{Kind: kind, Text: string(what)})
	case assignmentStep:
		names := []string{}
		for _, index := range what.partitions {
			names = append(names, p.name(index))
		}
		p.set(names, "actors", inc.name(), "assigned")
		p.emit(trace.Event{Kind: "assign", Group: p.group, Text: fmt.Sprintf("is assigned [%s]", strings.Join(names, ", "))})
	case event.MemberLeft:
		if what.Reason == event.LeftOnRequest || what.Reason == event.LeftForNow {
			p.emit(trace.Event{Kind: "leave", Group: p.group, Text: "leaves the group"})
			return
		}
		p.emit(trace.Event{Kind: "evict", Actor: scenario.Broker, Group: p.group, Text: fmt.Sprintf("removes a member of %s from the group: %s", inc.name(), what.Reason)})
	case event.TransactionDecided:
		p.emit(trace.Event{Kind: "transaction-aborted", Text: fmt.Sprintf("has its transaction aborted, by the %s", what.By)})
	}
}

func (p *traceBuilder) showRecords() {
	switch what := p.now.what.(type) {
	case entryList:
		p.showWritten(what)
	case event.Fetching:
		p.set(what.Offset, "actors", p.now.incarnation.name(), "positions", p.name(what.Index))
		p.emit(trace.Event{Kind: "position", Partition: &what.Index, Offset: &what.Offset, Text: fmt.Sprintf("finds no commit, and starts at offset %d of %s", what.Offset, p.name(what.Index))})
	case event.Served:
		if what.Topic == p.run.Topic {
			p.set(what.LastOffset+1, "actors", p.now.incarnation.name(), "positions", p.name(what.Index))
			p.showServed(what.Index, span(what.FetchOffset, what.LastOffset))
		}
	case commitStep:
		if what.Topic == p.run.Topic {
			p.setCursor(what.Index, what.offset, "committed")
			p.emit(trace.Event{Kind: "commit", Partition: &what.Index, Offset: &what.offset, Text: fmt.Sprintf("commits %d on %s", what.offset, p.name(what.Index))})
		}
	case effectStep:
		e := what.entry
		text := "has an effect for " + e.ID
		if what.earlier > 0 {
			text += " again"
		}
		p.setCursor(e.partition, what.earlier+1, "processed", number(e.offset))
		p.emit(trace.Event{Kind: "process", Partition: &e.partition, Offset: &e.offset, Text: text})
	case event.ShareAcquired:
		var offsets []int64
		for _, acquired := range what.Ranges {
			p.setShares(what.Index, acquired, "acquired", p.now.incarnation.name())
			p.setCursor(what.Index, acquired.LastOffset, "end_offset")
			offsets = append(offsets, span(acquired.FirstOffset, acquired.LastOffset)...)
		}
		p.showServed(what.Index, offsets)
	case event.ShareChanged:
		offsets := span(what.FirstOffset, what.LastOffset)
		p.setShares(what.Index, what.ShareRange, what.State, nil)
		p.emit(trace.Event{
			Kind: "acknowledge", Partition: &what.Index, Offsets: offsets, Cause: string(what.Cause),
			Text: fmt.Sprintf("no longer holds offsets %s of %s: %s", trace.Ranges(offsets), p.name(what.Index), what.Cause),
		})
	}
}

func (p *traceBuilder) showWritten(batch entryList) {
	const shownRunes = 80
	index := batch[0].partition
	offsets := span(batch[0].offset, batch[len(batch)-1].offset)
	p.showPartition(index, batch[len(batch)-1].offset+1)
	for _, e := range batch {
		p.set(trace.State{"value": fmt.Sprintf("%.*s", shownRunes, e.ID), "batch": batch[0].offset}, "partitions", p.name(index), "log", number(e.offset))
	}
	p.emit(trace.Event{Kind: "append", Actor: "verify", Partition: &index, Offsets: offsets, Text: fmt.Sprintf("writes %s to %s", countOf(len(batch), "record"), p.name(index))})
}

func (p *traceBuilder) showServed(index int32, offsets []int64) {
	p.emit(trace.Event{Kind: "poll", Partition: &index, Offsets: offsets, Text: fmt.Sprintf("is served offsets %s of %s", trace.Ranges(offsets), p.name(index))})
}

func (p *traceBuilder) setShares(index int32, records event.ShareRange, state string, owner any) {
	place := func(offset int64) verdict.Place { return verdict.Place{Partition: index, Offset: offset} }
	for _, offset := range span(records.FirstOffset, records.LastOffset) {
		p.setCursor(index, trace.State{"state": state, "deliveries": records.DeliveryCount, "owner": owner}, "records", number(offset))
		p.shareDone[place(offset)] = state == "acknowledged" || state == "archived"
	}
	_, started := p.shareStarts[index]
	if !started {
		p.shareStarts[index] = records.FirstOffset
	}
	for p.shareDone[place(p.shareStarts[index])] {
		p.shareStarts[index]++
	}
	p.setCursor(index, p.shareStarts[index], "start_offset")
}

func span(first, last int64) []int64 {
	var offsets []int64
	for offset := first; offset <= last; offset++ {
		offsets = append(offsets, offset)
	}
	return offsets
}

func number(offset int64) string { return strconv.FormatInt(offset, 10) }
