package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// The leader's news from the controller comes late, though too briefly for either to take the other for dead.
// A leader that went by the setting's old value would skip the old records for good.
func TestAGroupSettingIsInEffectAtEveryLeaderOnceAnswered(t *testing.T) {
	t.Parallel()
	const delay = time.Second
	cluster := weirproc.StartCluster(t, 3, "--set", "weir.cluster.failure.timeout.ms=3000")
	broker, ctx := fixture.Attach(t, cluster.Addr()), fixture.Context(t)
	client := broker.Client()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	fixture.Must(t, err)
	controller := metadata.ControllerID
	coordinator := controller%3 + 1
	leader := coordinator%3 + 1
	topic := createOn(t, broker, []int32{leader, coordinator})
	broker.Write(topic, "old")
	group := idCoordinatedBy(t, broker, coordinator, shareStateKey)
	member := joinShareGroup(t, client, group, topic)

	cluster.Cut(int(controller), int(leader))
	defer time.AfterFunc(delay, cluster.Heal).Stop()
	startAtEarliest(t, client.Broker(int(controller)), group)
	request := &kmsg.ShareFetchRequest{
		GroupID: &group, MemberID: member.MemberID, MaxWaitMillis: 5000, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 10, BatchSize: 10,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: member.Assignment.TopicPartitions[0].TopicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}
	response, err := request.RequestWith(ctx, client.Broker(int(leader)))
	fixture.Must(t, err)
	fixture.Must(t, kerr.ErrorForCode(response.ErrorCode))
	if len(response.Topics) == 0 || len(response.Topics[0].Partitions[0].AcquiredRecords) == 0 {
		t.Errorf("the first ShareFetch after share.auto.offset.reset=earliest got no record: %+v", response.Topics)
	}
}

// joinShareGroup returns the heartbeat's response that gives a new member its partitions.
func joinShareGroup(t *testing.T, client kmsg.Requestor, group, topic string) (response *kmsg.ShareGroupHeartbeatResponse) {
	t.Helper()
	ctx := fixture.Context(t)
	heartbeat := &kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: fixture.Name("member"), SubscribedTopicNames: []string{topic}}
	fixture.Eventually(t, func() (err error) {
		response, err = heartbeat.RequestWith(ctx, client)
		fixture.Must(t, err)
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err // the coordinator may still be loading
		}
		heartbeat.MemberEpoch = response.MemberEpoch
		if response.Assignment == nil || len(response.Assignment.TopicPartitions) == 0 {
			return fmt.Errorf("the member has no partitions in epoch %d", response.MemberEpoch)
		}
		return nil
	})
	return response
}
