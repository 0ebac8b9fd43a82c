package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

func TestAnEmptyReadCommittedFetchHasAListOfAbortedTransactions(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)), upTo(kmsg.Fetch, 12))
	part := kmsg.NewFetchRequestTopicPartition()
	part.CurrentLeaderEpoch = -2 // which Fetch takes for none
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel, req.Topics = 1, []kmsg.FetchRequestTopic{{Topic: "a", Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	got := must(req.RequestWith(t.Context(), client.SeedBrokers()[0]))(t).Topics[0].Partitions[0]
	wantCode(t, "the fetch", got.ErrorCode, nil)
	if got.AbortedTransactions == nil {
		t.Error("the aborted transactions are null, not an empty list")
	}
}

func TestListOffsetsRefusesARepeatedPartitionOnce(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)))
	topic := kmsg.ListOffsetsRequestTopic{Topic: "a", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}}}
	req := kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{topic, topic}}
	got := must(req.RequestWith(t.Context(), client.SeedBrokers()[0]))(t).Topics
	if len(got) != 1 || len(got[0].Partitions) != 1 {
		t.Fatalf("got %+v, want one row", got)
	}
	wantCode(t, "the repeated partition", got[0].Partitions[0].ErrorCode, kerr.InvalidRequest)
}

func TestProduceLeavesOutATopicWithNoPartitions(t *testing.T) {
	client := connect(t, weirtest.New(t, weirtest.WithTopic("a", 1)), upTo(kmsg.Produce, 12))
	req := kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: "a"}}}
	if got := must(req.RequestWith(t.Context(), client.SeedBrokers()[0]))(t).Topics; len(got) != 0 {
		t.Errorf("got %+v, want no rows", got)
	}
}
