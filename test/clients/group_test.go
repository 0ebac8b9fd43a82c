package clients

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/test/fixture"
)

const (
	partitionCount = 4
	waveSize       = 100
)

func TestWriteReadRebalanceResume(t *testing.T) {
	t.Parallel()
	clients := stockClients()
	clients["confluent-kafka-kip-848"] = confluentKafka{consumerSettings: []string{"group.protocol=consumer"}}
	forEach(t, clients, func(t *testing.T, client client, broker *fixture.Broker) {
		topic, group := broker.CreateTopic(partitionCount), fixture.Name("group")
		job := read{broker.Addr(), topic, group}
		wave := func(name string) map[string][]string { return writeWave(t, client, broker, topic, name) }

		written := wave("before")
		first := join(t, client, job)
		expectShared(t, written, first)
		broker.AwaitCommitted(group, broker.Ends(topic))

		second := join(t, client, job)
		broker.AwaitMembers(group, partitionCount/2, partitionCount/2)
		expectShared(t, wave("shared"), first, second)
		broker.AwaitCommitted(group, broker.Ends(topic))

		first.stop()
		broker.AwaitMembers(group, partitionCount)
		expectShared(t, wave("inherited"), second)
		broker.AwaitCommitted(group, broker.Ends(topic))

		second.stop()
		written = wave("resumed")
		expectShared(t, written, join(t, client, job))
	})
}

// writeWave writes keyed records with the client, checks that the log holds each
// once, and returns their delivery lines by partition.
func writeWave(t *testing.T, client client, broker *fixture.Broker, topic, name string) map[string][]string {
	t.Helper()
	var pairs []string
	for i := range waveSize {
		pairs = append(pairs, fmt.Sprintf("key-%03d:%s-%d", i, name, i))
	}
	before := broker.Ends(topic)
	client.produce(t, write{address: broker.Addr(), topic: topic, pairs: pairs})

	var stored, lines []string
	for _, record := range broker.ReadAll(topic) {
		if record.Offset >= before[record.Partition] {
			stored = append(stored, fmt.Sprintf("%s:%s", record.Key, record.Value))
			lines = append(lines, deliveryLine(record.Partition, record.Offset, record.Key, record.Value))
		}
	}
	slices.Sort(stored)
	if diff := cmp.Diff(pairs, stored); diff != "" {
		t.Fatalf("wave %q (-written +stored):\n%s", name, diff)
	}
	return byPartition(lines)
}

// expectShared checks that the members split the partitions evenly, and that
// each gets exactly the records of its own, in order.
func expectShared(t *testing.T, written map[string][]string, members ...*member) {
	t.Helper()
	delivered := map[string][]string{}
	for _, lines := range take(t, waveSize, members...) {
		owned := byPartition(lines)
		if len(owned) != partitionCount/len(members) {
			t.Fatalf("one of %d members read %d of the %d partitions: %v", len(members), len(owned), partitionCount, owned)
		}
		maps.Copy(delivered, owned)
	}
	if diff := cmp.Diff(written, delivered); diff != "" {
		t.Fatalf("by partition (-written +delivered):\n%s", diff)
	}
}

func byPartition(lines []string) map[string][]string {
	partitions := map[string][]string{}
	for _, line := range lines {
		partition, _, _ := strings.Cut(line, " ")
		partitions[partition] = append(partitions[partition], line)
	}
	return partitions
}
