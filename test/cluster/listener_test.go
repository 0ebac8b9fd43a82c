package cluster

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/testutil/freeport"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

func TestALeaderWithoutTheClientsListenerIsNotNamed(t *testing.T) {
	t.Parallel()
	var peers []string
	for id := 1; id <= 2; id++ {
		address, err := freeport.Address()
		fixture.Must(t, err)
		peers = append(peers, fmt.Sprint(id, "@", address))
	}
	usual := weirproc.Start(t, "--node-id", "1", "--peers", peers[0])
	odd := weirproc.Start(t, "--node-id", "2", "--peers", peers[0]+","+peers[1],
		"--set", "listeners=OTHER://127.0.0.1:0", "--set", "listener.security.protocol.map=OTHER:PLAINTEXT")
	topic := createOn(t, fixture.Attach(t, odd.Addr()), []int32{2})

	ctx, client := fixture.Context(t), fixture.Attach(t, usual.Addr()).Client()
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	fixture.Eventually(t, func() error { // node 1 may hear of the topic and its leader a moment later
		metadata, err := request.RequestWith(ctx, client)
		fixture.Must(t, err)
		if len(metadata.Brokers) != 1 || metadata.Brokers[0].NodeID != 1 {
			t.Fatalf("node 1 lists the brokers %v", metadata.Brokers)
		}
		err = kerr.ErrorForCode(metadata.Topics[0].ErrorCode)
		for _, p := range metadata.Topics[0].Partitions {
			if p.Leader != -1 {
				t.Fatalf("partition %d has the leader %d, which the list of brokers lacks", p.Partition, p.Leader)
			}
			if p.ErrorCode != kerr.ListenerNotFound.Code {
				err = errors.Join(err, fmt.Errorf("partition %d has the error code %d", p.Partition, p.ErrorCode))
			}
		}
		return err
	})
}
