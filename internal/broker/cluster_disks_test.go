package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

func (r *clusterRig) wantReadable(id int32) {
	r.Helper()
	fetched := r.at(id).do(fetchFrom(0)).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	if fetched.ErrorCode != 0 || len(fetched.RecordBatches) == 0 {
		r.Errorf("node %d answers a Fetch with error %d and %d bytes", id, fetched.ErrorCode, len(fetched.RecordBatches))
	}
}

// startWithDisksOf also makes the topics "t" and "bulk".
func (r *clusterRig) startWithDisksOf(diskBytes int64) {
	for _, n := range r.cluster.Nodes {
		n.Disk.Files().SetCapacity(diskBytes)
	}
	r.ok(r.cluster.Start(r.task))
	for _, topic := range []string{"t", "bulk"} {
		r.ok(r.admin.CreateTopicOn(r.task, topic, [][]int32{{1, 2, 3}}, nil))
	}
	r.at(1).await("1@0 [1 2 3] in sync [1 2 3]")
}

func TestALeaderWhoseDiskFailsStaysIfNobodyCouldSucceedIt(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		r.machine(3).Kill()
		r.await("1@0 [1 2 3] in sync [1 2]")
		r.failDisk(1)
		r.produce(r.produceRequest("t", 0, -1, "b"))
		r.sleep(time.Minute)
		r.wantReadable(1)
		r.machine(1).Disk.Hook = nil
		r.awaitHeld(2, "[0,2)=ab")
	})
}

func TestOneSlowSyncMovesNoLeader(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.machine(1).Disk.SyncDelay = time.Hour
		r.conn.Send(r.produceRequest("t", 0, -1, "a"), lastVersionByName)
		r.sleep(1600 * time.Millisecond)
		r.machine(1).Disk.SyncDelay = 0
		r.sleep(5 * time.Second)
		if got := r.describe("t"); got != "1@0 [1 2 3] in sync [1 2 3]" {
			t.Errorf("the partition is %s", got)
		}
	})
}

func TestNodesWhoseDisksAreAllSlowStayReadyThroughANewTopic(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.sleep(2 * time.Second)
		for _, n := range r.cluster.Nodes {
			n.Disk.SyncDelay = 5 * time.Second
		}
		r.conn.Send(&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "u", NumPartitions: 1, ReplicationFactor: 3}}}, 5)
		for range 60 {
			r.sleep(500 * time.Millisecond)
			for _, n := range r.cluster.Nodes {
				r.ok(n.Broker.Ready())
			}
		}
		for _, n := range r.cluster.Nodes {
			n.Disk.SyncDelay = 0
		}
	})
}

func TestAFullReplicaCatchesUpIntoItsMarginOnlyWhenItIsNeeded(t *testing.T) {
	withMachines(t, 3, node.Options{}, func(r *clusterRig) {
		r.startWithDisksOf(16 << 20)
		r.write(0, "a")
		r.machine(3).Disk.Files().Fill(1500 << 10)
		r.sleep(time.Second)
		r.write(0, "b")
		r.sleep(5 * time.Second)
		if held := r.held(3); held != "[0,1)=a" {
			t.Errorf("the full node holds %s", held)
		}
		r.machine(1).Kill()
		r.sleep(5 * time.Second)
		r.wantReadable(2)
	})
}

func TestAFullReplicaThatWasLeftBehindHearsOfADeletionOfRecords(t *testing.T) {
	withMachines(t, 3, node.Options{}, func(r *clusterRig) {
		r.startWithDisksOf(16 << 20)
		for range 4 {
			wantCode(t, "a large write", r.produce(r.sizedWrite("t", 800<<10)).ErrorCode, nil)
		}
		r.awaitHeld(3, "[0,4)=xxxx")
		r.machine(3).Disk.Files().Fill(0)
		r.sleep(5 * time.Second)
		r.write(0, "a", "b")
		r.sleep(5 * time.Second)
		if held := r.held(3); held != "[0,4)=xxxx" {
			t.Errorf("the full node holds %s", held)
		}
		r.deleteBefore(0, 4)
		r.awaitHeld(3, "[4,6)=ab")
	})
}

func TestOffsetCommitsLeaveAFullDiskTheRoomToDeleteATopic(t *testing.T) {
	const diskBytes, groups = 4 << 20, 200
	withMachines(t, 3, node.Options{Settings: map[string]string{"offsets.topic.num.partitions": "10"}}, func(r *clusterRig) {
		r.startWithDisksOf(diskBytes)
		commit := func(i int) int16 {
			group := fmt.Sprint("g", i%groups)
			found := r.do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{group}}).(*kmsg.FindCoordinatorResponse)
			offset := kmsg.OffsetCommitRequestTopicPartition{LeaderEpoch: -1, Metadata: new(strings.Repeat("m", 4000))}
			topics := []kmsg.OffsetCommitRequestTopic{{TopicID: r.node.Broker.TopicID("t"), Partitions: []kmsg.OffsetCommitRequestTopicPartition{offset}}}
			answer := r.at(max(found.Coordinators[0].NodeID, 1)).do(&kmsg.OffsetCommitRequest{Group: group, Generation: -1, Topics: topics})
			return answer.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
		}
		r.until("0", func() string { return fmt.Sprint(commit(0)) })
		r.writeUntilRefused(diskBytes)
		wantCode(t, "a commit on full disks", commit(0), nil)
		for i, refusalsInARow := 0, 0; refusalsInARow < 20; i++ {
			refusalsInARow++
			if commit(i) == 0 {
				refusalsInARow = 0
			}
			r.sleep(100 * time.Millisecond)
		}
		wantCode(t, "the deletion", errcode.Of(r.admin.DeleteTopic(r.task, "bulk")), nil)
		r.until("0", func() string { return fmt.Sprint(commit(0)) })
	})
}

func TestALeaderWhoseDiskIsSlowOrHangsIsReplaced(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.machine(1).Disk.SyncDelay = time.Hour
		r.conn.Send(r.produceRequest("t", 0, -1, "a"), lastVersionByName)
		if took := r.at(2).await("2@1 [1 2 3] in sync [1 2 3]"); took > 4*time.Second {
			t.Errorf("that took %v", took)
		}
		r.write(0, "b")
		r.await("2@1 [1 2 3] in sync [2 3]")
		r.machine(1).Disk.SyncDelay = 0
		r.awaitHeld(1, "[0,2)=ab")
	})
}

func TestFullDisksAreReadAndFreed(t *testing.T) {
	frees := map[string]func(*clusterRig) error{
		"deletion": func(r *clusterRig) error { return r.admin.DeleteTopic(r.task, "bulk") },
		"retention": func(r *clusterRig) error {
			return r.admin.SetTopicConfigs(r.task, "bulk", client.Properties{"retention.ms": "1"})
		},
	}
	for name, free := range frees {
		for _, isFilledFromOutside := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " from outside ", isFilledFromOutside), func(t *testing.T) {
				options := node.Options{Settings: map[string]string{"log.retention.check.interval.ms": "1000"}}
				withMachines(t, 3, options, func(r *clusterRig) { r.fillAndFree(isFilledFromOutside, free) })
			})
		}
	}
}

const bulkBytes = 50 << 10

func (r *clusterRig) atLeader(topic string) *clusterRig {
	return r.at(max(r.partitions(topic)[0].Leader, 1))
}

// writeUntilRefused goes on through the refusals that end when a node has drained its journal.
func (r *clusterRig) writeUntilRefused(diskBytes int) {
	for written, refusalsInARow := 0, 0; refusalsInARow < 5; written += bulkBytes {
		if r.atLeader("bulk").produce(r.sizedWrite("bulk", bulkBytes)).ErrorCode == 0 {
			refusalsInARow = 0
		} else {
			refusalsInARow++
			r.sleep(time.Second)
		}
		if written > 2*diskBytes {
			r.Fatal("the disks do not fill")
		}
	}
}

func (r *clusterRig) fillAndFree(isFilledFromOutside bool, free func(*clusterRig) error) {
	const diskBytes = 8 << 20
	r.startWithDisksOf(diskBytes)
	r.write(0, "a")
	if isFilledFromOutside {
		for range diskBytes / 4 / bulkBytes {
			wantCode(r.T, "a write before", r.produce(r.sizedWrite("bulk", bulkBytes)).ErrorCode, nil)
		}
		for _, n := range r.cluster.Nodes {
			n.Disk.Files().Fill(0)
		}
	}
	r.writeUntilRefused(diskBytes)
	for _, n := range r.cluster.Nodes {
		n.Kill()
	}
	r.ok(r.cluster.Start(r.task))
	r.at(1).writeUntilRefused(diskBytes)
	wantCode(r.T, "a write", r.atLeader("t").produce(r.produceRequest("t", 0, -1, "x")).ErrorCode, kerr.KafkaStorageError)
	end, err := r.admin.ListOffset(r.task, client.Partition{Topic: "t"}, -1, false)
	if held := r.held(r.node.ID); err != nil || end != 1 || held != "[0,1)=a" {
		r.Errorf("the topic ends at %d (%v), and holds %s", end, err, held)
	}

	r.ok(free(r))
	r.sleep(5 * time.Second)
	r.atLeader("t").write(0, "b")
	for _, n := range r.cluster.Nodes {
		r.awaitHeld(n.ID, "[0,2)=ab")
	}
}
