package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// Node 1 leads every partition, and the consumers are in the rack of node 2.
func TestAConsumerReadsFromTheFollowerInItsRack(t *testing.T) {
	t.Parallel()
	if fixture.AgainstKafka() {
		t.Skip("it needs a cluster with an audit")
	}
	const rack = "rack-2"
	for name, client := range map[string]client{
		"franz-go":        franzGo{rack: rack},
		"sarama":          saramaClient{rack: rack},
		"confluent-kafka": confluentKafka{consumerSettings: []string{"client.rack=" + rack, "auto.commit.interval.ms=500"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, weir := startInRacks(t)
			const topic = "orders"
			createOn(t, weir.Broker, topic, 1, 2, 3)
			billing := join(t, client, read{weir.Addr(), topic, "billing"})
			wave := func(name string) {
				expectShared(t, writeWave(t, franzGo{}, weir.Broker, topic, name), billing)
				weir.AwaitCommitted("billing", weir.Ends(topic))
			}
			wave("near")
			follower := &fixture.Audited{Broker: weir.Broker, Server: cluster.Node(2)}
			follower.AwaitFetch()

			trace := weir.Weir("trace", "--topic", topic, "--key", "key-007")
			if !strings.Contains(trace, "billing") || !strings.Contains(strings.ToLower(trace), "served") {
				t.Errorf("the trace has no delivery to the group:\n%s", trace)
			}
			weir.Weir("audit", "--group", "billing", "--fail-on", "skipped,redelivered")

			cluster.Node(2).Kill()
			wave("far")
			weir.ExpectAlarms("--group=billing")
		})
	}
}

// startInRacks returns three nodes in three racks. The groups' coordinator is node 1.
func startInRacks(t *testing.T) (*weirproc.Cluster, *fixture.Audited) {
	t.Helper()
	cluster := weirproc.NewCluster(t, 3, "--http", "127.0.0.1:0", "--enable-faults",
		"--set", "replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector",
		"--set", "weir.cluster.failure.timeout.ms=5000", "--set", "offsets.topic.num.partitions=1")
	for id := 1; id <= 3; id++ {
		cluster.PutInRack(id, fmt.Sprint("rack-", id))
	}
	cluster.RestartAll()
	weir := &fixture.Audited{Broker: fixture.Attach(t, cluster.Node(1).Addr()), Server: cluster.Node(1)}
	createOn(t, weir.Broker, "__consumer_offsets", 1)
	return cluster, weir
}

// createOn makes a topic whose partitions all have the same replicas.
func createOn(t *testing.T, broker *fixture.Broker, name string, replicas ...int32) {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for index := range int32(partitionCount) {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: index, Replicas: replicas})
	}
	request := kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	response, err := request.RequestWith(fixture.Context(t), broker.Client())
	fixture.Must(t, err)
	fixture.Must(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	broker.AwaitPartitions(name, partitionCount)
}
