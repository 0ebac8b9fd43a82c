package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	leaderRate, followerRate = "leader.replication.throttled.rate", "follower.replication.throttled.rate"
	copiedBatchBytes         = 128 << 10
	mebibyte                 = 1 << 20
)

var allThrottled = client.Properties{"leader.replication.throttled.replicas": "*", "follower.replication.throttled.replicas": "*"}

func (r *clusterRig) setRate(id int32, name string, rate int) {
	r.Helper()
	change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: new(fmt.Sprint(rate))}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(id)}
	resource.Configs = append(resource.Configs, change)
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	wantCode(r.T, name, r.at(id).do(request).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode, nil)
	r.at(1)
}

// fillPartition writes about so many bytes through node 1.
func (r *clusterRig) fillPartition(topic string, index int32, bytes int) {
	r.Helper()
	for ; bytes > 0; bytes -= copiedBatchBytes {
		request := r.sizedWrite(topic, min(bytes, copiedBatchBytes)-100)
		request.Topics[0].Partitions[0].Partition = index
		wantCode(r.T, "a write", r.produce(request).ErrorCode, nil)
	}
}

// withTopicOnNode1 has "t" with partitions of the given size, each with its only replica there.
func withTopicOnNode1(t *testing.T, partitions, bytes int, settings client.Properties, test func(*clusterRig)) {
	t.Helper()
	withMachines(t, 3, node.Options{}, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.createOnNode1("t", partitions, bytes, settings)
		test(r)
	})
}

func (r *clusterRig) createOnNode1(topic string, partitions, bytes int, settings client.Properties) {
	var places [][]int32
	for range partitions {
		places = append(places, []int32{1})
	}
	r.ok(r.admin.CreateTopicOn(r.task, topic, places, settings))
	r.sleep(time.Second)
	for index := range int32(partitions) {
		r.at(1).fillPartition(topic, index, bytes)
	}
}

func (r *clusterRig) addReplica(topic string, index, id int32) {
	r.ok(r.admin.Reassign(r.task, client.Partition{Topic: topic, Index: index}, []int32{1, id}))
}

func (r *clusterRig) awaitCopied(topic string, index int32) time.Duration {
	r.Helper()
	return r.until("2", func() string { return fmt.Sprint(len(r.partitions(topic)[index].ISR)) })
}

func (r *clusterRig) wantBetween(what string, took, least, most time.Duration) {
	r.Helper()
	if took < least || took > most {
		r.Errorf("%s took %v, want %v to %v", what, took, least, most)
	}
}

func TestCopiesShareTheRateOfTheirNode(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		lists        client.Properties
		node         int32
		rate         string
		destinations []int32
		least, most  time.Duration
	}{
		// 12 MiB at 1 MiB/s. The last piece is paid for afterwards, and the first copy to end is a piece or two ahead.
		"sending":       {client.Properties{"leader.replication.throttled.replicas": "0:1,1:1"}, 1, leaderRate, []int32{2, 3}, 9 * s, 13 * s},
		"receiving":     {client.Properties{"follower.replication.throttled.replicas": "0:2,1:2"}, 2, followerRate, []int32{2, 2}, 9 * s, 13 * s},
		"others listed": {client.Properties{"follower.replication.throttled.replicas": "0:3,2:2"}, 2, followerRate, []int32{2, 2}, 0, s},
		"another node":  {allThrottled, 3, followerRate, []int32{2, 2}, 0, s},
	} {
		t.Run(name, func(t *testing.T) {
			withTopicOnNode1(t, 2, 6*mebibyte, c.lists, func(r *clusterRig) {
				r.setRate(c.node, c.rate, mebibyte)
				began := r.task.Now()
				r.addReplica("t", 0, c.destinations[0])
				r.addReplica("t", 1, c.destinations[1])
				r.until("true", func() string {
					both := r.partitions("t")
					return fmt.Sprint(len(both[0].ISR)+len(both[1].ISR) > 2)
				})
				r.wantBetween("the first copy", r.task.Now().Sub(began), c.least, c.most)
				r.awaitCopied("t", 0)
				r.awaitCopied("t", 1)
				r.wantBetween("both copies", r.task.Now().Sub(began), c.least, c.most)
			})
		})
	}
}

func TestAnExportOutlastsALowRateAndFollowsANewOne(t *testing.T) {
	for rate, id := range map[string]int32{leaderRate: 1, followerRate: 2} {
		t.Run(rate, func(t *testing.T) {
			withTopicOnNode1(t, 1, 4*mebibyte, allThrottled, func(r *clusterRig) {
				r.deleteBefore(0, 1) // so that the log is copied whole
				r.setRate(id, rate, mebibyte)
				r.addReplica("t", 0, 2)
				r.sleep(2 * time.Second) // by when it has asked for all but the last piece
				r.setRate(id, rate, 10)
				r.sleep(100 * time.Second)
				if got := r.describe("t"); got != "1@0 [1 2] in sync [1]" {
					t.Errorf("at 10 bytes a second, the partition is %s", got)
				}
				r.setRate(id, rate, mebibyte)
				r.wantBetween("the rest", r.awaitCopied("t", 0), 0, 2*time.Second) // to begin again would take 4
			})
		})
	}
}

func TestACopyThatTheMajorityNeedsIsNotThrottled(t *testing.T) {
	withCluster(t, 3, node.Options{}, allThrottled, func(r *clusterRig) {
		r.setRate(1, leaderRate, 0)
		r.setRate(3, followerRate, 0)
		r.write(0, "a") // replicas that are in sync go on
		r.awaitHeld(3, "[0,1)=a")
		r.machine(3).Kill()
		r.sleep(2 * time.Second)
		r.write(0, "b")
		r.ok(r.machine(3).Start(r.task))
		r.sleep(10 * time.Second)
		if got := r.held(3); got != "[0,1)=a" {
			t.Errorf("at a rate of 0, node 3 has got %s", got)
		}
		r.machine(2).Kill()
		r.wantBetween("the copy", r.await("1@0 [1 2 3] in sync [1 3]"), 0, 3*time.Second)
		r.write(0, "c")
	})
}

func TestCopiesTakeTurnsAndThrottledOnesHoldUpNoOthers(t *testing.T) {
	const partitions, turns = 100, 64
	begun := 0
	options := simhost.Jittery(1)
	options.HeadStart = func(task string) time.Duration {
		if task == "catch up" {
			begun++
		}
		return 0
	}
	withMachinesIn(t, simhost.New(options), 3, node.Options{}, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.createOnNode1("t", partitions, 1000, allThrottled)
		r.createOnNode1("free", 1, 1000, nil)
		r.setRate(1, leaderRate, 0)
		begun = 0
		for index := range int32(partitions) {
			r.addReplica("t", index, 2)
		}
		r.addReplica("free", 0, 2)
		r.wantBetween("a copy that is not throttled", r.awaitCopied("free", 0), 0, time.Second)
		if begun != turns+1 {
			t.Errorf("%d copies have begun, want %d", begun, turns+1)
		}
		r.setRate(1, leaderRate, mebibyte)
		began := r.task.Now()
		for index := range int32(partitions) {
			r.awaitCopied("t", index)
		}
		r.wantBetween("the rest", r.task.Now().Sub(began), 0, 2*time.Second)
	})
}
