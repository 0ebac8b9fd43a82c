package check

import (
	"testing"

	"github.com/weirmq/weir/internal/base/event"
)

func TestReplicasMayDifferOnlyByCompaction(t *testing.T) {
	whole := func(node int32) Replica {
		return Replica{Node: node, State: "end 4", Entries: map[int64]Entry{
			0: {Key: "a", Value: "old"}, 1: {Key: "b", Value: "doomed"}, 2: {Key: "a", Value: "new"}, 3: {Key: "b", Transient: true},
		}}
	}
	for name, test := range map[string]struct {
		compacted bool
		plant     func(*Replica)
		want      []Kind
	}{
		"nothing":                   {false, func(*Replica) {}, nil},
		"another value":             {true, func(r *Replica) { r.Entries[0] = Entry{Key: "a", Value: "?"} }, []Kind{Diverged}},
		"another epoch":             {false, func(r *Replica) { r.Entries[0] = Entry{Key: "a", Value: "old", LeaderEpoch: 1} }, []Kind{Diverged}},
		"another state":             {false, func(r *Replica) { r.State = "end 5" }, []Kind{Diverged}},
		"a hole":                    {false, func(r *Replica) { delete(r.Entries, 0) }, []Kind{Diverged}},
		"an old value compacted":    {true, func(r *Replica) { delete(r.Entries, 0) }, nil},
		"a deleted key compacted":   {true, func(r *Replica) { delete(r.Entries, 1); delete(r.Entries, 3) }, nil},
		"the last value of its key": {true, func(r *Replica) { delete(r.Entries, 2) }, []Kind{Diverged}},
	} {
		t.Run(name, func(t *testing.T) {
			replicas := []Replica{whole(1), whole(2), whole(3)}
			test.plant(&replicas[1])
			expectKinds(t, CompareReplicas(event.Partition{}, test.compacted, replicas), test.want)
		})
	}
}

func TestAnEpochHasOneLeader(t *testing.T) {
	spells := []Spell{{Node: 1, Epoch: 0}, {Node: 1, Epoch: 0}, {Node: 2, Epoch: 1}, {Partition: event.Partition{Index: 1}, Node: 3, Epoch: 1}}
	expectKinds(t, CompareSpells(spells), nil)
	expectKinds(t, CompareSpells(append(spells, Spell{Node: 3, Epoch: 1})), []Kind{TwoLeaders})
}
