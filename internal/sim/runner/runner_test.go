package runner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// stream is a producer and a consumer that commits each record, with one more action.
func stream(action scenario.Action) *scenario.Scenario {
	return &scenario.Scenario{
		Duration: 15 * time.Second,
		Topics:   []scenario.Topic{{Name: "orders"}},
		Actors: []scenario.Actor{{
			Name: "c1", Type: scenario.Consumer, Process: 100 * time.Millisecond, Commit: scenario.CommitEach,
			Config: scenario.Settings{"group.id": "g", "auto.offset.reset": "earliest", "session.timeout.ms": "6000", "client.id": "mine"},
		}},
		Timeline: []scenario.Action{{Do: scenario.Write, Count: 6, Every: time.Second}, action},
	}
}

func TestAStreamSurvivesEachAction(t *testing.T) {
	const at, span = 2500 * time.Millisecond, 2 * time.Second
	for _, test := range []struct {
		action scenario.Action
		want   string // a kind of event that must follow
		once   int
	}{
		{scenario.Action{Do: scenario.Crash, Actor: scenario.Broker, For: span}, "crash", 6},
		{scenario.Action{Do: scenario.Restart, Actor: scenario.Broker}, "stop", 6},
		{scenario.Action{Do: scenario.Pause, Actor: scenario.Broker, For: span}, "resume", 6},
		{scenario.Action{Do: scenario.Stop, Actor: scenario.Broker}, "stop", 3},
		{scenario.Action{Do: scenario.Pause, Actor: scenario.Broker}, "pause", 3},
		{scenario.Action{Do: scenario.Restart, Actor: "c1"}, "leave", 6},
		{scenario.Action{Do: scenario.Crash, Actor: "c1", For: span}, "evict", 6},
		{scenario.Action{Do: scenario.Pause, Actor: "c1", For: span}, "resume", 6},
		{scenario.Action{Do: scenario.Start, Actor: "c1"}, "refused", 6},
		{scenario.Action{Do: scenario.DeleteOffsets, Group: "g"}, "refused", 6},
		{scenario.Action{Do: scenario.DeleteRecords, Offset: 2}, "trim", 6},
		{scenario.Action{Do: "delay-response", Actor: "c1", API: "OffsetCommit", For: span}, "fault", 6},
		{scenario.Action{Do: "disconnect", API: "Fetch"}, "fault", 6},
	} {
		t.Run(fmt.Sprint(test.action.Do, " ", test.action.Actor), func(t *testing.T) {
			t.Parallel()
			test.action.At = at
			played, err := runner.Run(stream(test.action), runner.Options{Seed: 1})
			if err != nil {
				t.Fatal(err)
			}
			seen := false
			for _, e := range played.Events {
				seen = seen || e.Kind == test.want && e.AtMillis >= at.Milliseconds()
			}
			if g := played.Outcome["g"]; !seen || g.Once != test.once || len(g.Lost)+len(g.Duplicated) > 0 {
				t.Errorf("saw %s: %v; verdict: %+v", test.want, seen, g)
			}
		})
	}
}

func TestACallerSeesTheEventsAndTheNode(t *testing.T) {
	var clientID string
	var end int64
	_, err := runner.Run(stream(scenario.Action{Do: scenario.Describe, Group: "g"}), runner.Options{
		Observer: func(_ time.Time, e event.Event) {
			if served, ok := e.(event.Served); ok {
				clientID = served.ID
			}
		},
		Inspect: func(_ *sched.Task, n *node.Node) { end = n.Broker.Partitions("orders")[0].Bounds().End },
	})
	if err != nil || clientID != "mine" || end != 6 {
		t.Errorf("client id %q, log end %d, error %v", clientID, end, err)
	}
}
