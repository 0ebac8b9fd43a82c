package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/verdict"
)

// facts gathers lists of words under names such as "actor c1 polls".
type facts struct {
	scenario *scenario.Scenario
	lists    map[string][]string
	counts   map[string]int
	logs     map[verdict.Place]string
	// wide has the topics with more than one partition.
	wide  map[string]bool
	ended bool
}

func (f *facts) add(kind, name, fact, item string) {
	key := kind + " " + name + " " + fact
	f.lists[key] = append(f.lists[key], item)
}

// implied is the partition that goes without saying for these topics, if one does.
func (f *facts) implied(topics []string) client.Partition {
	if len(topics) == 1 && !f.wide[topics[0]] {
		return client.Partition{Topic: topics[0]}
	}
	return client.Partition{}
}

func (f *facts) impliedFor(group string) client.Partition {
	topics, _ := f.scenario.Reads(group)
	return f.implied(topics)
}

func gatherFacts(s *scenario.Scenario, entries []diary.Entry, judged verdict.Verdict) map[string]string {
	f := &facts{scenario: s, lists: map[string][]string{}, counts: map[string]int{}, logs: map[verdict.Place]string{}, wide: map[string]bool{}}
	for _, entry := range entries {
		if e, ok := entry.Event.(diary.Logged); ok && e.Index > 0 {
			f.wide[e.Topic] = true
		}
	}
	for _, entry := range entries {
		f.read(entry)
	}
	all := map[string]string{}
	for _, g := range s.Groups {
		f.sumUpGroup(g.Name, judged.Groups[g.Name])
		f.export(all, "group", g.Name)
	}
	for _, a := range s.Actors {
		f.add("actor", a.Name, "writes", Count(f.counts["writes "+a.Name], "request"))
		f.export(all, "actor", a.Name)
	}
	for _, t := range s.Topics {
		f.sumUpTopic(t.Name, judged.Topics[t.Name])
		f.export(all, "topic", t.Name)
	}
	return all
}

func (f *facts) export(all map[string]string, kind, name string) {
	for _, fact := range scenario.Facts(kind) {
		key, separator := kind+" "+name+" "+fact, " | "
		if fact == "processed" || fact == "missing" || fact == "causes" {
			separator = " "
		}
		all[key] = cmp.Or(strings.Join(f.lists[key], separator), none)
	}
}

func (f *facts) read(entry diary.Entry) {
	switch e := entry.Event.(type) {
	case diary.Ended:
		f.ended = true
	case diary.Logged:
		f.logged(e)
	case diary.Changed:
		if e.Err != nil {
			f.add("actor", e.Actor, "error", brief(e.Err))
		}
	case diary.Processed:
		if e.Failure == "" {
			f.add("actor", e.Actor, "processed", show(e.Key, e.Value))
		}
	case diary.Described:
		for _, row := range e.Rows {
			if !f.ended {
				f.add("group", e.Group, "describes", qualify(row.Partition, f.impliedFor(e.Group), fmt.Sprint(orDash(row.Offset), " ", row.End, " ", orDash(row.Lag))))
			} else if row.Offset >= 0 {
				f.add("group", e.Group, "committed", qualify(row.Partition, f.impliedFor(e.Group), number(row.Offset)))
			}
		}
	case client.Polled:
		var places []verdict.Place
		delivery := 0
		for _, r := range e.Records {
			places, delivery = append(places, verdict.At(r.Partition, r.Offset)), max(delivery, r.DeliveryCount)
		}
		text := Places(places, f.impliedFor(e.Group))
		if delivery > 1 {
			text += fmt.Sprintf(" (delivery %d)", delivery)
		}
		f.add("actor", e.Actor, "polls", text)
	case client.Committed:
		for _, o := range e.Offsets {
			key := "commit " + e.Actor + " " + Name(o.Partition)
			if e.Err == nil && e.Cause != client.ByTransaction && f.counts[key] != int(o.Offset)+1 {
				f.counts[key] = int(o.Offset) + 1 // an idle consumer repeats its commit
				f.add("actor", e.Actor, "commits", fmt.Sprint(qualify(o.Partition, f.impliedFor(e.Group), number(o.Offset)), " at ", entry.At))
			}
		}
	case client.Rebalanced:
		if e.Change != client.Assigned {
			f.counts["revoked "+e.Group] += len(e.Partitions)
		}
	case client.Requested:
		if slices.Contains([]string{"Produce", "AddPartitionsToTxn", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn"}, e.API) {
			f.counts["writes "+e.Actor]++
		}
	}
}

func (f *facts) logged(e diary.Logged) {
	for _, s := range e.Added {
		if s.Marker == "" {
			f.logs[verdict.At(e.Partition, s.Offset)] = show(s.Key, s.Value)
		}
	}
	for _, offset := range e.Aborted {
		f.logs[verdict.At(e.Partition, offset)] = "(" + f.logs[verdict.At(e.Partition, offset)] + ")"
	}
	for _, offset := range slices.Concat(e.Compacted, span(int64(f.counts["start "+Name(e.Partition)]), e.Start-1)) {
		delete(f.logs, verdict.At(e.Partition, offset))
	}
	f.counts["start "+Name(e.Partition)] = int(e.Start)
}

func (f *facts) sumUpGroup(name string, g *verdict.Group) {
	f.add("group", name, "lost", Places(g.Lost, f.impliedFor(name)))
	f.add("group", name, "duplicated", Places(g.Duplicated, f.impliedFor(name)))
	f.add("group", name, "waiting", Places(g.Waiting, f.impliedFor(name)))
	f.add("group", name, "once", strconv.Itoa(g.Once))
	f.add("group", name, "revoked", strconv.Itoa(f.counts["revoked "+name]))
	for _, reason := range g.Reasons {
		if !slices.Contains(f.lists["group "+name+" causes"], reason.Cause) {
			f.add("group", name, "causes", reason.Cause)
		}
	}
	busy := 0
	for _, a := range f.scenario.Actors {
		if a.Group() == name && len(f.lists["actor "+a.Name+" processed"]) > 0 {
			busy++
		}
	}
	f.add("group", name, "busy", strconv.Itoa(busy))
}

func (f *facts) sumUpTopic(name string, t *verdict.Topic) {
	f.add("topic", name, "repeated", Places(t.Repeated, f.implied([]string{name})))
	f.lists["topic "+name+" missing"] = t.Missing
	values := map[int32][]string{}
	for _, place := range slices.SortedFunc(maps.Keys(f.logs), verdict.Compare) {
		if place.Topic == name {
			values[place.Partition] = append(values[place.Partition], f.logs[place])
		}
	}
	for _, index := range slices.Sorted(maps.Keys(values)) {
		f.add("topic", name, "log", qualify(client.Partition{Topic: name, Index: index}, f.implied([]string{name}), strings.Join(values[index], " ")))
	}
}

// unmet compares expectations with facts, without regard to spaces. An error need
// only contain what is expected.
func unmet(expectations []scenario.Expectation, facts map[string]string) []string {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	failures := []string{}
	for _, e := range expectations {
		kind, name := e.Subject()
		for _, fact := range scenario.Settings(e).Names() {
			key := kind + " " + name + " " + fact
			if got, want := squeeze(facts[key]), squeeze(e[fact]); fact != kind && got != want && (fact != "error" || want == none || !strings.Contains(got, want)) {
				failures = append(failures, fmt.Sprintf("%s: expected %q, got %q", key, e[fact], facts[key]))
			}
		}
	}
	return failures
}
