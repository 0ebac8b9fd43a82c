package check

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/base/event"
)

// view is a history with its indexes.
type view struct {
	*History
	report
	writes map[string]*Write
	stored map[string]Place // the first place of each value in the log
	logs   map[event.Partition][]Record
}

func newView(h *History) *view {
	v := &view{History: h, writes: map[string]*Write{}, stored: map[string]Place{}, logs: map[event.Partition][]Record{}}
	for _, w := range h.Writes {
		v.writes[w.Value] = w
	}
	for _, r := range slices.Backward(h.Log) {
		v.stored[r.Value] = r.Place
	}
	for _, r := range h.Log {
		v.logs[r.Partition] = append(v.logs[r.Partition], r)
	}
	return v
}

func (v *view) isStored(value string) bool {
	_, stored := v.stored[value]
	return stored
}

// checkSightings holds together everything that ties a value to a place: reads,
// the log and acknowledgements.
func (v *view) checkSightings() {
	values := map[Place]string{}
	places := map[string]Place{}
	judged := map[Record]bool{}
	see := func(r Record) {
		if other, seen := values[r.Place]; seen && other != r.Value {
			v.add(OffsetReused, "%v held both %q and %q", r.Place, other, r.Value)
		}
		if other, seen := places[r.Value]; seen && other != r.Place && slices.Contains(v.logs[r.Partition], r) {
			v.add(Duplicated, "%q is at both %v and %v", r.Value, other, r.Place)
		} else if seen && other != r.Place {
			v.add(Lost, "%q is gone from %v, though it was also seen at %v", r.Value, r.Place, other)
		}
		values[r.Place] = r.Value
		places[r.Value] = r.Place
		judged[r] = true
	}
	read := slices.Clone(v.Log)
	for _, reading := range v.Reads {
		read = append(read, reading.Records...)
	}
	for _, r := range read {
		if judged[r] {
			continue
		}
		see(r)
		switch w := v.writes[r.Value]; {
		case w == nil || w.Partition != r.Partition:
			v.add(Phantom, "%q was read at %v, and nobody wrote it there", r.Value, r.Place)
		case w.Transaction != nil && w.Transaction.Outcome == NeverCommitted:
			v.add(AbortedRead, "%q was read at %v, but transaction %s never committed", r.Value, r.Place, w.Transaction.Name)
		case !v.isStored(r.Value):
			v.add(Lost, "%q was read at %v, and is gone", r.Value, r.Place)
		}
	}
	for _, w := range v.Writes {
		if w.Offset >= 0 && !judged[w.Record] {
			see(w.Record)
		}
	}
}

func (v *view) checkWrites() {
	type stream struct {
		producer string
		event.Partition
	}
	latest := map[stream]*Write{}
	for _, w := range v.Writes {
		if !v.isStored(w.Value) {
			if w.Offset >= 0 && (w.Transaction == nil || w.Transaction.Outcome == Committed) {
				v.add(Lost, "%q was acknowledged at %v, and is gone", w.Value, w.Place)
			}
			continue
		}
		key := stream{w.Producer, w.Partition}
		if before := latest[key]; before != nil && v.stored[before.Value].Offset > v.stored[w.Value].Offset {
			v.add(Reordered, "%s sent %q before %q, but they are at %v and %v", w.Producer, before.Value, w.Value, v.stored[before.Value], v.stored[w.Value])
		}
		latest[key] = w
	}
}

func (v *view) checkReadings() {
	for _, reading := range v.Reads {
		log, next := v.logs[reading.From.Partition], reading.From.Offset
		for _, r := range reading.Records {
			at, _ := slices.BinarySearchFunc(log, next, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
			if r.Offset < next {
				v.add(Reordered, "%s was given %v when its position was %d", reading.Reader, r.Place, next)
			} else if at < len(log) && log[at].Offset < r.Offset {
				v.add(Skipped, "%s was given %v without %v", reading.Reader, r.Place, log[at].Place)
			}
			next = r.Offset + 1
		}
	}
}

func (v *view) checkTransactions() {
	kept := map[*Transaction]*Write{}
	for _, w := range v.Writes {
		if w.Transaction != nil && v.isStored(w.Value) {
			kept[w.Transaction] = w
		}
	}
	for _, w := range v.Writes {
		if other := kept[w.Transaction]; other != nil && !v.isStored(w.Value) {
			v.add(TornTransaction, "transaction %s left %q at %v, and not %q", w.Transaction.Name, other.Value, v.stored[other.Value], w.Value)
			delete(kept, w.Transaction)
		}
	}
}

// checkPipeline wants one output for each input below the group's offset, and none
// for the rest.
func (v *view) checkPipeline() {
	outputs := map[Place]int{}
	for _, w := range v.Writes {
		if w.Input != nil && v.isStored(w.Value) {
			outputs[*w.Input]++
		}
	}
	for _, consumed := range v.Consumed {
		for _, input := range v.logs[consumed.Partition] {
			if passed := input.Offset < consumed.Offset; passed && outputs[input.Place] != 1 || !passed && outputs[input.Place] != 0 {
				v.add(OutOfStep, "%v has %d outputs, and the group's offset is %d", input.Place, outputs[input.Place], consumed.Offset)
			}
		}
	}
}

func (v *view) checkCommits() {
	type floor struct {
		step   int
		offset int64
	}
	floors := map[event.Partition][]floor{}
	asked := map[Place]bool{}
	answered := map[Place]bool{}
	for _, step := range v.Commits {
		answered[step.Place] = answered[step.Place] || step.Acknowledged && !step.Retried
	}
	for i, step := range v.Commits {
		rising := floors[step.Partition]
		known, _ := slices.BinarySearchFunc(rising, i-step.Overlap, func(f floor, began int) int { return cmp.Compare(f.step, began) })
		late := v.LateCommits && asked[step.Place] && !answered[step.Place]
		switch {
		case !step.Found:
			asked[step.Place] = true
		case known > 0 && step.Offset < rising[known-1].offset && !late:
			v.add(CommitLost, "the group was found at %v after it had reached %d", step.Place, rising[known-1].offset)
		case step.Offset >= 0 && !asked[step.Place]:
			v.add(Phantom, "the group was found at %v, which nobody committed", step.Place)
		}
		if (step.Found || step.Acknowledged) && (len(rising) == 0 || step.Offset > rising[len(rising)-1].offset) {
			floors[step.Partition] = append(rising, floor{i, step.Offset})
		}
	}
}
