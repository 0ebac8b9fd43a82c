package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

// codecs are in the order of their numbers in a batch's attributes.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// The librdkafka 2.0 in Debian's kcat silently sends gzip, snappy and lz4
// uncompressed unless the broker advertises Produce v0.
func TestCodecsAreStoredAsSent(t *testing.T) {
	t.Parallel()
	forEach(t, stockClients(), func(t *testing.T, client client, broker *fixture.Broker) {
		supported := codecs[1:]
		if _, ok := client.(kafkaJS); ok {
			supported = []string{"gzip"} // the others are plug-ins, and not stock
		}
		topic := broker.CreateTopic(1)
		var want []string
		for _, codec := range supported {
			var pairs []string
			for i := range 10 {
				// Clients send a batch as it is when compressing does not shrink it.
				pairs = append(pairs, codec+":"+strings.Repeat(fmt.Sprintf("record-%d.", i), 100))
				want = append(want, fmt.Sprintf("0 %d %s", len(want), pairs[i]))
			}
			client.produce(t, write{address: broker.Addr(), topic: topic, pairs: pairs, codec: codec})
		}
		for _, record := range broker.ReadAll(topic) {
			if stored := codecs[record.Attrs.CompressionType()]; stored != string(record.Key) {
				t.Errorf("offset %d was sent as %s and is stored as %s", record.Offset, record.Key, stored)
			}
		}
		reader := join(t, client, read{broker.Addr(), topic, fixture.Name("group")})
		if diff := cmp.Diff(want, take(t, len(want), reader)[0]); diff != "" {
			t.Errorf("(-written +delivered):\n%s", diff)
		}
	})
}

func TestFirstWriteCreatesTheTopic(t *testing.T) {
	t.Parallel()
	clients := stockClients()
	delete(clients, "franz-go") // by default it does not ask for that
	forEach(t, clients, func(t *testing.T, client client, broker *fixture.Broker) {
		topic := fixture.Name("missing")
		client.produce(t, write{address: broker.Addr(), topic: topic, pairs: []string{"key:first"}})
		if got := fixture.Values(broker.ReadAll(topic)); !slices.Equal(got, []string{"first"}) {
			t.Errorf("the new topic holds %q, want only \"first\"", got)
		}
	})
}

func TestTransactionsCommit(t *testing.T) {
	t.Parallel()
	forEach(t, stockClients(), func(t *testing.T, client client, broker *fixture.Broker) {
		topic := broker.CreateTopic(1)
		job := write{address: broker.Addr(), topic: topic, transactionalID: fixture.Name("transaction")}
		// kcat allows its start five seconds, too few for a busy broker that must first make its coordinator.
		_, _, err := broker.Client(kgo.TransactionalID(fixture.Name("first"))).ProducerID(fixture.Context(t))
		fixture.Must(t, err)
		for _, job.pairs = range [][]string{{"a:1", "b:2"}, {"c:3"}} {
			client.produce(t, job)
		}
		reader := join(t, client, read{broker.Addr(), topic, fixture.Name("group")})
		want := []string{"0 0 a:1", "0 1 b:2", "0 3 c:3"} // the first commit's marker is offset 2
		if diff := cmp.Diff(want, take(t, len(want), reader)[0]); diff != "" {
			t.Errorf("(-want +delivered):\n%s", diff)
		}
		if got := fixture.Values(broker.ReadAll(topic)); !slices.Equal(got, []string{"1", "2", "3"}) {
			t.Errorf("read_committed gives %q, want 1, 2 and 3", got)
		}
	})
}
