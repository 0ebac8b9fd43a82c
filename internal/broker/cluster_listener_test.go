package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/node"
)

// withOddListener has node 1, which alone lacks the others' listener, lead "t", the offsets and the metadata. The rig faces node 2.
func withOddListener(t *testing.T, test func(*clusterRig)) {
	t.Helper()
	options := node.Options{Settings: map[string]string{"auto.leader.rebalance.enable": "true", "leader.imbalance.check.interval.seconds": "1"}}
	withMachines(t, 3, options, func(r *clusterRig) {
		r.machine(1).ListenerName = "OTHER"
		r.ok(r.cluster.Start(r.task))
		r.at(1).do(&kmsg.CreateTopicsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{
			{Topic: "t", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{
				{Partition: 0, Replicas: []int32{1, 2, 3}}, {Partition: 1, Replicas: []int32{2, 3, 1}},
			}},
		}})
		r.do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}})
		r.ok(r.cluster.Place(r.task, meta.OffsetsTopic, 0, 1, 2, 3))
		r.at(2).await("-1@0 [1 2 3] in sync [1 2 3], 2@0 [2 3 1] in sync [2 3 1]")
		test(r)
	})
}

func TestMetadataNamesNoNodeThatLacksTheClientsListener(t *testing.T) {
	withOddListener(t, func(r *clusterRig) {
		if controller := r.node.Broker.Node.Router.ControllerID(); controller != 1 {
			t.Fatalf("the test needs node 1 as the controller, not %d", controller)
		}
		for _, c := range []struct {
			version           int16
			ofLed, ofFollowed *kerr.Error
			want              string
		}{
			{0, kerr.LeaderNotAvailable, kerr.ReplicaNotAvailable, "2 brokers, controller -1; -1 [2 3] [2 3] []; 2 [2 3] [2 3] []"},
			{5, kerr.LeaderNotAvailable, nil, "2 brokers, controller 2; -1 [1 2 3] [1 2 3] [1]; 2 [2 3 1] [2 3 1] [1]"},
			{6, kerr.ListenerNotFound, nil, "2 brokers, controller 2; -1 [1 2 3] [1 2 3] [1]; 2 [2 3 1] [2 3 1] [1]"},
		} {
			answer, err := r.conn.Send(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}}, c.version).Wait(r.task, sched.Forever)
			r.ok(err)
			response := answer.(*kmsg.MetadataResponse)
			rows := response.Topics[0].Partitions
			got := fmt.Sprintf("%d brokers, controller %d", len(response.Brokers), response.ControllerID)
			for _, p := range rows {
				got += fmt.Sprintf("; %d %v %v %v", p.Leader, p.Replicas, p.ISR, p.OfflineReplicas)
			}
			if got != c.want {
				t.Errorf("v%d gives %q, want %q", c.version, got, c.want)
			}
			wantCode(t, fmt.Sprint("what node 1 leads, in v", c.version), rows[0].ErrorCode, c.ofLed)
			wantCode(t, fmt.Sprint("what node 1 follows, in v", c.version), rows[1].ErrorCode, c.ofFollowed)
		}
	})
}

func TestOtherLookupsNameNoLeaderThatLacksTheClientsListener(t *testing.T) {
	withOddListener(t, func(r *clusterRig) {
		request := &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "t"}}, ResponsePartitionLimit: 1}
		p := r.do(request).(*kmsg.DescribeTopicPartitionsResponse).Topics[0].Partitions[0]
		if p.ErrorCode != 0 || p.LeaderID != -1 || fmt.Sprint(p.OfflineReplicas) != "[1]" {
			t.Errorf("DescribeTopicPartitions gives %+v, want no error, no leader, and node 1 offline", p)
		}
		found := r.do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}).(*kmsg.FindCoordinatorResponse).Coordinators[0]
		wantCode(t, "FindCoordinator", found.ErrorCode, kerr.CoordinatorNotAvailable)
	})
}
