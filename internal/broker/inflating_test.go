package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestAWriteThatWaitsForRaftHoldsNoTurnOfThePool(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		write := func(topic string, codec batch.Codec, valueBytes int) kmsg.ProduceRequestTopic {
			record := batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte("a"), Value: make([]byte, valueBytes)}
			return kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build(batch.Anonymous, codec, record)}}}
		}
		small := &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{write("t", batch.Zstd, 1)}}
		wantCode(t, "the small write", r.produce(small).ErrorCode, nil)
		settings := client.Properties{"compression.type": "uncompressed", "max.message.bytes": "100000000"}
		r.ok(r.admin.CreateTopicOn(r.task, "uncompressed", [][]int32{{1, 2}}, settings))
		r.ok(r.task.Sleep(5 * time.Second))
		filled := r.machine(1).Broker.Partitions("uncompressed")[0]

		// The first write takes all of its partition's room, and the second needs the large turn.
		large := write("uncompressed", batch.Zstd, 16<<20)
		writes := []kmsg.ProduceRequestTopic{large, large}
		heal := r.isolate(2)
		pending := r.conn.Send(&kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 15000, Topics: writes}, lastVersionByName)
		r.until("1", func() string { return fmt.Sprint(filled.Bounds().End) })

		began := r.task.Now()
		if got := r.held(1); got != "[0,1)=a" {
			t.Errorf("read %q", got)
		}
		if waited := r.task.Now().Sub(began); waited > 100*time.Millisecond {
			t.Errorf("a scan of another topic waited %s of simulated time", waited)
		}
		if filled.Bounds().End != 1 {
			t.Error("the last write did not wait for room")
		}
		heal()
		response, err := pending.Wait(r.task, r.task.Now().Add(20*time.Second))
		r.ok(err)
		wantCode(t, "the last write", response.(*kmsg.ProduceResponse).Topics[1].Partitions[0].ErrorCode, nil)
	})
}
