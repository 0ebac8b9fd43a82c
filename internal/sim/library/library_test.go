package library_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

var seeds = flag.Uint64("seeds", 6, "how many seeds each scenario is played under")

func play(t testing.TB, name string, seed uint64, overrides ...string) *trace.Trace {
	t.Helper()
	s, err := library.Load(name)
	if err == nil {
		s, err = s.Override(overrides...)
	}
	if err != nil {
		t.Fatal(err)
	}
	played, err := runner.Run(s, runner.Options{Seed: seed})
	if err != nil {
		t.Fatal(err)
	}
	return played
}

func TestExpectationsHoldUnderAnySeed(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = 1
	}
	for _, name := range library.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range count {
				played := play(t, name, seed)
				if len(played.Unmet) > 0 {
					t.Fatalf("seed %d:\n%s", seed, strings.Join(played.Unmet, "\n"))
				}
				checkStates(t, played)
			}
		})
	}
}

// checkStates holds the patches against the events, and against what the broker says at the end.
func checkStates(t *testing.T, played *trace.Trace) {
	t.Helper()
	for i, e := range played.Events {
		if e.Kind != "poll" && e.Kind != "describe" {
			continue
		}
		state, partition := played.StateAfter(i+1), fmt.Sprintf("%s-%d", e.Topic, *e.Partition)
		for _, offset := range e.Offsets {
			if state.Get("partitions", partition, "log", fmt.Sprint(offset)) == nil {
				t.Errorf("seed %d: at %d ms %s polls offset %d, which the state's log lacks", played.Seed, e.AtMillis, e.Actor, offset)
			}
		}
		field := map[any]string{"share": "start_offset", "consumer": "committed"}[state.Get("groups", e.Group, "type")]
		if drawn := state.Get("groups", e.Group, "partitions", partition, field); e.Kind == "describe" && drawn != *e.Offset && (drawn != nil || *e.Offset >= 0) {
			t.Errorf("seed %d: at %d ms the broker describes %d, and the state has %v", played.Seed, e.AtMillis, *e.Offset, drawn)
		}
	}
}

func TestEveryScenarioTellsAStory(t *testing.T) {
	all, err := library.All()
	if err != nil || len(all) < 40 {
		t.Fatalf("%d scenarios: %v", len(all), err)
	}
	for _, s := range all {
		if s.Title == s.Name || s.Subject == "" || s.Takeaway == "" || len(s.Steps) == 0 || len(s.Expect) == 0 || len(s.Matters) == 0 {
			t.Errorf("%s lacks a title, subject, takeaway, step, expectation or setting", s.Name)
		}
		for _, name := range s.Matters {
			if values, _ := s.Complete().ValuesOf(name); len(values) == 0 {
				t.Errorf("%s says that %s matters, which applies to nothing in it", s.Name, name)
			}
		}
		text, err := s.YAML()
		if err == nil {
			_, err = scenario.Parse(s.Name, text)
		}
		if err != nil {
			t.Errorf("%s cannot be written and read again: %v", s.Name, err)
		}
	}
}

func TestPollsAndStepsFallAtTheirTimes(t *testing.T) {
	played := play(t, "share-batch-optimized", 1)
	var steps, polls []string
	for _, step := range played.Steps {
		steps = append(steps, fmt.Sprint(step.AtMillis))
	}
	for _, e := range played.Events {
		if e.Kind == "poll" || e.Kind == "append" {
			polls = append(polls, fmt.Sprintf("%04d %s%v", e.AtMillis, e.Group, e.Offsets))
		}
	}
	slices.Sort(polls)
	if got, want := strings.Join(steps, " "), "0 580 660 1260 1860 2460"; got != want {
		t.Errorf("steps at %s, want %s", got, want)
	}
	want := "0580 [0 1], 0580 [2 3], 0580 [4 5], 0660 bo[0 1], 0660 rl[0 1 2], 1260 bo[2 3], 1260 rl[3 4 5], 1860 bo[4 5]"
	if got := strings.Join(polls, ", "); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for step, want := range map[int]string{4: "6 4", 5: "6 6"} {
		state := played.StateAfter(played.Steps[step].Events)
		if got := fmt.Sprint(state.Get("groups", "rl", "partitions", "orders-0", "start_offset"), state.Get("groups", "bo", "partitions", "orders-0", "start_offset")); got != want {
			t.Errorf("start offsets after step %d: %s, want %s", step+1, got, want)
		}
	}
}

func TestSettingsChangeResultsAsKafkasRulesSay(t *testing.T) {
	for _, test := range []struct{ name, overrides, fact, want string }{
		{"auto-commit", "auto.commit.interval.ms=2000", "actor c1 commits", "4 at 9s | 8 at 12s | 12 at 16s"},
		{"auto-commit", "auto.commit.interval.ms=10000", "actor c1 commits", "8 at 12s"},
		{"auto-commit", "enable.auto.commit=false", "actor c1 commits", "none"},
		{"auto-commit", "max.poll.records=2", "actor c1 commits", "2 at 9s | 6 at 16s"},
		{"auto-commit", "group.protocol=consumer", "actor c1 commits", "4 at 9s | 12 at 16s"},
		{"auto-commit-crash", "group.protocol=consumer", "group g duplicated", "0-1"},
		{"auto-commit-crash", "max.poll.records=1 auto.commit.interval.ms=100", "group g duplicated", "1"},
		{"auto-commit-async-loss", "enable.auto.commit=false", "group g lost", "none"},
		{"auto-commit-async-loss", "auto.commit.interval.ms=60000", "group g duplicated", "0-2"},
		{"offset-reset-earliest", "auto.offset.reset=latest", "actor c1 processed", "none"},
		{"offset-reset-earliest", "log.retention.check.interval.ms=500", "actor c1 processed", "foo bar"},
		{"offset-reset-earliest", "log.retention.check.interval.ms=500 retention.ms=1000", "actor c1 processed", "none"},
		{"offset-reset-latest", "auto.offset.reset=by_duration:PT1H", "actor c1 processed", "foo bar baz"},
		{"offset-reset-committed", "auto.offset.reset=none", "actor c1 processed", "bar"},
		{"offset-reset-data-loss", "auto.offset.reset=earliest", "group g lost", "none"},
		{"offset-reset-data-loss", "B:auto.offset.reset=earliest", "actor B processed", "foo bar baz qux"},
		{"offset-reset-data-loss", "group.protocol=consumer", "group g lost", "2"},
		{"offset-reset-new-partition", "auto.offset.reset=earliest", "group g lost", "none"},
		{"offset-reset-out-of-range", "retention.ms=-1", "group latest lost", "none"},
		{"offset-reset-out-of-range", "latest-1:auto.offset.reset=none", "actor latest-1 error", "OFFSET_OUT_OF_RANGE"},
		{"offsets-deleted", "auto.offset.reset=earliest", "group g duplicated", "0-2"},
		{"offsets-expired", "offsets.retention.minutes=10", "group latest lost", "none"},
		{"integration-test-race", "group.initial.rebalance.delay.ms=0", "actor listener processed", "expected"},
		{"share-batch-optimized", "weir.share.batch.boundary=extend", "actor bo-1 polls", "0-3 | 4-5"},
		{"share-batch-optimized", "bo:share.acquire.mode=record_limit", "actor bo-1 polls", "0-2 | 3-5"},
		{"share-batch-optimized", "max.poll.records=1", "actor bo-1 polls", "0 | 1 | 2 | 3"},
		{"share-batch-optimized-kafka", "max.poll.records=5", "actor bo-1 polls", "0-5"},
		{"share-lock-timeout", "share.record.lock.duration.ms=30000", "group workers duplicated", "none"},
		{"share-poison-pill", "share.delivery.count.limit=2", "actor w1 polls", "0-2 | 1 (delivery 2)"},
		{"share-renew-lock", "share.acknowledgement.mode=implicit", "group workers duplicated", "0"},
		{"share-queue", "share.auto.offset.reset=latest", "group workers once", "0"},
		{"idempotent-retry", "enable.idempotence=true", "topic without-idempotence log", "payment"},
		{"idempotent-retry", "acks=1", "topic with-idempotence log", "payment payment"},
		{"idempotent-ordering", "max.in.flight.requests.per.connection=1", "topic without-idempotence log", "start a b c d e"},
		{"txn-read-uncommitted", "isolation.level=read_committed", "actor uncommitted-1 processed", "payment"},
		{"txn-zombie-fencing", "successor:transactional.id=app-2", "actor reader processed", "stale fresh"},
		{"txn-commit-wait", "weir.transaction.version=1", "actor transactional writes", "3 requests"},
		{"txn-timeout", "transaction.timeout.ms=60000", "actor reader processed", "none"},
		{"slow-consumer-evicted", "max.poll.interval.ms=60000", "group g duplicated", "none"},
		{"rebalance-eager", "group.protocol=consumer", "group g revoked", "2"},
	} {
		t.Run(test.name+" "+test.overrides, func(t *testing.T) {
			t.Parallel()
			played := play(t, test.name, 1, strings.Fields(test.overrides)...)
			if got := played.Facts[test.fact]; got != test.want || len(played.Unmet) > 0 {
				t.Errorf("%s: got %q, want %q; unmet: %v", test.fact, got, test.want, played.Unmet)
			}
		})
	}
}

func BenchmarkTypicalScenario(b *testing.B) {
	for b.Loop() {
		play(b, "offset-reset-data-loss", 1)
	}
}

func BenchmarkAllScenarios(b *testing.B) {
	for b.Loop() {
		for _, name := range library.Names() {
			play(b, name, 1)
		}
	}
}
