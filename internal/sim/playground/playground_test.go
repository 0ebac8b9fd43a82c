package playground_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/playground"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/trace"
)

func ample() *runner.Budget { return &runner.Budget{Steps: 500_000, Bytes: 8 << 20} }

func play(t *testing.T, request playground.Request) *playground.Run {
	t.Helper()
	run, err := playground.Play(request, ample())
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// story is the events up to a time, without their requests.
func story(t *testing.T, played *trace.Trace, untilMillis int64) string {
	t.Helper()
	events := slices.DeleteFunc(slices.Clone(played.Events), func(e trace.Event) bool { return e.AtMillis > untilMillis })
	for i := range events {
		events[i].Exchange = nil
	}
	text, err := json.Marshal(events)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryBundledScenarioHasAWholePage(t *testing.T) {
	catalog, err := playground.Catalog()
	if err != nil {
		t.Fatal(err)
	}
	for i, entry := range catalog {
		if testing.Short() && i%10 != 0 {
			continue
		}
		t.Run(entry.Name, func(t *testing.T) {
			t.Parallel()
			run := play(t, playground.Request{Scenario: entry.Name, Seed: 1})
			s, _ := library.Load(entry.Name)
			plain, err := runner.Run(s, runner.Options{Seed: 1})
			if err != nil || story(t, plain, plain.DurationMillis) != story(t, run.Trace, plain.DurationMillis) {
				t.Errorf("listening to the requests changed the run (%v)", err)
			}
			for _, e := range run.Trace.Events {
				if e.Text != "" && e.Exchange == nil && slices.Contains(strings.Fields("write poll commit acknowledge join fault send"), e.Kind) {
					t.Errorf("no request lies behind %q of %s at %d ms", e.Text, e.Actor, e.AtMillis)
				}
			}
			for _, setting := range run.Trace.Settings {
				if run.Settings[setting.Name].Text == "" {
					t.Errorf("%s is not explained", setting.Name)
				}
			}
			if len(run.Reading) < 2 || len(playground.Related(catalog, run.Trace)) == 0 {
				t.Errorf("subject %q has no further reading, or no other scenario", entry.Subject)
			}
		})
	}
}

func TestAnEventOpensToItsOwnRequest(t *testing.T) {
	for _, test := range []struct{ scenario, event, request, response, absent string }{
		{"share-batch-optimized", "writes m2, m3", "0: m2", "BaseOffset: 2", "Topic:"},
		{"share-batch-optimized", "polls offsets 3-5", "MaxRecords: 3", "FirstOffset: 3", "UnknownTags"},
		{"share-batch-optimized", "accepts offsets 2-3", "FirstOffset: 2", "(orders)", "Version"},
		{"auto-commit", "commits offset", "Offset: ", "ErrorCode: 0", "RetentionTimeMillis"},
		{"offset-reset-data-loss", "goes to offset 3", "Timestamp: -1", "Offset: 3", "MaxNumOffsets"},
		{"idempotent-retry", "response is lost", "Acks: -1", "", "BaseOffset"},
		{"txn-zombie-fencing", "cannot commit", "Commit: true", "(PRODUCER_FENCED)", "Version"},
	} {
		played := play(t, playground.Request{Scenario: test.scenario, Seed: 1}).Trace
		at := slices.IndexFunc(played.Events, func(e trace.Event) bool { return strings.Contains(e.Text, test.event) && e.Exchange != nil })
		if at < 0 {
			t.Errorf("%s has no %q with a request", test.scenario, test.event)
			continue
		}
		got := played.Exchanges[*played.Events[at].Exchange]
		if !strings.Contains(got.Request, test.request) || !strings.Contains(got.Response, test.response) || strings.Contains(got.Request+got.Response, test.absent) {
			t.Errorf("%s, %q: %s\n%s\nanswered by\n%s", test.scenario, test.event, got.API, got.Request, got.Response)
		}
	}
}

func TestAMoveChangesOnlyTheFutureAndItsFileRepeatsIt(t *testing.T) {
	const at = 1001
	for _, test := range []struct {
		scenario string
		move     playground.Move
		want     string
	}{
		{"consumer-groups", playground.Move{Do: "add-consumer", Group: "fresh", Topic: "orders"}, "new-1 processes"},
		{"static-membership", playground.Move{Do: "add-consumer", Group: "g"}, "new-1 is assigned"},
		{"share-batch-optimized", playground.Move{Do: "add-consumer", Group: "bo"}, "new-1 polls"},
		{"txn-read-process-write", playground.Move{Do: "add-consumer", Group: "enrichers"}, "new-1 takes the transactional id new-1"},
		{"auto-commit", playground.Move{Do: "write", Records: []string{"k=a: b", "#null", "true"}}, "you writes k=a: b, #null, true"},
		{"auto-commit", playground.Move{Do: "crash", Actor: "broker"}, "broker crashes"},
		{"offset-reset-data-loss", playground.Move{Do: "crash", Actor: "A"}, "broker removes A"},
		{"offset-reset-data-loss", playground.Move{Do: "drop-response", Actor: "writer", API: "Produce"}, "writer its Produce request is applied"},
	} {
		base := play(t, playground.Request{Scenario: test.scenario, Seed: 7})
		test.move.AtMillis = at
		moved := play(t, playground.Request{Scenario: test.scenario, Seed: 7, Moves: []playground.Move{test.move}})
		if story(t, base.Trace, at-1) != story(t, moved.Trace, at-1) {
			t.Errorf("%s, %+v: the past has changed", test.scenario, test.move)
		}
		if !slices.ContainsFunc(moved.Trace.Events, func(e trace.Event) bool { return strings.Contains(e.Actor+" "+e.Text, test.want) }) {
			t.Errorf("%s, %+v: there is no %q", test.scenario, test.move, test.want)
		}
		again := play(t, playground.Request{Scenario: "mine.yaml", Seed: 7, YAML: moved.YAML})
		if end := moved.Trace.DurationMillis; story(t, moved.Trace, end) != story(t, again.Trace, end) {
			t.Errorf("%s: its file plays differently:\n%s", test.scenario, moved.YAML)
		}
	}
}

func TestASubmittedScenarioIsHeldToItsLimits(t *testing.T) {
	const reader = "actors: [{name: c, type: consumer, config: {group.id: g, auto.offset.reset: earliest, fetch.max.wait.ms: %d}}]\n"
	long := strings.Repeat("x", 2000)
	for want, text := range map[string]string{
		"more than 500000 steps":           "duration: 1h\ntopics: [{name: a}]\nbroker: {log.cleaner.backoff.ms: 1, log.retention.check.interval.ms: 1}",
		"more than 8 MiB":                  "duration: 1h\ntopics: [{name: a}]\n" + fmt.Sprintf(reader, 1),
		"256 KiB of text":                  "duration: 1s\ntopics: [{name: a, records: [&r " + long + strings.Repeat(", *r", 200) + "]}]",
		"longer than the playground's":     "duration: 1s\ntopics: [{name: a, records: [" + long + long + "]}]",
		"128 partitions":                   "duration: 1s\ntopics: [{name: a, partitions: 64}, {name: b, partitions: 64}]",
		"not offsets.topic.num.partitions": "duration: 1s\ntopics: [{name: a}]\nbroker: {offsets.topic.num.partitions: 100}",
		"not log.cleaner.dedupe":           "duration: 1s\ntopics: [{name: a}]\nbroker: {log.cleaner.dedupe.buffer.size: 2000000000}",
		"mine.yaml line 1":                 "duration: soon",
	} {
		if _, err := playground.Play(playground.Request{Scenario: "mine.yaml", YAML: text}, ample()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
	budget, late := ample(), errors.New("too late")
	budget.Interrupt = func() error { return late }
	if _, err := playground.Play(playground.Request{Scenario: "auto-commit"}, budget); !errors.Is(err, late) {
		t.Errorf("an interrupted run gave %v", err)
	}
	if _, err := playground.Play(playground.Request{Scenario: "auto-commit", Set: []string{"num.partitions=100000"}}, ample()); err == nil {
		t.Error("an override got round the limits")
	}
}
