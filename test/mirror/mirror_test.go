package mirror

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/kafka"
	"github.com/weirmq/weir/test/weirproc"
	"github.com/weirmq/weir/test/workspace"
)

var enabled = flag.Bool("mirror", false, "run MirrorMaker 2")

const (
	patience   = 8 * time.Minute
	partitions = 2
	// Each partition is written so many records, and loses the first few, so that its copy has other offsets.
	written, deleted = 30, 7
	// laggingAt is where the group "lagging" stands in each partition. The group "caught-up" is at the end.
	laggingAt = 20
)

type cluster struct {
	*fixture.Broker
	t *testing.T
}

func attach(t *testing.T, address string) cluster {
	return cluster{fixture.Attach(t, address), t}
}

func TestTheRecipeMovesToWeirAndBack(t *testing.T) {
	if !*enabled {
		t.Skip("`make mirror` runs this")
	}
	server := weirproc.Start(t)
	t.Run("from Kafka", func(t *testing.T) {
		weir := attach(t, server.Addr())
		old := attach(t, kafka.NewPrivate(t).Addr())
		topic := old.fill()
		startMirrorMaker(t, recipe(t, old, weir)).await(func() error { return weir.differenceFrom(old, topic) })
	})
	t.Run("back to Kafka", func(t *testing.T) {
		weir := attach(t, server.Addr())
		fresh := attach(t, kafka.NewPrivate(t).Addr())
		topic := weir.fill("weir.audit.duplicate.writes=true")
		properties := strings.Replace(recipe(t, fresh, weir), "kafka->weir.enabled", "weir->kafka.enabled", 1)
		startMirrorMaker(t, properties).await(func() error { return fresh.differenceFrom(weir, topic) })
	})
}

// recipe is the page's file, with the test's addresses.
func recipe(t *testing.T, kafka, weir cluster) string {
	page, err := os.ReadFile(workspace.Path("docs", "migration.md"))
	fixture.Must(t, err)
	block := regexp.MustCompile("(?s)```properties\n(.*?)```").FindSubmatch(page)
	return strings.NewReplacer("kafka.example.com:9092", kafka.Addr(), "weir.example.com:9092", weir.Addr()).Replace(string(block[1]))
}

// fill makes a compacted topic with records, an aborted transaction among them, and two groups.
func (c cluster) fill(settings ...string) (topic string) {
	ctx := fixture.Context(c.t)
	topic = c.CreateTopic(partitions, append(settings, "cleanup.policy=compact,delete", "retention.ms=-1")...)
	var records []*kgo.Record
	var starts, lagging, ends kadm.Offsets
	for index := range int32(partitions) {
		for i := range written {
			text := fmt.Append(nil, index, "-", i)
			records = append(records, &kgo.Record{Topic: topic, Partition: index, Key: text, Value: text, Headers: []kgo.RecordHeader{{Key: "h", Value: text}}})
		}
		starts.AddOffset(topic, index, deleted, -1)
		lagging.AddOffset(topic, index, laggingAt, -1)
	}
	manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
	plain, aborter := c.Client(manual), c.Client(manual, kgo.TransactionalID(topic))
	fixture.Must(c.t, plain.ProduceSync(ctx, records...).FirstErr())
	fixture.Must(c.t, aborter.BeginTransaction())
	fixture.Must(c.t, aborter.ProduceSync(ctx, &kgo.Record{Topic: topic, Key: []byte("aborted")}).FirstErr())
	fixture.Must(c.t, aborter.EndTransaction(ctx, kgo.TryAbort))
	for index := range int32(partitions) {
		last := &kgo.Record{Topic: topic, Partition: index, Key: []byte("last")}
		fixture.Must(c.t, plain.ProduceSync(ctx, last).FirstErr())
		ends.AddOffset(topic, index, last.Offset+1, -1)
	}
	_, err := c.Admin.DeleteRecords(ctx, starts)
	fixture.Must(c.t, err)
	fixture.Must(c.t, c.Admin.CommitAllOffsets(ctx, topic+"-lagging", lagging))
	fixture.Must(c.t, c.Admin.CommitAllOffsets(ctx, topic+"-caught-up", ends))
	return topic
}

// contents describes each record but for its offset.
func (c cluster) contents(topic string) (lines []string) {
	for _, r := range c.ReadAll(topic) {
		lines = append(lines, fmt.Sprint(r.Partition, string(r.Key), string(r.Value), r.Headers, r.Timestamp.UnixMilli()))
	}
	return slices.Sorted(slices.Values(lines))
}

// differenceFrom is nil once the cluster has the source's topic and groups.
func (c cluster) differenceFrom(source cluster, topic string) error {
	const kept = written - deleted + 1
	ctx := fixture.Context(c.t)
	caughtUp, caughtUpErr := c.Admin.FetchOffsets(ctx, topic+"-caught-up")
	lagging, laggingErr := c.Admin.FetchOffsets(ctx, topic+"-lagging")
	if err := errors.Join(caughtUpErr, laggingErr); err != nil {
		return err
	}
	for index := range int32(partitions) {
		if commit, found := caughtUp.Lookup(topic, index); !found || commit.At != kept {
			return fmt.Errorf("the group that had caught up has the commits %v", caughtUp)
		}
		// MirrorMaker may know no offset that far back, and then gives it no commit.
		if commit, _ := lagging.Lookup(topic, index); commit.At > laggingAt-deleted {
			c.t.Fatalf("the group that lagged would skip records: %v", lagging)
		}
	}
	described, err := c.Admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return err
	}
	settings := map[string]string{}
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	if settings["cleanup.policy"] != "compact,delete" || settings["retention.ms"] != "-1" {
		return fmt.Errorf("the topic has the settings %v", settings)
	}
	if got, want := c.contents(topic), source.contents(topic); len(got) != kept*partitions || !slices.Equal(got, want) {
		return fmt.Errorf("the topic holds\n%q, want\n%q", got, want)
	}
	return nil
}

type mirrorMaker struct {
	*child.Process
	t *testing.T
}

func startMirrorMaker(t *testing.T, properties string) mirrorMaker {
	path := filepath.Join(t.TempDir(), "mm2.properties")
	fixture.Must(t, os.WriteFile(path, []byte(properties), 0o600))
	jars, err := kafka.Jars(t.Context(), workspace.Path("test", "mirror", "pom.xml"))
	fixture.Must(t, err)
	process, err := child.Start(kafka.JavaOn(t.Context(), jars, "org.apache.kafka.connect.mirror.MirrorMaker", path))
	fixture.Must(t, err)
	t.Cleanup(process.Kill)
	return mirrorMaker{process, t}
}

func (m mirrorMaker) await(difference func() error) {
	deadline := time.After(patience)
	for err := difference(); err != nil; err = difference() {
		select {
		case <-m.Exited():
			m.t.Fatalf("MirrorMaker has ended:\n%s", m.Log())
		case <-deadline:
			m.t.Fatalf("%v\n%s", err, m.Log())
		case <-time.After(time.Second):
		}
	}
}
