// Package verdict says what became of every record that a group was owed. It
// judges by what the applications did, which no broker can see.
//
// A record is owed to a group if it lies at or above the group's first position,
// or was written after the group's first request to join. Markers are not records,
// and an aborted record is owed to nobody.
package verdict

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// Place is where a record is.
type Place struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// At is the place of an offset.
func At(p client.Partition, offset int64) Place { return Place{p.Topic, p.Index, offset} }

// In is the place's partition.
func (p Place) In() client.Partition { return client.Partition{Topic: p.Topic, Index: p.Partition} }

// Compare orders places by topic, partition and offset.
func Compare(a, b Place) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}

// Group is one group's verdict. Its lists are sorted.
type Group struct {
	// Once counts the records that were processed exactly once. A pipeline has
	// processed a record as often as its output holds the result, outside aborts.
	Once int `json:"once"`
	// Lost is owed, passed by the group, and never processed.
	Lost []Place `json:"lost"`
	// Duplicated is processed more than once.
	Duplicated []Place `json:"duplicated"`
	// Waiting is owed, and still to come.
	Waiting []Place  `json:"waiting"`
	Reasons []Reason `json:"reasons"`
}

// Reason says why a run of records was lost or duplicated.
type Reason struct {
	Kind        string `json:"kind"`
	Cause       string `json:"cause"`
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	FirstOffset int64  `json:"first_offset"`
	LastOffset  int64  `json:"last_offset"`
	Explanation string `json:"explanation"`
}

// Topic is what its producers' retries and failures did to a topic.
type Topic struct {
	// Repeated is each further copy of what an application sent once.
	Repeated []Place `json:"repeated"`
	// Missing is the values that a producer reported as written, and that never were.
	Missing []string `json:"missing"`
}

// Verdict is the judgement on one run.
type Verdict struct {
	Groups map[string]*Group
	Topics map[string]*Topic
}

// Judge reads the diary of a run of s, which must be complete.
func Judge(s *scenario.Scenario, entries []diary.Entry) Verdict {
	j := &judge{
		scenario: s, records: map[Place]*record{}, ends: map[client.Partition]int64{},
		starts: map[client.Partition]int64{}, groups: map[string]*group{}, actors: map[string]*life{}, members: map[string]*life{},
	}
	for _, g := range s.Groups {
		j.groups[g.Name] = newGroup(s, g)
	}
	for _, entry := range entries {
		j.read(entry)
	}
	places := slices.SortedFunc(maps.Keys(j.records), Compare)
	outputs := map[string][]*record{}
	for _, place := range places {
		if r := j.records[place]; r.Source != "" && !r.aborted {
			outputs[r.Source] = append(outputs[r.Source], r)
		}
	}
	v := Verdict{Groups: map[string]*Group{}, Topics: j.judgeTopics(places)}
	for _, g := range s.Groups {
		v.Groups[g.Name] = j.judgeGroup(j.groups[g.Name], places, outputs)
	}
	return v
}

func (j *judge) judgeGroup(g *group, places []Place, outputs map[string][]*record) *Group {
	result := &Group{Lost: []Place{}, Duplicated: []Place{}, Waiting: []Place{}, Reasons: []Reason{}}
	for _, place := range places {
		if !slices.Contains(g.topics, place.Topic) {
			continue
		}
		r, f := j.records[place], g.fate(place)
		count, undecided := f.processed, false
		for _, output := range outputs[diary.Source(g.name, client.Offset{Partition: place.In(), Offset: place.Offset})] {
			undecided = undecided || output.open
			if !output.open {
				count++
			}
		}
		switch {
		case count == 1:
			result.Once++
		case count > 1:
			result.Duplicated = append(result.Duplicated, place)
			result.explain("duplicated", place, cmp.Or(f.repeated, why{"producer-retry", "the pipeline's producer sent its output again, without idempotence"}))
		case r.aborted || !g.owes(place):
		case undecided || r.open || f.holder != nil && !f.holder.gone || !g.passed(place):
			result.Waiting = append(result.Waiting, place)
		default:
			result.Lost = append(result.Lost, place)
			result.explain("lost", place, g.whyLost(place, r))
		}
	}
	return result
}

func (g *Group) explain(kind string, place Place, w why) {
	reason := Reason{kind, w.cause, place.Topic, place.Partition, place.Offset, place.Offset, w.explanation}
	if len(g.Reasons) > 0 {
		last := &g.Reasons[len(g.Reasons)-1]
		continued := *last
		continued.FirstOffset, continued.LastOffset = last.LastOffset+1, last.LastOffset+1
		if continued == reason {
			last.LastOffset++
			return
		}
	}
	g.Reasons = append(g.Reasons, reason)
}

func (j *judge) judgeTopics(places []Place) map[string]*Topic {
	topics := map[string]*Topic{}
	stored := map[string]bool{}
	counted := map[string]bool{}
	for _, topic := range j.scenario.Topics {
		topics[topic.Name] = &Topic{Repeated: []Place{}, Missing: []string{}}
	}
	for _, place := range places {
		r := j.records[place]
		stored[r.Send] = true
		if r.Send == "" || r.aborted {
			continue
		} else if counted[r.Send] {
			topics[place.Topic].Repeated = append(topics[place.Topic].Repeated, place)
		}
		counted[r.Send] = true
	}
	for _, m := range j.unconfirmed {
		for _, h := range m.Headers {
			if h.Key == diary.SendHeader && !stored[string(h.Value)] {
				topics[m.Topic].Missing = append(topics[m.Topic].Missing, string(m.Value))
			}
		}
	}
	return topics
}
