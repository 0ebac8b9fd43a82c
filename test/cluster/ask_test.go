package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// Two types of key in FindCoordinator.
const transactionKey, shareStateKey = 1, 2

// createOn makes a topic whose partitions all have these replicas, and are led by the first. Configs are KEY=VALUE.
func createOn(t *testing.T, broker *fixture.Broker, replicas []int32, configs ...string) string {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: fixture.Name("topic"), NumPartitions: -1, ReplicationFactor: -1}
	for partition := range int32(partitions) {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: replicas})
	}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	ctx, client := fixture.Context(t), broker.Client()
	created, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 60_000}).RequestWith(ctx, client)
	fixture.Must(t, err)
	fixture.Must(t, kerr.ErrorForCode(created.Topics[0].ErrorCode))
	// A busy machine may have had another replica elected.
	fixture.Eventually(t, func() error {
		_, err := (&kmsg.ElectLeadersRequest{TimeoutMillis: 60_000}).RequestWith(ctx, client)
		fixture.Must(t, err)
		metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Topic}}}).RequestWith(ctx, client)
		fixture.Must(t, err)
		err = kerr.ErrorForCode(metadata.Topics[0].ErrorCode)
		for _, p := range metadata.Topics[0].Partitions {
			if p.Leader != replicas[0] || len(p.ISR) < len(replicas) {
				err = errors.Join(err, fmt.Errorf("partition %d is led by %d, and in sync on %v", p.Partition, p.Leader, p.ISR))
			}
		}
		return err
	})
	broker.AwaitPartitions(topic.Topic, partitions)
	return topic.Topic
}

// idCoordinatedBy returns a new id whose coordinator of that type is the node.
func idCoordinatedBy(t *testing.T, broker *fixture.Broker, node int32, keyType int8) (id string) {
	t.Helper()
	ctx, client := fixture.Context(t), broker.Client()
	fixture.Eventually(t, func() error {
		id = fixture.Name("id")
		key := id
		if keyType == shareStateKey {
			key += ":AAAAAAAAAAAAAAAAAAAAAA:0" // a group's state is in one place for all topics and partitions
		}
		response, err := (&kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKeys: []string{key}}).RequestWith(ctx, client.SeedBrokers()[0])
		fixture.Must(t, err)
		if found := response.Coordinators[0]; found.NodeID != node {
			return fmt.Errorf("the coordinator of %s is %+v, and not node %d", key, found, node)
		}
		return nil
	})
	return id
}

func startAtEarliest(t *testing.T, through kmsg.Requestor, group string) {
	t.Helper()
	response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}).RequestWith(fixture.Context(t), through)
	fixture.Must(t, err)
	fixture.Must(t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}

// oneShotProducer reports a refusal, where a stock producer would try again.
func oneShotProducer(broker *fixture.Broker, options ...kgo.Opt) *kgo.Client {
	return broker.Client(append([]kgo.Opt{
		kgo.DisableIdempotentWrite(), kgo.RecordRetries(1), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(50 * time.Millisecond),
	}, options...)...)
}

// get asks a node's HTTP side.
func get(ctx context.Context, node *weirproc.Server, path string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+node.HTTPAddr()+path, nil)
	if err != nil {
		return 0, "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func awaitStatus(t *testing.T, node *weirproc.Server, path string, want int) {
	t.Helper()
	ctx := fixture.Context(t)
	fixture.Eventually(t, func() error {
		got, _, err := get(ctx, node, path)
		if err == nil && got != want {
			err = fmt.Errorf("%s gives %d, want %d", path, got, want)
		}
		return err
	})
}
