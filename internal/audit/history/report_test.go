package history

import (
	"slices"
	"testing"
)

func TestAWriteThatTheLogLostIsNotTheRecords(t *testing.T) {
	step := func(kind Kind, client string, millis int64) Step {
		return Step{Action: Action{Kind: kind, ClientID: client}, At: timeOf(millis)}
	}
	oldLeader := Answer{Records: []Record{{Steps: []Step{step(Written, "lost", 1), step(Retried, "lost", 2)}}}}
	newLeader := Answer{Records: []Record{{Steps: []Step{step(Written, "kept", 3), step(Retried, "kept", 4)}}}}

	alone := Report{Answers: []Answer{newLeader}}.Record(0).Steps
	if !slices.Equal(alone, newLeader.Records[0].Steps) {
		t.Errorf("a record that was written once has the steps %+v", alone)
	}
	want := slices.Clone(alone)
	want[0].Inferred = true
	if got := (Report{Answers: []Answer{newLeader, oldLeader}}).Record(0).Steps; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
