package java

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const (
	streamPartitions = 3
	brokerKills      = 4
	linesPerWave     = 300
	wordsPerLine     = 5
	vocabularySize   = 40
)

func TestStreamsCountsExactlyOnceThroughBrokerKills(t *testing.T) {
	t.Parallel()
	server := weirproc.Start(t)
	countThroughKills(t, server.Addr(), func(int) { server.Restart() })
}

// Each node stays down for a wave, so the other two must do all the work.
func TestStreamsCountsExactlyOnceWhileEachNodeIsKilled(t *testing.T) {
	t.Parallel()
	cluster := weirproc.StartCluster(t, 3)
	countThroughKills(t, cluster.Addr(), func(round int) {
		if round > 0 {
			cluster.Restart((round-1)%3 + 1)
		}
		cluster.Node(round%3 + 1).Kill()
	})
}

func countThroughKills(t *testing.T, address string, kill func(round int)) {
	broker := fixture.Attach(t, address)
	input, output := broker.CreateTopic(streamPartitions), broker.CreateTopic(streamPartitions)
	application := startWordCount(t, broker, input, output)
	text := &text{random: rand.New(rand.NewPCG(1, 2)), counts: map[string]int{}}
	committed := &tally{t: t, counts: map[string]int{}, reader: broker.Client(
		kgo.ConsumeTopics(output), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100*time.Millisecond))}

	for round := range brokerKills {
		// The kill comes when some of a wave is committed, and the rest is on its way.
		before := text.words
		broker.WriteRecords(text.wave(input)...)
		committed.await(before + 1)
		ends := broker.Ends(output)
		broker.WriteRecords(text.wave(input)...)
		fixture.Eventually(t, func() error {
			if maps.Equal(broker.Ends(output), ends) {
				return errors.New("the output does not grow")
			}
			return nil
		})
		kill(round)
	}
	committed.await(text.words)

	application.restartWithoutState()
	broker.WriteRecords(text.wave(input)...)
	committed.await(text.words)
	application.stop()

	// The stopped application can add nothing, so this is all that there will ever be.
	final := &tally{t: t, counts: map[string]int{}}
	for _, record := range broker.ReadAll(output) {
		final.add(record)
	}
	if diff := cmp.Diff(text.counts, final.counts); diff != "" {
		t.Errorf("counts (-want +got):\n%s", diff)
	}
}

// text makes the input, and counts its words.
type text struct {
	random *rand.Rand
	counts map[string]int
	words  int
}

func (x *text) wave(topic string) (records []*kgo.Record) {
	for line := range int32(linesPerWave) {
		words := make([]string, wordsPerLine)
		for i := range words {
			words[i] = fmt.Sprint("word", x.random.IntN(vocabularySize))
			x.counts[words[i]]++
		}
		x.words += len(words)
		records = append(records, &kgo.Record{Topic: topic, Partition: line % streamPartitions, Value: []byte(strings.Join(words, " "))})
	}
	return records
}

// tally follows the output, where each word's counts must go 1, 2, 3.
type tally struct {
	t      *testing.T
	reader *kgo.Client
	counts map[string]int
	total  int
}

func (y *tally) add(record *kgo.Record) {
	y.t.Helper()
	word := string(record.Key)
	y.counts[word]++
	y.total++
	if got, want := string(record.Value), strconv.Itoa(y.counts[word]); got != want {
		y.t.Fatalf("%s has count %s at offset %d of partition %d, want %s", word, got, record.Offset, record.Partition, want)
	}
}

func (y *tally) await(total int) {
	y.t.Helper()
	ctx := fixture.Context(y.t)
	for y.total < total {
		y.reader.PollFetches(ctx).EachRecord(y.add)
		if ctx.Err() != nil {
			y.t.Fatalf("%d counts were committed, want %d", y.total, total)
		}
	}
}

// wordCount is the running Streams application.
type wordCount struct {
	t        *testing.T
	process  *child.Process
	commands io.WriteCloser
	replies  *bufio.Reader
}

func startWordCount(t *testing.T, broker *fixture.Broker, input, output string) *wordCount {
	t.Helper()
	command := program(t, "WordCount", broker.Addr(), fixture.Name("word-count"), input, output, t.TempDir())
	commands, err := command.StdinPipe()
	fixture.Must(t, err)
	replies, err := command.StdoutPipe()
	fixture.Must(t, err)
	process, err := child.Start(command)
	fixture.Must(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("the application printed:\n%s", process.Log())
		}
	})
	application := &wordCount{t: t, process: process, commands: commands, replies: bufio.NewReader(replies)}
	application.awaitStart()
	return application
}

func (w *wordCount) awaitStart() {
	w.t.Helper()
	defer time.AfterFunc(fixture.Patience, w.process.Kill).Stop()
	if line, err := w.replies.ReadString('\n'); strings.TrimSpace(line) != "started" {
		w.t.Fatalf("the application printed %q in place of starting (%v)", line, err)
	}
}

// restartWithoutState makes the application rebuild its counts from the changelog.
func (w *wordCount) restartWithoutState() {
	w.t.Helper()
	_, err := fmt.Fprintln(w.commands, "restart")
	fixture.Must(w.t, err)
	w.awaitStart()
}

func (w *wordCount) stop() {
	w.t.Helper()
	defer time.AfterFunc(fixture.Patience, w.process.Kill).Stop()
	fixture.Must(w.t, errors.Join(w.commands.Close(), w.process.Wait()))
}
