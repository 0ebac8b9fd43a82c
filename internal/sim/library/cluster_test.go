package library_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

// stateAt is the state once all of an instant has happened.
func stateAt(played *trace.Trace, millis int64) trace.State {
	later := slices.IndexFunc(played.Events, func(e trace.Event) bool { return e.AtMillis > millis })
	if later < 0 {
		later = len(played.Events)
	}
	return played.StateAfter(later)
}

// picture words what the player draws of orders-0.
func picture(state trace.State) string {
	get := func(path ...string) any { return state.Get(append([]string{"partitions", "orders-0"}, path...)...) }
	return fmt.Sprintf("leader %v, ends %v %v %v, high watermark %v, offset 2 %v",
		get("leader"), get("replicas", "1", "end"), get("replicas", "2", "end"), get("replicas", "3", "end"), get("high_watermark"), get("log", "2", "value"))
}

func TestTheStateFollowsEachReplica(t *testing.T) {
	for name, pictures := range map[string]map[int64]string{
		"replication-high-watermark": {
			2500: "leader 1, ends 2 2 1, high watermark 2, offset 2 <nil>",
			5000: "leader 1, ends 3 2 2, high watermark 2, offset 2 waits",
			5399: "leader 1, ends 3 3 3, high watermark 2, offset 2 waits",
			5400: "leader 1, ends 3 3 3, high watermark 3, offset 2 waits",
		},
		"replication-network-partition": {
			2400: "leader 1, ends 4 2 2, high watermark 2, offset 2 unlucky",
			3300: "leader 2, ends 4 2 2, high watermark 2, offset 2 <nil>",
			6000: "leader 2, ends 4 3 3, high watermark 3, offset 2 during",
			9000: "leader 2, ends 3 3 3, high watermark 3, offset 2 during",
		},
		"replication-broken-link": {
			2500:  "leader 1, ends 2 1 2, high watermark 2, offset 2 <nil>",
			13000: "leader 1, ends 4 4 4, high watermark 4, offset 2 later",
		},
		"replication-lost-majority": {
			9000:  "leader -1, ends 2 2 1, high watermark 2, offset 2 <nil>",
			13000: "leader 1, ends 3 3 1, high watermark 3, offset 2 waited",
		},
	} {
		played := play(t, name, 1)
		for millis, want := range pictures {
			if got := picture(stateAt(played, millis)); got != want {
				t.Errorf("%s at %d ms: got %s, want %s", name, millis, got, want)
			}
		}
	}
}

func TestEveryActionOnANodeLeavesTheStreamWhole(t *testing.T) {
	s, err := scenario.Parse("nodes.yaml", []byte(`
duration: 20s
cluster: {nodes: 4}
topics: [{name: orders, partitions: 2}]
actors: [{name: c1, type: consumer, config: {group.id: g, auto.offset.reset: earliest}}]
timeline:
  - {at: 500ms, do: write, count: 15, every: 1s}
  - {at: 1s, do: stop, node: leader, partition: 1, for: 1s}
  - {at: 3s, do: restart, node: coordinator, group: g}
  - {at: 5s, do: pause, node: 1, for: 2s}
  - {at: 8s, do: slow, node: 3, by: 50ms}
  - {at: 9s, do: heal, node: 3}
  - {at: 10s, do: crash, node: all, for: 1s}
  - {at: 10500ms, do: crash, node: leader}
  - {at: 14s, do: start, node: 4}
expect: [{group: g, once: 15, lost: none, duplicated: none}]
`))
	if err != nil {
		t.Fatal(err)
	}
	played, err := runner.Run(s, runner.Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, e := range played.Events {
		if strings.HasPrefix(e.Actor, "node-") || e.Kind == "refused" {
			counts[e.Kind]++
		}
	}
	got := fmt.Sprint(counts["stop"], counts["pause"], counts["resume"], counts["slow"], counts["heal"], counts["crash"], counts["start"], counts["refused"])
	if want := "2 1 1 1 1 4 6 2"; got != want || len(played.Unmet) > 0 {
		t.Errorf("stops, pauses, resumptions, slowings, healings, crashes, starts and refusals: %s, want %s; unmet: %v", got, want, played.Unmet)
	}
}

func TestALinkIsCutUntilItsLastCutEnds(t *testing.T) {
	s, err := scenario.Parse("links.yaml", []byte(`
duration: 8s
cluster: {nodes: 3}
topics: [{name: orders}]
timeline:
  - {at: 1s, do: cut-link, nodes: [1, 2], for: 2s}
  - {at: 2s, do: cut-link, nodes: [2, 1], for: 2s}
  - {at: 2s, do: slow, node: 1, by: 10ms, for: 500ms}
  - {at: 5s, do: cut-link, nodes: [1, 2]}
  - {at: 5s, do: cut-link, nodes: [2, 3], for: 1500ms}
  - {at: 5s, do: cut-link, nodes: [1, 3]}
  - {at: 6s, do: heal, node: 3}
  - {at: 7s, do: heal, nodes: [2, 1]}
  - {at: 7s, do: heal, nodes: [1, 3]}
  - {at: 8s, do: cut-link, nodes: [1, 3]}
`))
	if err != nil {
		t.Fatal(err)
	}
	played, err := runner.Run(s, runner.Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	for millis, want := range map[int64]string{500: "", 1000: "12 21", 3500: "12 21", 4000: "", 5000: "12 13 21 23 31 32", 6000: "12 21", 7000: ""} {
		var cut []string
		for _, link := range strings.Fields("12 13 21 23 31 32") {
			if stateAt(played, millis).Get("nodes", link[:1], "cut_from", link[1:]) == true {
				cut = append(cut, link)
			}
		}
		if got := strings.Join(cut, " "); got != want {
			t.Errorf("at %d ms the cut links are %q, want %q", millis, got, want)
		}
	}
	if !slices.ContainsFunc(played.Events, func(e trace.Event) bool { return e.AtMillis == 7000 && e.Error == "that link is not cut" }) {
		t.Error("healing a sound link was not refused")
	}
}

func TestThreeReplicasChangeNothingForShareConsumers(t *testing.T) {
	s, err := library.Load("share-batch-optimized")
	if err != nil {
		t.Fatal(err)
	}
	told := func(played *trace.Trace) (lines []string) {
		for _, e := range played.Events {
			if slices.Contains([]string{"write", "poll", "process", "acknowledge"}, e.Kind) {
				lines = append(lines, fmt.Sprint(e.AtMillis, e.Actor, e.Text))
			}
		}
		for fact, value := range played.Facts {
			lines = append(lines, fact+": "+value)
		}
		return slices.Sorted(slices.Values(lines))
	}
	s.Cluster = &scenario.Cluster{Nodes: 3}
	for seed := range *seeds {
		replicated, err := runner.Run(s, runner.Options{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := told(replicated), told(play(t, s.Name, seed)); !slices.Equal(got, want) || len(replicated.Unmet) > 0 {
			t.Fatalf("seed %d: got %q\nwant %q", seed, got, want)
		}
		if got, want := picture(stateAt(replicated, 580)), "leader 1, ends 6 6 6, high watermark 6, offset 2 m2"; got != want {
			t.Errorf("seed %d: got %s, want %s", seed, got, want)
		}
	}
}
