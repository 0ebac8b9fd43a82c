package meta

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/config"
)

// machine is a state and the log that built it.
type machine struct {
	*State
	log []Record
	ids byte
}

func newMachine() *machine { return &machine{State: NewState(config.Values{})} }

func (m *machine) do(change func(*Draft) error) error {
	draft := m.Draft()
	err := change(draft)
	for _, record := range draft.Records() {
		m.log = append(m.log, record)
		err = errors.Join(err, m.Replay(record))
	}
	return err
}

func (m *machine) create(name string, partitions int32) error {
	m.ids++
	return m.do(func(d *Draft) error {
		_, err := d.CreateTopic(name, [16]byte{m.ids}, partitions, config.Overrides{})
		return err
	})
}

func (m *machine) restart() error {
	m.ids++
	return m.do(func(d *Draft) error { d.StartNode(FormatID([16]byte{m.ids})); return nil })
}

func (m *machine) set(resource Resource, name, text string) error {
	return m.do(func(d *Draft) error {
		return d.SetConfigs(resource, d.Configs(resource).With(resource.Scope, name, text))
	})
}

func dump(im *Image) string {
	var out strings.Builder
	fmt.Fprintln(&out, im.ClusterID(), im.Starts(), im.nextProducerID, im.PartitionCount(), im.byID.Len(), im.byFoldedName.Keys(),
		config.RetentionBytes.Get(im.Values()))
	for topic := range im.Topics() {
		fmt.Fprintln(&out, topic.Name, topic.ID, topic.growth, im.TopicByID(topic.ID) == topic, config.RetentionBytes.Get(im.TopicValues(topic)))
	}
	return out.String()
}

func TestLeaderEpochCountsStartsSinceThePartitionWasCreated(t *testing.T) {
	m := newMachine()
	grow := func(total int32) error { return m.do(func(d *Draft) error { return d.GrowTopic("a", total) }) }
	if err := errors.Join(m.restart(), m.create("a", 1), m.restart(), grow(2), grow(3), m.restart(), grow(4)); err != nil {
		t.Fatal(err)
	}
	var epochs []int32
	for partition := int32(-1); partition <= 4; partition++ {
		epochs = append(epochs, m.Image().LeaderEpoch(m.Image().Topic("a"), partition))
	}
	if want := []int32{-1, 2, 1, 1, 0, -1}; !slices.Equal(epochs, want) {
		t.Errorf("got %v, want %v", epochs, want)
	}
	if got := m.Image().ClusterID(); got != FormatID([16]byte{1}) {
		t.Errorf("the cluster id became %s", got)
	}
}

func TestRefusals(t *testing.T) {
	m := newMachine()
	if err := errors.Join(m.create("a.b", 2), m.set(Resource{config.Broker, ""}, "weir.max.partitions", "3")); err != nil {
		t.Fatal(err)
	}
	before := dump(m.Image())
	for i, c := range []struct{ got, want error }{
		{m.create("a.b", 1), kerr.TopicAlreadyExists},
		{m.create("a_b", 1), kerr.InvalidTopicException},
		{m.create("__consumer.offsets", 1), kerr.InvalidTopicException},
		{m.create("..", 1), kerr.InvalidTopicException},
		{m.create("a/b", 1), kerr.InvalidTopicException},
		{m.create(strings.Repeat("x", 250), 1), kerr.InvalidTopicException},
		{m.create("c", 0), kerr.InvalidPartitions},
		{m.create("c", 2), kerr.PolicyViolation},
		{m.set(Resource{config.Topic, "c"}, "retention.ms", "1"), kerr.UnknownTopicOrPartition},
		{m.set(Resource{config.Topic, "a.b"}, "retention.ms", "-2"), kerr.InvalidConfig},
		{m.set(Resource{config.Broker, "1"}, "node.id", "2"), kerr.InvalidRequest},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
	if after := dump(m.Image()); after != before {
		t.Errorf("refusals changed the image from\n%s to\n%s", before, after)
	}
	if err := m.create(OffsetsTopic, 50); err != nil {
		t.Errorf("a full broker refused an internal topic: %v", err)
	}
}

func TestUnreadableRecordsAreRefused(t *testing.T) {
	whole := encodeTopic(Topic{Name: "a", growth: []growthStep{{1, 0}}})
	for want, record := range map[string]Record{
		"type 99":   {key(99, ""), newValue()},
		"version 1": {whole.Key, []byte{0, 1}},
		"damaged":   {whole.Key, whole.Value[:10]},
	} {
		if err := NewState(config.Values{}).Replay(record); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACompactedLogReplaysToTheSameImageAndOldImagesStand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine()
		images := map[*Image]string{}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			images[m.Image()] = dump(m.Image())
			if err := randomChange(t, m); err != nil && !errors.As(err, new(*kerr.Error)) {
				t.Fatal(err)
			}
		}
		for image, was := range images {
			if dump(image) != was {
				t.Fatalf("an image changed from\n%s to\n%s", was, dump(image))
			}
		}
		replayed := NewState(config.Values{})
		compactedUpTo := rapid.IntRange(0, len(m.log)).Draw(t, "compacted")
		for i, record := range m.log {
			superseded := slices.ContainsFunc(m.log[i+1:max(compactedUpTo, i+1)], func(later Record) bool { return slices.Equal(later.Key, record.Key) })
			if i < compactedUpTo && (superseded || record.Value == nil) {
				continue
			}
			if err := replayed.Replay(record); err != nil {
				t.Fatal(err)
			}
		}
		if got, want := dump(replayed.Image()), dump(m.Image()); got != want {
			t.Fatalf("replayed\n%s live\n%s", got, want)
		}
	})
}

func randomChange(t *rapid.T, m *machine) error {
	name := rapid.SampledFrom([]string{"a.b", "a_b", "c"}).Draw(t, "topic")
	number := rapid.Int32Range(1, 5).Draw(t, "number")
	switch rapid.IntRange(0, 6).Draw(t, "change") {
	case 0:
		return m.create(name, number)
	case 1:
		return m.do(func(d *Draft) error { return d.DeleteTopic(name) })
	case 2:
		return m.do(func(d *Draft) error { return d.GrowTopic(name, number) })
	case 3:
		return m.set(Resource{config.Topic, name}, "retention.bytes", fmt.Sprint(number))
	case 4:
		return m.set(Resource{config.Broker, rapid.SampledFrom([]string{"", "1"}).Draw(t, "broker")}, "log.retention.bytes", fmt.Sprint(number))
	case 5:
		return m.do(func(d *Draft) error {
			d.ReserveProducerIDs()
			return d.SetConfigs(Resource{config.Broker, "1"}, config.Overrides{})
		})
	default:
		return m.restart()
	}
}
