package scenario_test

import (
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/scenario"
)

var update = flag.Bool("update", false, "rewrite docs/scenario.schema.json")

const sample = `duration: 10s
topics:
  - {name: orders, count: 4}
actors:
  - name: c1
    type: consumer
    config:
      group.id: g
      max.poll.records: 2
timeline:
  - {at: 1s, do: crash, actor: c1}
expect:
  - {group: g, lost: none}
`

func TestTheShippedSchemaIsTheCodes(t *testing.T) {
	const path = "../../../docs/scenario.schema.json"
	want, err := scenario.Schema()
	if err == nil && *update {
		err = os.WriteFile(path, want, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r", "") != string(want) {
		t.Errorf("%s is stale (%v); run go test ./internal/sim/scenario -update", path, err)
	}
}

func TestMistakesAreReportedWithTheirLineAndTheNearestName(t *testing.T) {
	for _, test := range []struct{ old, replacement, want string }{
		{"timeline:", "timelin:", `line 10: there is no field "timelin"; the nearest is timeline`},
		{"max.poll.records", "max.pol.records", `line 9: there is no consumer property "max.pol.records"; the nearest is max.poll.records`},
		{"records: 2", "records: many", "line 9: max.poll.records of c1 must be a whole number"},
		{"max.poll.records", "bootstrap.servers", "line 9: bootstrap.servers has no bearing"},
		{"type: consumer", "type: Consumer", "line 6: there is no choice of type \"Consumer\"; the nearest is consumer"},
		{"do: crash", "do: crush", "line 11: there is no choice of do \"crush\"; the nearest is crash"},
		{"actor: c1}", "actor: c2}", `line 11: there is no actor "c2"; the nearest is c1`},
		{"actor: c1}", "actor: c1, offset: 3}", "line 11: crash takes no offset"},
		{"do: crash", "do: drop-request, api: Prodce", "the nearest is Produce"},
		{"at: 1s", "at: 1000", "line 11: at must be a time with its unit"},
		{"at: 1s", "at: 11s", "line 11: 11s is past the duration"},
		{"10s", "2h", "line 1: duration must be a time"},
		{"duration: 10s\n", "", "needs the field duration"},
		{"count: 4", "count: 10001", "line 3: that makes 10001 records, and the limit is 10000"},
		{"count: 4", "config: {retention.msec: 1}", "line 3: there is no topic setting \"retention.msec\"; the nearest is retention.ms"},
		{"lost: none", "lots: none", `line 13: there is no group fact "lots"; the nearest is lost`},
		{"      group.id: g\n", "", "c1 needs a group.id"},
		{"    type: consumer", "    type: consumer\n    output: orders", "line 7: what c1 writes to orders would come back"},
		{"    type: consumer", "    type: consumer\n    type: producer", "line 7: this is not YAML"},
		{"count: 4", "records: *missing", "line 3: "},
		{"count: 4", "records: " + strings.Repeat("[", 1000), "line 3: lists and mappings are nested"},
		{"count: 4", "records:\n" + strings.Repeat("- ", 1000), "nested more than"},
		{"count: 4", "records: " + strings.Repeat("!a ", 1000), "nested more than"},
		{"count: 4", strings.Repeat("k", 1000) + ": 4", "line 3: a name before a colon is longer"},
		{"actor: c1}", "node: 1}", "line 11: that needs a cluster"},
		{"timeline:", "cluster: {nodes: 8}\ntimeline:", "line 10: a cluster has 2 to 7 nodes"},
		{"timeline:", "cluster: {nodes: 2, replication_factor: 3}\ntimeline:", "line 10: 2 nodes can hold 1 to 2 replicas"},
		{"actor: c1}", "node: 4}\ncluster: {nodes: 3}", `line 11: there is no node "4"`},
		{"actor: c1}", "actor: broker}\ncluster: {nodes: 3}", "line 11: in a cluster, say node: 1"},
		{"actor: c1}", "node: 1, actor: c1}\ncluster: {nodes: 3}", "line 11: crash takes no actor"},
		{"actor: c1}", "node: coordinator}\ncluster: {nodes: 3}", "line 11: say whose coordinator"},
		{"actor: c1}", "node: coordinator, actor: c1}\ncluster: {nodes: 3}", "line 11: there is no actor with a transactional.id"},
		{"actor: c1}", "node: leader, partition: 1}\ncluster: {nodes: 3}", "line 11: orders has partitions 0 to 0"},
		{"crash, actor: c1}", "slow, node: 1}\ncluster: {nodes: 3}", "line 11: slow needs the delay"},
		{"crash, actor: c1}", "cut-link, nodes: [1, 2]}", "line 11: that needs a cluster"},
		{"crash, actor: c1}", "cut-link}\ncluster: {nodes: 3}", "line 11: cut-link needs the two different nodes"},
		{"crash, actor: c1}", "cut-link, nodes: [2, 2]}\ncluster: {nodes: 3}", "line 11: cut-link needs the two different nodes"},
		{"crash, actor: c1}", "heal, nodes: [1, 2, 3]}\ncluster: {nodes: 3}", "line 11: heal needs the two different nodes"},
		{"crash, actor: c1}", "cut-link, nodes: [1, 4]}\ncluster: {nodes: 3}", "line 11: the cluster has nodes 1 to 3, and no 4"},
		{"crash, actor: c1}", "cut-link, nodes: [leader, 2]}\ncluster: {nodes: 3}", "must be a whole number"},
		{"crash, actor: c1}", "cut-link, node: 1}\ncluster: {nodes: 3}", "line 11: cut-link takes no node, only nodes, for"},
		{"crash, actor: c1}", "cut-off, nodes: [1, 2]}\ncluster: {nodes: 3}", "line 11: cut-off takes no nodes"},
		{sample, "# nothing\n", "the file is empty"},
		{sample, sample + "---\n" + sample, "line 15: a second document"},
	} {
		_, err := scenario.Parse("s.yaml", []byte(strings.Replace(sample, test.old, test.replacement, 1)))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %.40q: got %v, want %s", test.replacement, err, test.want)
		}
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := scenario.Parse("s.yaml", []byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sample, ""), "\x00") + "\x00"
	for _, text := range []string{"\ufeff" + sample, utf16, strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", " \n\n"), "---\n" + sample} {
		if got, err := scenario.Parse("s.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.30q: got %+v, %v", text, got, err)
		}
	}
}

func TestBadOverridesAreRefused(t *testing.T) {
	s, err := scenario.Parse("s.yaml", []byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	for override, want := range map[string]string{
		"max.poll.records":                "write KEY=VALUE",
		"auto.ofset.reset=latest":         "the nearest is auto.offset.reset",
		"c2:max.poll.records=1":           "the nearest is c1",
		"auto.offset.reset=soon":          "must be latest, earliest",
		"retention.ms=long":               "retention.ms",
		"share.acquire.mode=record_limit": "applies to nothing",
	} {
		if _, err := s.Override(override); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", override, err, want)
		}
	}
	if s.Actors[0].Config["auto.offset.reset"] != "" || len(s.Expect) != 1 {
		t.Errorf("an override changed the original: %+v", s)
	}
}
