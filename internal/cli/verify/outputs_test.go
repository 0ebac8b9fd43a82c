package verify_test

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/playground"
	"github.com/weirmq/weir/internal/verify"
)

func TestAFailureIsToldInEveryFormAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	flags := []string{
		"--key", "it's\x1b<b>-{n}", "--disturb", "none,kill-after-commit,locks-lapse", "--seed", "7",
		"--junit", dir + "/reports/verify.xml", "--report", dir + "/verify.html",
	}
	got := weirVerify(t, serviceLine(t, flags, "--bug commit-first")...)
	if got.status != 1 {
		t.Fatalf("%+v", got)
	}
	wantText(t, got.stdout, "kill-after-commit: FAIL (commit-before-processing)", "Fix: ", "Move the commit after the work", "weir sim run manual-commit",
		"DISTURBANCE", "Left out, as the application is not in a share group: locks-lapse.", `it's\x1b<b>-`)
	wantText(t, got.stderr, "[2/2]", "1 of 2 runs failed")
	if strings.Contains(got.stdout+got.stderr, "\x1b") {
		t.Error("a record's control character reached the terminal")
	}

	var junit struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure *struct {
				Type string `xml:"type,attr"`
			} `xml:"failure"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	document, _ := os.ReadFile(dir + "/reports/verify.xml")
	if err := xml.Unmarshal(document, &junit); err != nil {
		t.Fatal(err)
	}
	cases := junit.Cases
	if len(cases) != 3 || cases[0].Failure != nil || cases[1].Failure == nil || cases[1].Failure.Type != "commit-before-processing" || cases[2].Skipped == nil {
		t.Errorf("the JUnit file is\n%s", document)
	}

	played := playedIn(t, dir+"/verify.html")
	var kinds []string
	for _, e := range played.Trace.Events {
		kinds = append(kinds, e.Kind)
	}
	lost := played.Trace.Outcome["billing"].Lost
	for _, kind := range []string{"start", "append", "poll", "commit", "crash", "process"} {
		if !slices.Contains(kinds, kind) || len(lost) == 0 {
			t.Errorf("the page lacks an event %q or a loss: %v, %v", kind, kinds, lost)
		}
	}

	// The page has the command unescaped. A shell runs it, with a function for weir.
	replay := prepare(t)
	shell := exec.Command("sh", "-c", `weir() { shift; "$0" weir verify --json "$@"; }; `+played.Replay, self(t))
	shell.Env = replay.Env
	again := reportOf(t, verify.Fail, finish(t, shell)).Runs
	if len(again) != 1 || again[0].Seed != 7 || again[0].Cause != verify.CommitBeforeProcessing {
		t.Errorf("the replay gives %+v", again)
	}
	wantText(t, played.Replay, "--first 16")
}

func playedIn(t *testing.T, path string) playground.Run {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	packed, err := base64.RawURLEncoding.DecodeString(regexp.MustCompile(`id="opening">([^<]*)<`).FindStringSubmatch(string(page))[1])
	if err != nil {
		t.Fatal(err)
	}
	var opening struct{ Run playground.Run }
	if err := json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&opening); err != nil {
		t.Fatal(err)
	}
	return opening.Run
}

func TestFilesHoldTheFlagsAndTheRecords(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "done")
	asSaved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	input := writeFile(t, "orders.jsonl", asSaved(`{"key": "a-1", "value": {"amount": 5.10}, "headers": {"type": "order"}}

{"Key": "customer", "value": "$(exit 1); b-2", "id": "b-2"}
`))
	file := writeFile(t, "verify.yaml", asSaved(`# The billing service
topic: orders:2
input: `+input+`
effects-file:
  - `+out+`

Expect: Exactly-Once
disturb: [sigterm, evict]
seed: 5
json: true
command: ['`+self(t)+`', service, --out, '`+out+`']
`))
	report := reportOf(t, verify.Pass, weirVerify(t, "--file", file, "--disturb", "none"))
	if len(report.Runs) != 1 || report.Runs[0].Disturbance != "none" || report.Runs[0].Seed != 5 || report.Expect != verify.ExactlyOnce {
		t.Errorf("%+v", report)
	}
	done, _ := os.ReadFile(out)
	wantText(t, string(done), `charged a-1 value={"amount": 5.10} type=order`, "charged customer value=$(exit 1); b-2")
}

func TestRepeatTriesFurtherSeeds(t *testing.T) {
	t.Parallel()
	runs := check(t, verify.Pass, "", "--disturb", "kill-mid-batch", "--seed", "4", "--repeat", "2", "--jobs", "2").Runs
	if len(runs) != 2 || runs[0].Seed != 4 || runs[1].Seed != 5 {
		t.Errorf("%+v", runs)
	}
}

func TestTheManualNamesEveryDisturbance(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/verify.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := weirVerify(t, "--list").stdout
	for _, d := range verify.Disturbances() {
		wantText(t, string(manual), "| `"+d.Name+"` |")
		wantText(t, listed, d.Name)
	}
}

func TestWrongUsageNamesItsCause(t *testing.T) {
	valid := func(flags ...string) []string {
		return slices.Concat([]string{"--topic", "t", "--effects-topic", "u"}, flags, []string{"--", "true"})
	}
	file := func(text string) []string { return []string{"--file", writeFile(t, "verify.yaml", text)} }
	input := func(text string) []string { return valid("--input", writeFile(t, "in.jsonl", text)) }
	for says, arguments := range map[string][]string{
		"give the application's command":       {"--topic", "t", "--effects-topic", "u"},
		"put the application's command after":  {"--topic", "t", "python", "app.py"},
		"--topic is required":                  {"--effects-topic", "u", "--", "true"},
		"--effects-cmd, --effects-file or":     {"--topic", "t", "--", "true"},
		"NAME:PARTITIONS":                      valid("--topic", "t:three"),
		"from 1 to 1000, not 0":                valid("--topic", "t:0"),
		"--records must be from 1 to 10000":    valid("--records", "0"),
		"holds {n}":                            valid("--key", "order"),
		`--key: the id "0" would also match`:   valid("--key", "{n}"),
		`the id "#7" would also match`:         valid("--key", "#{n}", "--first", "7"),
		`line 1: the id "17" would also match`: input(`{"key": 17}`),
		"more than the limit of 64 MiB":        valid("--records", "10000", "--value", strings.Repeat("x", 8<<10)),
		"would hide another's losses":          valid("--input", writeFile(t, "in.jsonl", `{"key": "a"}`), "--jobs", "2", "--effects-file", "shared"),
		"--expect takes":                       valid("--expect", "once"),
		`"kill" is not a disturbance`:          valid("--disturb", "kill"),
		"its own effect":                       valid("--effects-topic", "t"),
		"count twice":                          valid("--effects-topic", "u"),
		"--set takes NAME=VALUE":               valid("--set", "num.partitions"),
		"is a directory":                       valid("--junit", t.TempDir()),
		"cannot be used together":              valid("--input", "in.jsonl", "--records", "3"),
		"line 2: topci: this is not a flag":    file("seed: 1\ntopci: t\n"),
		"line 1: value: expected text":         file("value: {key}\n"),
		"as a list":                            file("command: python app.py\n"),
		"it takes one value":                   file("topic: [a, b]\n"),
		"a line for each flag":                 file(""),
		"line 2: each line must be one JSON":   input("{\"key\": \"a\"}\n{\"key\"\n"),
		`line 2: the id "a" is also that of`:   input("{\"key\": \"a\"}\n{\"key\": \"a\"}\n"),
		`line 1: the record needs a "key" or`:  input(`{"value": "v"}`),
		`line 1: "vaule" is not a field`:       input(`{"key": "a", "vaule": "v"}`),
		`line 1: "headers" must be an object`:  input(`{"key": "a", "headers": [1]}`),
		"has no records":                       input("\n\n"),
	} {
		got := weirVerify(t, arguments...)
		if got.status != 2 || !strings.Contains(got.stderr, says) {
			t.Errorf("%q gives status %d, want 2 and %q:\n%s", arguments, got.status, says, got.stderr)
		}
	}
}
