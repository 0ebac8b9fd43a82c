package txn_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

// BenchmarkTransaction commits one record at a time from one producer, to a broker in
// memory, or to the one at $WEIR_BENCH_BROKER.
func BenchmarkTransaction(b *testing.B) {
	address := os.Getenv("WEIR_BENCH_BROKER")
	if address == "" {
		address = weirtest.New(b).Addr()
	}
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	name := fmt.Sprint("bench-", time.Now().UnixNano())
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.TransactionalID(name), kgo.DefaultProduceTopic(name))
	check(err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(b.Context(), 1, 1, nil, name)
	check(err)
	transact := func() {
		check(client.BeginTransaction())
		check(client.ProduceSync(b.Context(), kgo.SliceRecord(make([]byte, 100))).FirstErr())
		check(client.EndTransaction(b.Context(), kgo.TryCommit))
	}
	transact() // finds the coordinator and the leader
	for b.Loop() {
		transact()
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "transactions/s")
}
