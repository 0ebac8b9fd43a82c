package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

func newTopic(name string, partitions int32, factor int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
	for _, pair := range settings {
		entry := kmsg.CreateTopicsRequestTopicConfig{Name: pair}
		if name, value, found := strings.Cut(pair, "="); found {
			entry.Name, entry.Value = name, &value
		}
		topic.Configs = append(topic.Configs, entry)
	}
	return topic
}

func placed(topic kmsg.CreateTopicsRequestTopic, partition int32, replicas ...int32) kmsg.CreateTopicsRequestTopic {
	topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas})
	return topic
}

// topicShapes lists every topic as NAME:PARTITIONS.
func topicShapes(t *testing.T, client *kgo.Client) string {
	t.Helper()
	var shapes []string
	for _, topic := range must(new(kmsg.MetadataRequest).RequestWith(t.Context(), client))(t).Topics {
		shapes = append(shapes, fmt.Sprint(*topic.Topic, ":", len(topic.Partitions)))
	}
	return strings.Join(shapes, " ")
}

func TestCreateTopics(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a.b", 1), weirtest.WithSetting("num.partitions", "4")))
	cases := []struct {
		topic kmsg.CreateTopicsRequestTopic
		want  *kerr.Error
	}{
		{newTopic("counted", 2, 1, "cleanup.policy=compact", "segment.index.bytes=100"), nil},
		{newTopic("default", -1, -1), nil},
		{placed(placed(newTopic("placed", -1, -1), 1, 1), 0, 1), nil},
		{newTopic("a.b", 0, 3), kerr.TopicAlreadyExists},
		{newTopic("a_b", 1, 1), kerr.InvalidTopicException},
		{newTopic("a b", 1, 1), kerr.InvalidTopicException},
		{newTopic("__cluster_metadata", 1, 1), kerr.InvalidRequest},
		{newTopic("twice", 1, 1), kerr.InvalidRequest},
		{newTopic("empty", 0, 3), kerr.InvalidPartitions},
		{newTopic("unreplicated", 0, 0), kerr.InvalidReplicationFactor},
		{newTopic("replicated", 1, 3), kerr.InvalidReplicationFactor},
		{newTopic("unknown", 0, 1, "retention=1"), kerr.InvalidConfig},
		{newTopic("null", 1, 1, "retention.ms"), kerr.InvalidConfig},
		{newTopic("small", 1, 1, "segment.bytes=1000"), kerr.InvalidConfig},
		{newTopic("lags", 1, 1, "min.compaction.lag.ms=2", "max.compaction.lag.ms=1"), kerr.InvalidConfig},
		{newTopic("tiered", 1, 1, "remote.storage.enable=true"), kerr.InvalidConfig},
		{placed(newTopic("both", 1, -1), 0, 1), kerr.InvalidRequest},
		{placed(newTopic("elsewhere", -1, -1), 0, 2), kerr.InvalidReplicaAssignment},
		{placed(newTopic("gap", -1, -1), 1, 1), kerr.InvalidReplicaAssignment},
	}
	for _, step := range []struct {
		validateOnly bool
		want         string
	}{{true, "a.b:1"}, {false, "a.b:1 counted:2 default:4 placed:2"}} {
		req := kmsg.NewPtrCreateTopicsRequest()
		req.ValidateOnly = step.validateOnly
		for _, c := range cases {
			req.Topics = append(req.Topics, c.topic)
		}
		req.Topics = append(req.Topics, newTopic("twice", 2, 1))
		resp := must(req.RequestWith(t.Context(), client))(t)
		if len(resp.Topics) != len(cases) {
			t.Fatalf("got %d answers for %d topics", len(resp.Topics), len(cases))
		}
		for i, got := range resp.Topics {
			wantCode(t, got.Topic, got.ErrorCode, cases[i].want)
			if failed := got.ErrorCode != 0; failed != (got.NumPartitions == -1) || failed != (got.TopicID == [16]byte{}) || failed != (len(got.Configs) == 0) {
				t.Errorf("%s is answered with %+v", got.Topic, got)
			}
		}
		if got := topicShapes(t, client); got != step.want {
			t.Errorf("the topics are %s, want %s", got, step.want)
		}
	}
}

func TestPartitionLimits(t *testing.T) {
	admin := kadm.NewClient(connect(t, weirtest.New(t, weirtest.WithTopic("a", 2), weirtest.WithSetting("weir.max.partitions", "3"))))
	for _, count := range []int32{2, 10_001, 1<<31 - 1} {
		wantError(t, "create", must(admin.CreateTopics(t.Context(), count, 1, nil, "b"))(t).Error(), kerr.PolicyViolation)
		wantError(t, "grow", must(admin.UpdatePartitions(t.Context(), int(max(count, 4)), "a"))(t).Error(), kerr.PolicyViolation)
	}
	wantError(t, "the last partition", must(admin.CreateTopics(t.Context(), 1, 1, nil, "b"))(t).Error(), nil)
}

func TestCreatePartitions(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("a", 2))
	broker.Restart()
	client := connect(t, broker)
	type placement = []kmsg.CreatePartitionsRequestTopicAssignment
	for _, c := range []struct {
		topic        kmsg.CreatePartitionsRequestTopic
		validateOnly bool
		want         *kerr.Error
	}{
		{kmsg.CreatePartitionsRequestTopic{Topic: "missing", Count: 3}, false, kerr.UnknownTopicOrPartition},
		{kmsg.CreatePartitionsRequestTopic{Topic: "a", Count: 2}, false, kerr.InvalidPartitions},
		{kmsg.CreatePartitionsRequestTopic{Topic: "a", Count: -1 << 31}, false, kerr.InvalidPartitions},
		{kmsg.CreatePartitionsRequestTopic{Topic: "a", Count: 3, Assignment: placement{}}, false, kerr.InvalidReplicaAssignment},
		{kmsg.CreatePartitionsRequestTopic{Topic: "a", Count: 3, Assignment: placement{{Replicas: []int32{1, 2}}}}, false, kerr.InvalidReplicaAssignment},
		{kmsg.CreatePartitionsRequestTopic{Topic: "a", Count: 9}, true, nil},
		{kmsg.CreatePartitionsRequestTopic{Topic: "a", Count: 3, Assignment: placement{{Replicas: []int32{1}}}}, false, nil},
	} {
		req := kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{c.topic}, ValidateOnly: c.validateOnly, TimeoutMillis: 30000}
		wantCode(t, fmt.Sprint(c.topic), must(req.RequestWith(t.Context(), client))(t).Topics[0].ErrorCode, c.want)
	}
	var epochs []int32
	for _, partition := range must(new(kmsg.MetadataRequest).RequestWith(t.Context(), client))(t).Topics[0].Partitions {
		epochs = append(epochs, partition.LeaderEpoch)
	}
	if want := []int32{1, 1, 0}; !slices.Equal(epochs, want) {
		t.Errorf("the leader epochs are %v, want %v", epochs, want)
	}
	writer := connect(t, broker, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	wantError(t, "writing the new partition", writer.ProduceSync(t.Context(), &kgo.Record{Topic: "a", Partition: 2}).FirstErr(), nil)
}

func TestDeleteTopics(t *testing.T) {
	options := []weirtest.Option{weirtest.WithTopic("__consumer_offsets", 1)}
	for _, name := range []string{"by-name", "by-id", "twice", "both"} {
		options = append(options, weirtest.WithTopic(name, 1))
	}
	client := connect(t, weirtest.New(t, options...))
	topics := must(kadm.NewClient(client).ListTopics(t.Context()))(t)
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.Topics = []kmsg.DeleteTopicsRequestTopic{
		{Topic: new("by-name")}, {TopicID: topics["by-id"].ID}, {Topic: new("missing")}, {TopicID: [16]byte{7}}, {},
		{Topic: new("both"), TopicID: topics["both"].ID}, {Topic: new("__consumer_offsets")}, {Topic: new("twice")}, {Topic: new("twice")},
		{TopicID: topics["both"].ID}, {Topic: new("both")},
	}
	resp := must(req.RequestWith(t.Context(), client))(t)
	for i, want := range []*kerr.Error{
		nil, nil, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidRequest, kerr.InvalidRequest, kerr.InvalidRequest, kerr.InvalidRequest,
		kerr.InvalidRequest,
	} {
		wantCode(t, fmt.Sprint("entry ", i), resp.Topics[i].ErrorCode, want)
	}
	if resp.Topics[0].TopicID != topics["by-name"].ID || *resp.Topics[1].Topic != "by-id" || resp.Topics[3].Topic != nil {
		t.Errorf("the answers name %+v", resp.Topics[:4])
	}
	if got, want := topicShapes(t, client), "__consumer_offsets:1 both:1 twice:1"; got != want {
		t.Errorf("the topics are %s, want %s", got, want)
	}
}

func TestDeletionCanBeDisabled(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("a", 1), weirtest.WithSetting("delete.topic.enable", "false"))
	for version, want := range map[int16]*kerr.Error{2: kerr.InvalidRequest, 3: kerr.TopicDeletionDisabled} {
		admin := kadm.NewClient(connect(t, broker, upTo(kmsg.DeleteTopics, version)))
		wantError(t, "delete", must(admin.DeleteTopics(t.Context(), "a"))(t).Error(), want)
	}
}

func TestNothingOfADeletedTopicComesBack(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithDataDir(t.TempDir()),
		weirtest.WithConfiguredTopic("again", 3, map[string]string{"retention.ms": "-1"}),
		weirtest.WithConfiguredTopic("kept", 1, map[string]string{"retention.ms": "-1"}),
		weirtest.WithTopic("gone", 1))
	client := connect(t, broker, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	admin := kadm.NewClient(client)
	before := must(admin.Metadata(t.Context()))(t)
	wantError(t, "write", client.ProduceSync(t.Context(), &kgo.Record{Topic: "again"}, &kgo.Record{Topic: "kept"}).FirstErr(), nil)
	wantError(t, "delete", must(admin.DeleteTopics(t.Context(), "again", "gone"))(t).Error(), nil)
	created := must(admin.CreateTopic(t.Context(), 1, 1, nil, "again"))(t)

	for range 2 {
		client := connect(t, broker)
		admin := kadm.NewClient(client)
		if got, want := topicShapes(t, client), "again:1 kept:1"; got != want {
			t.Errorf("the topics are %s, want %s", got, want)
		}
		now := must(admin.Metadata(t.Context()))(t)
		if id := now.Topics["again"].ID; id != created.ID || id == before.Topics["again"].ID {
			t.Errorf("the topic made again has the id %v", id)
		}
		if now.Cluster != before.Cluster || now.Topics["kept"].ID != before.Topics["kept"].ID {
			t.Errorf("ids changed from %v to %v", before, now)
		}
		ends := must(admin.ListEndOffsets(t.Context(), "again", "kept"))(t)
		if ends.Error() != nil || ends["again"][0].Offset != 0 || ends["kept"][0].Offset != 1 {
			t.Errorf("the logs end at %v", ends)
		}
		wantSetting(t, client, topicResource, "again", "retention.ms", "604800000 DEFAULT_CONFIG")
		wantSetting(t, client, topicResource, "kept", "retention.ms", "-1 DYNAMIC_TOPIC_CONFIG")
		broker.Restart()
	}
}

func TestTheLargestRequestsAreStored(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	broker := weirtest.New(t)
	names := make([]string, 10_000)
	for i := range names {
		names[i] = fmt.Sprintf("%0249d", i)
	}
	admin := kadm.NewClient(connect(t, broker))
	wantError(t, "create", must(admin.CreateTopics(t.Context(), 1, 1, map[string]*string{"retention.ms": new("-1")}, names...))(t).Error(), nil)
	wantError(t, "delete", must(admin.DeleteTopics(t.Context(), names[1:]...))(t).Error(), nil)
	broker.Restart()
	if got := topicShapes(t, connect(t, broker)); got != names[0]+":1" {
		t.Errorf("the topics are %.1000s", got)
	}
}

func TestTheOffsetsTopicIsCompactedWhoeverCreatesIt(t *testing.T) {
	const name = "__consumer_offsets"
	for _, create := range []func(*kgo.Client){
		func(client *kgo.Client) { askMetadata(t, client, true, name) },
		func(client *kgo.Client) { must(kadm.NewClient(client).CreateTopic(t.Context(), 3, 1, nil, name))(t) },
	} {
		client := connect(t, weirtest.New(t))
		create(client)
		wantSetting(t, client, topicResource, name, "cleanup.policy", "compact DYNAMIC_TOPIC_CONFIG")
		admin := kadm.NewClient(client)
		wantError(t, "grow", must(admin.CreatePartitions(t.Context(), 1, name))(t).Error(), kerr.InvalidRequest)
		must(admin.FetchOffsets(t.Context(), "g"))(t)
	}
}
