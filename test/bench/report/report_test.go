package report

import (
	"encoding/xml"
	"strings"
	"testing"
)

func sample() *Table {
	var table Table
	for _, value := range []float64{3000, 1234, 2000} {
		table.Add("rate", "Weir", value)
		table.Add("rate", "Kafka", value/2)
	}
	table.Add("a < b", "Weir", 0.12345)
	return &table
}

func TestATableGivesMediansSpreadAndVerdicts(t *testing.T) {
	rate, other := Cell{"rate", "Weir"}, Cell{"rate", "Kafka"}
	got := sample().Markdown([]Target{{Own: rate, Other: other, AtLeast: 2}, {Own: rate, Other: other, AtLeast: 3}, {Own: Cell{"a < b", "Weir"}, AtMost: 0.1}})
	want := `| | Weir | Kafka | Target |
|---|---|---|---|
| rate | 2,000 (1,230 to 3,000) | 1,000 (617 to 1,500) | met: 2 × Kafka, aim at least 2; **missed**: 2 × Kafka, aim at least 3 |
| a < b | 0.123 |  | **missed**: 0.123, aim at most 0.1 |
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestWhatWasNotMeasuredIsNotMet(t *testing.T) {
	for _, target := range []Target{{Own: Cell{"none", "Weir"}, AtMost: 1}, {Own: Cell{"rate", "Weir"}, Other: Cell{"rate", "kfake"}, AtLeast: 1}} {
		if sample().Judge(target).Met() {
			t.Errorf("%+v is met", target)
		}
	}
}

func TestTheChartIsXMLAndNamesAMiss(t *testing.T) {
	chart := Chart([]Section{{"one", []Verdict{sample().Judge(Target{Own: Cell{"a < b", "Weir"}, AtMost: 0.1})}}})
	if err := xml.Unmarshal([]byte(chart), new(struct{})); err != nil || !strings.Contains(chart, "MISSED: 0.123, aim at most 0.1") {
		t.Errorf("%v in\n%s", err, chart)
	}
}

func TestOnlyTheMarkedPartOfAPageIsReplaced(t *testing.T) {
	page := "a\n<!-- one -->\nold\n<!-- end -->\nb\n<!-- two -->\n<!-- end -->\n"
	if got, err := Replace(page, "one", "new\n"); err != nil || got != strings.Replace(page, "old", "new", 1) {
		t.Errorf("%q, %v", got, err)
	}
	if _, err := Replace(page, "three", ""); err == nil {
		t.Error("a missing mark was accepted")
	}
}
