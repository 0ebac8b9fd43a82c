// Package tools checks that Kafka's command-line tools work against Weir, and that weir's commands print what they print.
package tools

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
)

const patience = 30 * time.Second

// lane is one set of tools at work on one broker. Every step runs in four lanes, and each must print what the first does:
// Kafka's tools on Kafka. In a command line, @ stands for the lane's prefix, which keeps its topics and groups apart.
type lane struct {
	name, address, prefix string
	run                   runner
	// addressFlag, if it is set, replaces --bootstrap-server.
	addressFlag string
}

type lanes []lane

// fresh returns the lanes with new prefixes.
func (all lanes) fresh() lanes {
	renamed := slices.Clone(all)
	for i := range renamed {
		renamed[i].prefix = "t" + strings.ToLower(rand.Text()[:7]) + "-"
	}
	return renamed
}

func (l lane) execute(t *testing.T, line string) result {
	t.Helper()
	words := strings.Fields(strings.ReplaceAll(line, "@", l.prefix))
	at := 1
	if words[0] == "cluster" { // Kafka's takes the flag only after its subcommand
		at = 2
	}
	flag := "--bootstrap-server"
	if l.addressFlag != "" {
		flag = l.addressFlag
	}
	return l.run(t, words[0], slices.Insert(words, at, flag, l.address)[1:]...)
}

func (l lane) client(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.address), kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(-1))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// masks replace what differs between runs or brokers, keeping its width where that shapes a table.
var masks = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?m)[ \t]+$`), ""},
	{regexp.MustCompile(`\n+\z`), ""},
	{regexp.MustCompile(`TopicId: \S{22}`), "TopicId: ID"},
	{regexp.MustCompile(`127\.0\.0\.1:\d{5}`), "127.0.0.1:PORT."},
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UUID"},
	{regexp.MustCompile(`[\w-]{22}==`), "MEMBER"},
	{regexp.MustCompile(`\b\d{13}\b`), "TIME"},
}

var (
	topicConfigs = regexp.MustCompile(`(?m)Configs: .*$`)
	spaces       = regexp.MustCompile(` +`)
)

func (l lane) normalise(text string) string {
	text = strings.ReplaceAll(text, l.prefix, "@")
	for _, mask := range masks {
		text = mask.pattern.ReplaceAllString(text, mask.replacement)
	}
	// Kafka's tool prints these in the order of a hash table.
	return topicConfigs.ReplaceAllStringFunc(text, func(configs string) string {
		return strings.Join(slices.Sorted(strings.SplitSeq(strings.TrimPrefix(configs, "Configs: "), ",")), ",")
	})
}

// sorted is for tables whose rows Kafka's tools print in no order.
func sorted(text string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), "\n")
}

// own keeps the header and the lane's own rows of a listing, whose widths depend on the other rows too.
func own(text string) string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return !strings.Contains(line, "@") && !strings.HasPrefix(line, "GROUP") && !strings.HasPrefix(line, "TransactionalId")
	})
	return sorted(spaces.ReplaceAllString(strings.Join(lines, "\n"), " "))
}

// numbersIn masks the numbers in the given columns, counted from 0.
func numbersIn(columns ...int) func(string) string {
	cell := regexp.MustCompile(`\S+ *`)
	return func(text string) string {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			column := -1
			lines[i] = cell.ReplaceAllStringFunc(line, func(content string) string {
				column++
				if _, err := strconv.Atoi(strings.TrimSpace(content)); err != nil || !slices.Contains(columns, column) {
					return content
				}
				return "N" + strings.Repeat(" ", len(content)-1)
			})
		}
		return strings.Join(lines, "\n")
	}
}

// compare runs a command line in every lane, and describes the first way in which one falls short.
func (all lanes) compare(t *testing.T, line, want string, adjustments []func(string) string) string {
	t.Helper()
	var reference string
	for i, l := range all {
		got := l.execute(t, line)
		text := l.normalise(got.stdout)
		for _, adjust := range adjustments {
			text = adjust(text)
		}
		if i == 0 {
			reference = text
		}
		switch difference := cmp.Diff(reference, text); {
		case got.failed || i == 0 && !regexp.MustCompile("(?m)"+want).MatchString(text):
			return l.name + " did not succeed with " + want + "\n" + got.String()
		case difference != "":
			return l.name + " differs (+) from " + all[0].name + " (-):\n" + difference
		}
	}
	return ""
}

// do runs a command that changes something. The output must match want, so that lanes cannot agree on nothing.
func (all lanes) do(t *testing.T, line, want string, adjustments ...func(string) string) {
	t.Helper()
	if problem := all.compare(t, line, want, adjustments); problem != "" {
		t.Fatalf("%s: %s", line, problem)
	}
}

// see is do for a command that only reads. It repeats, because Kafka answers a change before all of it can be seen.
func (all lanes) see(t *testing.T, line, want string, adjustments ...func(string) string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if problem := all.compare(t, line, want, adjustments); problem == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s: %s", line, problem)
		}
	}
}

// refuse runs a command that must fail in every lane. The words of an error are weir's own.
func (all lanes) refuse(t *testing.T, line string) {
	t.Helper()
	for _, l := range all {
		if got := l.execute(t, line); !got.failed {
			t.Fatalf("%s: %s did not fail\n%s", line, l.name, got)
		}
	}
}
