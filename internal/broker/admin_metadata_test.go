package broker_test

import (
	"fmt"
	"math"
	"net"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

func askMetadata(t *testing.T, client *kgo.Client, create bool, names ...string) *kmsg.MetadataResponse {
	t.Helper()
	req := kmsg.MetadataRequest{AllowAutoTopicCreation: create, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return must(req.RequestWith(t.Context(), client.SeedBrokers()[0]))(t)
}

func TestMetadataAtEveryVersion(t *testing.T) {
	for version := range int16(14) {
		broker := weirtest.New(t, weirtest.WithTopic("a", 2))
		client := connect(t, broker, upTo(kmsg.Metadata, version))
		if got := len(askMetadata(t, client, false).Topics); (got == 1) != (version == 0) {
			t.Errorf("v%d: an empty list gives %d topics", version, got)
		}
		resp := askMetadata(t, client, false, "a", "a", "a/b", "new")
		if got := net.JoinHostPort(resp.Brokers[0].Host, fmt.Sprint(resp.Brokers[0].Port)); got != broker.Addr() || len(resp.Topics) != 3 {
			t.Fatalf("v%d: got broker %s and %d topics", version, got, len(resp.Topics))
		}
		last := resp.Topics[0].Partitions[1]
		if last.Partition != 1 || last.Leader != 1 || !slices.Equal(last.ISR, []int32{1}) || resp.Topics[0].AuthorizedOperations != math.MinInt32 {
			t.Errorf("v%d: got %+v", version, resp.Topics[0])
		}
		wantCode(t, "an illegal name", resp.Topics[1].ErrorCode, kerr.InvalidTopicException)
		if version < 4 {
			wantCode(t, "a topic that the client cannot decline", resp.Topics[2].ErrorCode, nil)
		} else {
			wantCode(t, "a missing topic", resp.Topics[2].ErrorCode, kerr.UnknownTopicOrPartition)
		}
	}
}

func TestMetadataByID(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("a", 1))
	id := askMetadata(t, connect(t, broker), false, "a").Topics[0].TopicID
	req := kmsg.MetadataRequest{IncludeTopicAuthorizedOperations: true, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}, {TopicID: [16]byte{7}}}}
	topics := must(req.RequestWith(t.Context(), connect(t, broker).SeedBrokers()[0]))(t).Topics
	if *topics[0].Topic != "a" || topics[0].AuthorizedOperations != 3576 || topics[1].Topic != nil {
		t.Errorf("got %+v", topics)
	}
	wantCode(t, "an unknown id", topics[1].ErrorCode, kerr.UnknownTopicID)
	old := connect(t, broker, upTo(kmsg.Metadata, 11)).SeedBrokers()[0]
	wantCode(t, "an id before v12", must(req.RequestWith(t.Context(), old))(t).Topics[0].ErrorCode, kerr.InvalidRequest)
}

func TestAutomaticCreation(t *testing.T) {
	for _, c := range []struct{ setting, value, want string }{
		{"num.partitions", "3", "new:3"},
		{"auto.create.topics.enable", "false", ""},
		{"default.replication.factor", "3", ""},
	} {
		client := connect(t, weirtest.New(t, weirtest.WithSetting(c.setting, c.value)))
		code := askMetadata(t, client, true, "new").Topics[0].ErrorCode
		if got := topicShapes(t, client); got != c.want || (code == kerr.UnknownTopicOrPartition.Code) != (got == "") {
			t.Errorf("under %s=%s the answer is %d and the topics are %q", c.setting, c.value, code, got)
		}
	}
}

func TestDescribeCluster(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithSetting("broker.rack", "r"), weirtest.WithSetting("node.id", "0")))
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeClusterAuthorizedOperations = true
	resp := must(req.RequestWith(t.Context(), client))(t)
	if resp.ClusterID != *askMetadata(t, client, false).ClusterID || len(resp.ClusterID) != 22 ||
		resp.ControllerID != 0 || *resp.Brokers[0].Rack != "r" || resp.ClusterAuthorizedOperations != 8096 {
		t.Errorf("got %+v", resp)
	}
	for endpoint, want := range map[int8]*kerr.Error{2: kerr.MismatchedEndpointType, 3: kerr.UnsupportedEndpointType} {
		req.EndpointType = endpoint
		wantCode(t, "endpoint", must(req.RequestWith(t.Context(), client))(t).ErrorCode, want)
	}
}

func TestDescribeTopicPartitionsInPagesOfEverySize(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("b", 2), weirtest.WithTopic("a", 3), weirtest.WithSetting("max.request.partition.size.limit", "4")))
	for want, topics := range map[string][]kmsg.DescribeTopicPartitionsRequestTopic{
		"[a0 a1 a2 b0 b1]":    nil,
		"[a0 a1 a2 ab b0 b1]": {{Topic: "b"}, {Topic: "ab"}, {Topic: "a"}, {Topic: "a"}},
	} {
		for limit := range int32(7) {
			req := kmsg.DescribeTopicPartitionsRequest{Topics: topics, ResponsePartitionLimit: limit}
			var got []string
			pages := 0
			for ; pages == 0 || req.Cursor != nil; pages++ {
				resp := must(req.RequestWith(t.Context(), client))(t)
				for _, topic := range resp.Topics {
					if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
						got = append(got, *topic.Topic)
					}
					for _, partition := range topic.Partitions {
						got = append(got, fmt.Sprint(*topic.Topic, partition.Partition))
					}
				}
				req.Cursor = (*kmsg.DescribeTopicPartitionsRequestCursor)(resp.NextCursor)
			}
			if size := int(min(max(limit, 1), 4)); fmt.Sprint(got) != want || pages != (5+size-1)/size {
				t.Errorf("limit %d: got %v in %d pages, want %s", limit, got, pages, want)
			}
		}
	}
}

func TestDescribeLogDirs(t *testing.T) {
	dir := t.TempDir()
	client := connect(t, weirtest.New(t, weirtest.WithDataDir(dir), weirtest.WithTopic("a", 2), weirtest.WithTopic("b", 1)))
	wantError(t, "write", client.ProduceSync(t.Context(), &kgo.Record{Topic: "b", Value: []byte("v")}).FirstErr(), nil)
	for want, asked := range map[string]kadm.TopicsSet{
		"[a0:0 a1:0 b0:69]": nil,
		"[a1:0]":            {"a": {1: {}, 2: {}}, "missing": {0: {}}},
	} {
		var got []string
		for _, partition := range must(kadm.NewClient(client).DescribeBrokerLogDirs(t.Context(), 1, asked))(t)[dir].Topics.Sorted() {
			got = append(got, fmt.Sprint(partition.Topic, partition.Partition, ":", partition.Size))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
