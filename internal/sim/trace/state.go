package trace

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
)

// State is a JSON object: a whole state, or a patch in which nil removes a member.
type State map[string]any

func (s State) merge(patch State) {
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		if inner, nested := patch[name].(State); nested {
			s.child(name).merge(inner)
		} else if patch[name] == nil {
			delete(s, name)
		} else {
			s[name] = patch[name]
		}
	}
}

func (s State) child(name string) State {
	inner, found := s[name].(State)
	if !found {
		inner = State{}
		s[name] = inner
	}
	return inner
}

// Get returns the value at a path, or nil.
func (s State) Get(path ...string) any {
	for _, name := range path[:len(path)-1] {
		s, _ = s[name].(State)
	}
	return s[path[len(path)-1]]
}

func (s State) put(value any, path []string) {
	for _, name := range path[:len(path)-1] {
		s = s.child(name)
	}
	s[path[len(path)-1]] = value
}

// set changes the state, with the next event. Nil removes what is there.
func (b *builder) set(value any, path ...string) {
	if _, list := value.([]string); !list && b.state.Get(path...) == value {
		return
	}
	if b.patch == nil {
		b.patch = State{}
	}
	b.state.put(value, path)
	b.patch.put(value, path)
}

// Name is a partition as Kafka's tools write it, such as "orders-0".
func Name(p client.Partition) string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

func number(n int64) string { return strconv.FormatInt(n, 10) }

func (b *builder) setCursor(group string, p client.Partition, value any, path ...string) {
	b.set(value, append([]string{"groups", group, "partitions", Name(p)}, path...)...)
}

// reveal applies the changes of this instant that bring a log up to an offset. The
// runner copies a log a moment after clients may have heard of it.
func (b *builder) reveal(p client.Partition, offset int64) {
	for len(b.unseen[p]) > 0 && b.ends[p] <= offset && b.entries[b.unseen[p][0]].At == b.now {
		b.showNextChange(p)
	}
}

func (b *builder) showNextChange(p client.Partition) {
	e, _ := b.entries[b.unseen[p][0]].Event.(diary.Logged)
	b.unseen[p] = b.unseen[p][1:]
	set := func(value any, path ...string) { b.set(value, append([]string{"partitions", Name(p)}, path...)...) }
	set(p.Topic, "topic")
	set(p.Index, "partition")
	b.showRemovals(e, set)
	for _, offset := range e.Committed {
		set("committed", "log", number(offset), "transaction")
	}
	for _, offset := range e.Aborted {
		set("aborted", "log", number(offset), "transaction")
	}
	var added []int64
	text := ""
	if b.scenario.Cluster != nil {
		text = b.commitPending(e)
	}
	for _, s := range e.Added {
		at := number(s.Offset)
		added = append(added, s.Offset)
		if s.Marker != "" {
			set(s.Marker, "log", at, "marker")
			text = fmt.Sprintf("writes the %s marker at offset %d of %s", s.Marker, s.Offset, Name(p))
			continue
		}
		set(s.Batch, "log", at, "batch")
		if s.Key != nil {
			set(string(s.Key), "log", at, "key")
		}
		if s.Value != nil {
			set(string(s.Value), "log", at, "value")
		}
		if s.Transaction >= 0 && b.state.Get("partitions", Name(p), "log", at, "transaction") == nil {
			set("open", "log", at, "transaction")
		}
	}
	set(e.Stable, "last_stable_offset")
	set(e.HighWatermark, "high_watermark")
	b.ends[p] = e.HighWatermark
	if len(added) > 0 {
		b.emit(Event{Kind: "append", Actor: b.keeper(p), Offsets: added, Text: text}, &p)
	}
}

func (b *builder) showRemovals(e diary.Logged, set func(any, ...string)) {
	start, _ := b.state.Get("partitions", Name(e.Partition), "start_offset").(int64)
	for offset := start; offset < e.Start; offset++ {
		set(nil, "log", number(offset))
	}
	set(e.Start, "start_offset")
	if e.Start > start {
		b.emit(Event{Kind: "trim", Actor: brokerName, Offset: &e.Start, Text: fmt.Sprintf("removes the records below offset %d of %s", e.Start, Name(e.Partition))}, &e.Partition)
	}
	for _, offset := range e.Compacted {
		set(nil, "log", number(offset))
	}
	if len(e.Compacted) > 0 {
		b.emit(Event{Kind: "compact", Actor: brokerName, Offsets: e.Compacted, Text: fmt.Sprintf("compacts %s, removing %s", Name(e.Partition), Ranges(e.Compacted))}, &e.Partition)
	}
}

// setShares gives records of a share partition a new state, and moves its start
// offset over those that are finished.
func (b *builder) setShares(p event.SharePartition, r event.ShareRange, state, owner string) {
	get := func(path ...string) any {
		return b.state.Get(append([]string{"groups", p.Group, "partitions", Name(p.Partition)}, path...)...)
	}
	for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
		b.setCursor(p.Group, p.Partition, state, "records", number(offset), "state")
		b.setCursor(p.Group, p.Partition, r.DeliveryCount, "records", number(offset), "deliveries")
		if owner == "" {
			b.setCursor(p.Group, p.Partition, nil, "records", number(offset), "owner")
		} else {
			b.setCursor(p.Group, p.Partition, owner, "records", number(offset), "owner")
		}
	}
	start, known := get("start_offset").(int64)
	if !known {
		start = r.FirstOffset
	}
	logStart, _ := b.state.Get("partitions", Name(p.Partition), "start_offset").(int64)
	for start = max(start, logStart); ; start++ {
		if state := get("records", number(start), "state"); state != "acknowledged" && state != "archived" {
			break
		}
	}
	end, _ := get("end_offset").(int64)
	b.setCursor(p.Group, p.Partition, start, "start_offset")
	b.setCursor(p.Group, p.Partition, max(end, r.LastOffset, start), "end_offset")
}
