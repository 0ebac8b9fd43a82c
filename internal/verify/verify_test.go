package verify

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/library"
)

// Whole runs are tested through the command, in internal/cli/verify.

func TestEveryCauseIsInTheManualWithACure(t *testing.T) {
	manual, err := os.ReadFile("../../docs/verify.md")
	if err != nil {
		t.Fatal(err)
	}
	for cause, lesson := range lessons {
		if !strings.Contains(string(manual), "`"+string(cause)+"`") || lesson.cure == "" {
			t.Errorf("%s lacks a row in the manual, or a cure", cause)
		}
		if lesson.reason != "" && !slices.Contains(library.Names(), lesson.scenario) {
			t.Errorf("%s names the scenario %q, which does not exist", cause, lesson.scenario)
		}
	}
}

func TestClientsAreRecognised(t *testing.T) {
	for _, c := range []struct{ software, clientID, want string }{
		{"apache-kafka-java", "consumer-billing-1", java},
		{"apache-kafka-java", "billing-4f2a-streamthread-1-consumer", streams},
		{"confluent-kafka-python", "rdkafka", librdkafka},
		{"librdkafka", "kafkajs-migration", librdkafka},
		{"", "kafkajs", kafkaJS},
		{"", "aiokafka-0.12.0", aiokafka},
		{"", "billing", ""},
	} {
		got := recogniseClient(c.software, c.clientID)
		if got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestTheTailHasTheLastRecordOfEachPartition(t *testing.T) {
	entries := func(partitions ...int32) entryList {
		var w entryList
		for i, partition := range partitions {
			w = append(w, &entry{Record: Record{ID: string(rune('a' + i))}, partition: partition})
		}
		return w
	}
	for _, c := range []struct {
		all        entryList
		body, tail string
		whole      bool
	}{
		{entries(0, 1, 1, 0, 0), "abd", "ce", true},
		{entries(0, 1, 2, 3), "cd", "ab", false},
		{entries(0), "a", "", false},
	} {
		body, tail := c.all.splitTail()
		whole := tail.coversPartitionsOf(body)
		if strings.Join(body.ids(), "") != c.body || strings.Join(tail.ids(), "") != c.tail || whole != c.whole {
			t.Errorf("%v gives %v, %v and %t", c.all.ids(), body.ids(), tail.ids(), whole)
		}
	}
}

func TestOnlyFirstEffectsWithinOnePartitionAndSequenceMustBeInOrder(t *testing.T) {
	written := entryList{
		{Record: Record{ID: "a"}, partition: 0, offset: 0}, {Record: Record{ID: "b"}, partition: 0, offset: 1},
		{Record: Record{ID: "x"}, partition: 1, offset: 0}, {Record: Record{ID: "y"}, partition: 1, offset: 1},
	}
	if late := overtaken(written, [][]string{{"x", "y", "b"}, {"a"}}); len(late) > 0 {
		t.Errorf("%v are out of order", late.ids())
	}
	if late := overtaken(written, [][]string{{"a", "y", "b", "x"}}); !slices.Equal(late.ids(), []string{"x"}) {
		t.Errorf("%v are out of order, want x", late.ids())
	}
}
