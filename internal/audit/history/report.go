package history

import (
	"cmp"
	"maps"
	"slices"
)

// Report is the answers of all nodes to one query. A partition's leader sees its writes, deliveries and
// removals, and a coordinator sees commits and transactions, so a record's steps are spread over the nodes.
type Report struct {
	Answers []Answer
	Silent  []SilentNode
}

// SilentNode is a node that gave no answer.
type SilentNode struct {
	Node int32
	// Reason goes on from the node's name, as "is down" does.
	Reason string
}

// Record joins what the nodes know of the query's record with this index. Groups are in the order of their
// names, and steps in the order of time.
func (r Report) Record(index int) Record {
	var joined Record
	groups := map[string][]Step{}
	for _, answer := range r.Answers {
		joined.Steps = append(joined.Steps, answer.Records[index].Steps...)
		for _, group := range answer.Records[index].Groups {
			groups[string(group.Name)] = append(groups[string(group.Name)], group.Steps...)
		}
	}
	slices.SortStableFunc(joined.Steps, compareSteps)
	joined.Steps = withoutLostWrites(joined.Steps)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		slices.SortStableFunc(groups[name], compareSteps)
		joined.Groups = append(joined.Groups, Group{Name: []byte(name), Steps: groups[name]})
	}
	return joined
}

// withoutLostWrites takes a record's own steps in the order of time. An offset is written twice only if the log
// lost its first record, in a power cut or with a leader. The last write is then taken for the present record's.
func withoutLostWrites(steps []Step) []Step {
	isWrite := func(s Step) bool { return s.Kind == Written }
	first := slices.IndexFunc(steps, isWrite)
	for i, step := range slices.Backward(steps) {
		if isWrite(step) && i > first {
			steps[i].Inferred = true
			return steps[i:]
		}
	}
	return steps
}

// Decision gives the earliest that any node knows for the query's transaction with this index, or nil.
func (r Report) Decision(index int) *Step {
	var earliest *Step
	for _, answer := range r.Answers {
		decision := answer.Decisions[index]
		if decision != nil && (earliest == nil || decision.At.Before(earliest.At)) {
			earliest = decision
		}
	}
	return earliest
}

func compareSteps(a, b Step) int {
	return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.rank(), b.rank()))
}

// rank orders the steps of one millisecond and attempt. Changes of state come both before and after a dead
// letter, and one node sees them all, so they stay in the order in which it did.
func (s Step) rank() int {
	if s.Kind == DeadLettered {
		return slices.Index(Kinds, StateChanged)
	}
	return slices.Index(Kinds, s.Kind)
}

// Proxy stands in an Answer for a proxy, which is no node of its cluster.
const Proxy int32 = -1
