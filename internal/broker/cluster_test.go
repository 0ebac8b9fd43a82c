package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestReplicasAndLeadersSpreadEvenly(t *testing.T) {
	for size, want := range map[int]string{1: "map[1:20] map[1:20]", 2: "map[1:10 2:10] map[1:20 2:20]", 5: "map[1:4 2:4 3:4 4:4 5:4] map[1:12 2:12 3:12 4:12 5:12]"} {
		withMachines(t, size, node.Options{}, func(r *clusterRig) {
			r.ok(r.cluster.Start(r.task))
			r.at(1).create("wide", 20, nil)
			r.ok(r.task.Sleep(500 * time.Millisecond)) // another node may have answered, and heard of the leaders first
			leaders, replicas := map[int32]int{}, map[int32]int{}
			for _, p := range r.partitions("wide") {
				leaders[p.Leader]++
				for _, id := range p.Replicas {
					replicas[id]++
				}
			}
			if got := fmt.Sprint(leaders, replicas); got != want {
				t.Errorf("on %d nodes, the leaders and replicas are %s, want %s", size, got, want)
			}
		})
	}
}

func TestTheSurvivorsShareWhatADeadNodeLedThoughOneHearsOfItLate(t *testing.T) {
	for _, late := range []int32{2, 3} {
		withMachines(t, 3, node.Options{}, func(r *clusterRig) {
			r.ok(r.cluster.Start(r.task))
			r.at(2).create("wide", 30, nil)
			r.ok(r.task.Sleep(time.Second))
			r.world.Slow(node.Machines(r.machine(1)), node.Machines(r.machine(late)), 15*time.Millisecond)
			r.machine(1).Kill()
			r.ok(r.task.Sleep(time.Second))
			leaders := map[int32]int{}
			for _, p := range r.partitions("wide") {
				leaders[p.Leader]++
			}
			if got := fmt.Sprint(leaders); got != "map[2:15 3:15]" {
				t.Errorf("with node %d late, the leaders are %s", late, got)
			}
		})
	}
}

func TestAFollowerPointsToTheLeader(t *testing.T) {
	withCluster(t, 4, node.Options{}, nil, func(r *clusterRig) {
		for _, id := range []int32{2, 4} {
			response := r.at(id).do(r.produceRequest("t", 0, -1, "a")).(*kmsg.ProduceResponse)
			row := response.Topics[0].Partitions[0]
			wantCode(t, "a write", row.ErrorCode, kerr.NotLeaderForPartition)
			if row.CurrentLeader.LeaderID != 1 || len(response.Brokers) != 1 || fmt.Sprint(response.Brokers[0].Host, ":", response.Brokers[0].Port) != r.machine(1).Addr() {
				t.Errorf("node %d points to %+v at %+v", id, row.CurrentLeader, response.Brokers)
			}
			r.wantFetch(fetchFrom(0), "0!6")
		}
	})
}

func TestANewLeaderKnowsARetry(t *testing.T) {
	for name, harm := range map[string]func(*clusterRig){
		"killed":  func(r *clusterRig) { r.machine(1).Kill() },
		"cut off": func(r *clusterRig) { r.isolate(1) },
		"stopped": func(r *clusterRig) { r.ok(r.machine(1).Stop(r.task)) },
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
				r.write(0, "a")
				request := r.produceRequest("t", 0, -1)
				request.Topics[0].Partitions[0].Records = batch.Build(batch.Producer{ID: 7}, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte("b")})
				wantCode(t, "the write", r.produce(request).ErrorCode, nil)
				harm(r)
				if took := r.at(2).await("2@1 [1 2 3] in sync [2 3]"); took > 2*time.Second {
					t.Errorf("the election took %v of simulated time", took)
				}
				if retry := r.produce(request); retry.ErrorCode != 0 || retry.BaseOffset != 1 {
					t.Errorf("the retry got %+v", retry)
				}
				r.write(0, "c")
				r.wantFetch(fetchFrom(0), "0[0,3)=abc")
			})
		})
	}
}

func TestADeposedLeaderAcknowledgesNothing(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		heal := r.isolate(1)
		doomed := r.conn.Send(r.produceRequest("t", 0, 1, "x"), lastVersionByName)
		beyond := r.at(1).conn.Send(fetchFrom(3), lastVersionByName)
		r.at(2).await("2@1 [1 2 3] in sync [2 3]")
		r.write(0, "b", "c")
		response, err := doomed.Wait(r.task, sched.Forever)
		r.ok(err)
		wantCode(t, "the write", response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
		response, err = beyond.Wait(r.task, sched.Forever)
		r.ok(err)
		wantCode(t, "a fetch past its end", response.(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
		heal()
		r.awaitHeld(1, "[0,3)=abc")
	})
}

func TestADeposedCoordinatorServesNoCommit(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.ok(r.admin.Commit(r.task, "g", client.Offset{Partition: client.Partition{Topic: "t"}, Offset: 1}))
		coordinator := r.partitions("__consumer_offsets")[0].Leader
		r.at(coordinator).isolate(coordinator)
		response := r.do(&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}}}).(*kmsg.OffsetFetchResponse)
		wantCode(t, "the read", response.Groups[0].ErrorCode, kerr.NotCoordinator)
	})
}

func TestWritesNeedAMajorityAndMinInSyncReplicas(t *testing.T) {
	withCluster(t, 3, node.Options{}, client.Properties{"min.insync.replicas": "3"}, func(r *clusterRig) {
		r.machine(3).Kill()
		r.await("1@0 [1 2 3] in sync [1 2]")
		wantCode(t, "acks=all", r.produce(r.produceRequest("t", 0, -1, "x")).ErrorCode, kerr.NotEnoughReplicas)
		wantCode(t, "acks=1", r.produce(r.produceRequest("t", 0, 1, "a")).ErrorCode, nil)
		r.machine(2).Kill()
		r.await("-1@0 [1 2 3] in sync []")
		wantCode(t, "the partition", r.partitions("t")[0].ErrorCode, kerr.LeaderNotAvailable)
		wantCode(t, "alone", r.produce(r.produceRequest("t", 0, 1, "x")).ErrorCode, kerr.NotLeaderForPartition)
		r.ok(r.cluster.Start(r.task))
		r.awaitHeld(3, "[0,1)=a")
	})
}

func TestANodeThatWasAwayCatchesUp(t *testing.T) {
	compacted := client.Properties{"cleanup.policy": "compact", "delete.retention.ms": "1000", "min.cleanable.dirty.ratio": "0"}
	for name, c := range map[string]struct {
		settings  client.Properties
		meanwhile func(*clusterRig)
		want      string
	}{
		"from segments":  {nil, func(r *clusterRig) { r.write(0, "c", "d", "e") }, "[0,6)=abcdez"},
		"a later start":  {nil, func(r *clusterRig) { r.write(0, "c"); r.deleteBefore(0, 1) }, "[1,4)=bcz"},
		"past retention": {nil, func(r *clusterRig) { r.write(0, "c", "d", "e"); r.deleteBefore(0, 4) }, "[4,6)=ez"},
		"past a tombstone": {compacted, func(r *clusterRig) {
			request := r.produceRequest("t", 0, -1)
			request.Topics[0].Partitions[0].Records = batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte("a")})
			wantCode(r.T, "the tombstone", r.produce(request).ErrorCode, nil)
			r.write(0, "c", "d")
			r.awaitHeld(1, "[0,5)=bcd")
		}, "[0,6)=bcdz"},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 3, node.Options{SegmentBytes: 100}, c.settings, func(r *clusterRig) {
				r.write(0, "a", "b")
				r.awaitHeld(3, "[0,2)=ab")
				r.machine(3).PowerOff()
				c.meanwhile(r)
				r.ok(r.machine(3).Start(r.task))
				r.await("1@0 [1 2 3] in sync [1 2 3]")
				r.machine(2).Kill() // so that the write needs node 3
				r.write(0, "z")
				r.awaitHeld(3, c.want)
			})
		})
	}
}

func TestEveryDiskCanBeLostInTurn(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a", "b")
		commit := client.Offset{Partition: client.Partition{Topic: "t"}, Offset: 2}
		r.ok(r.admin.Commit(r.task, "g", commit))
		for _, n := range r.cluster.Nodes {
			n.LoseDisk()
			r.ok(n.Start(r.task))
			r.ok(r.task.Sleep(5 * time.Second))
			r.awaitHeld(n.ID, "[0,2)=ab")
		}
		commits, err := r.admin.Commits(r.task, "g")
		if r.ok(err); len(commits) != 1 || commits[0].Offset != commit.Offset {
			t.Errorf("the commits are %v", commits)
		}
	})
}

func TestAnEmptyMajorityDoesNotOutvoteTheLastCopy(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		r.awaitHeld(3, "[0,1)=a")
		for _, id := range []int32{1, 2} {
			r.machine(id).LoseDisk()
		}
		r.machine(1).Launch()
		r.machine(2).Launch()
		r.ok(r.task.Sleep(time.Minute))
		if r.machine(1).Broker != nil || r.machine(2).Broker != nil || r.held(3) != "[0,1)=a" {
			t.Errorf("an empty node serves, or node 3 holds %s", r.held(3))
		}
	})
}

func TestALeaderWhoseDiskIsFullHandsOver(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		r.machine(1).Disk.Hook = func(kind faultfs.Kind, _ string) error {
			if kind.Mutates() {
				return faultfs.ErrNoSpace
			}
			return nil
		}
		r.produce(r.produceRequest("t", 0, -1, "b")) // the others have it, whatever it is told
		r.at(2).until("2", func() string { return fmt.Sprint(r.partitions("t")[0].Leader) })
		r.ok(r.task.Sleep(time.Second))
		r.write(0, "c")
		r.machine(1).Disk.Hook = nil
		r.awaitHeld(1, "[0,3)=abc")
	})
}

func TestWhatAFailedSyncLostFromASegmentComesBackFromTheRaftJournal(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a", "b")
		r.awaitHeld(2, "[0,2)=ab")
		r.machine(2).Disk.Hook = func(kind faultfs.Kind, path string) error {
			if kind == faultfs.Sync && strings.HasPrefix(path, "topics/t-") && strings.HasSuffix(path, ".log") {
				return faultfs.ErrPagesLost
			}
			return nil
		}
		log := r.machine(2).Broker.Replicas("t")[0]
		if log.Sync(r.task) == nil {
			t.Error("the sync did not fail")
		}
		r.machine(2).Disk.Hook = nil
		r.ok(r.task.Sleep(2 * time.Second))
		r.ok(log.Sync(r.task))
		r.write(0, "c")
		r.awaitHeld(2, "[0,3)=abc")
	})
}

func TestANodeThatIsCutOffDoesNotSayThatNothingMoves(t *testing.T) {
	withCluster(t, 5, node.Options{}, nil, func(r *clusterRig) {
		list := func() *kmsg.ListPartitionReassignmentsResponse {
			return r.at(4).do(kmsg.NewPtrListPartitionReassignmentsRequest()).(*kmsg.ListPartitionReassignmentsResponse)
		}
		r.machine(5).Kill()
		heal := r.cluster.Isolate(r.machine(4))
		r.ok(r.admin.Reassign(r.task, client.Partition{Topic: "t"}, []int32{1, 2, 5}))
		wantCode(t, "a list without the controller", list().ErrorCode, kerr.RequestTimedOut)
		heal()
		if listed := list(); listed.ErrorCode != 0 || len(listed.Topics) != 1 {
			t.Errorf("just after the cut has healed, the list is %+v", listed)
		}
	})
}

func TestAPartitionMovesAndAMoveCanBeCanceled(t *testing.T) {
	withCluster(t, 5, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		partition := client.Partition{Topic: "t"}
		r.machine(5).Kill()
		r.ok(r.admin.Reassign(r.task, partition, []int32{1, 4, 5}))
		r.await("1@0 [1 4 5 2 3] in sync [1 4 2 3]")
		listed := r.do(kmsg.NewPtrListPartitionReassignmentsRequest()).(*kmsg.ListPartitionReassignmentsResponse).Topics[0].Partitions[0]
		if got := fmt.Sprint(listed.AddingReplicas, listed.RemovingReplicas); got != "[4 5] [2 3]" {
			t.Errorf("adding and removing %s", got)
		}
		r.ok(r.admin.Reassign(r.task, partition, nil))
		r.await("1@0 [1 2 3] in sync [1 2 3]")
		r.awaitHeld(4, "none")

		r.ok(r.machine(5).Start(r.task))
		r.ok(r.admin.Reassign(r.task, partition, []int32{5, 4}))
		r.await("5@1 [5 4] in sync [5 4]")
		r.awaitHeld(1, "none")
		r.at(5).write(0, "b")
		r.awaitHeld(4, "[0,2)=ab")
	})
}

func TestLeadershipReturnsToTheFirstReplica(t *testing.T) {
	for _, automatic := range []bool{false, true} {
		withCluster(t, 3, node.Options{Settings: map[string]string{"auto.leader.rebalance.enable": fmt.Sprint(automatic)}}, nil, func(r *clusterRig) {
			elect := func() int16 {
				request := kmsg.NewPtrElectLeadersRequest()
				request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{0}}}
				return r.do(request).(*kmsg.ElectLeadersResponse).Topics[0].Partitions[0].ErrorCode
			}
			r.ok(r.machine(1).Stop(r.task))
			r.at(3).await("2@1 [1 2 3] in sync [2 3]")
			wantCode(t, "while it is down", elect(), kerr.PreferredLeaderNotAvailable)
			r.ok(r.machine(1).Start(r.task))
			if r.await("2@1 [1 2 3] in sync [1 2 3]"); !automatic {
				wantCode(t, "once it is back", elect(), nil)
			}
			r.await("1@2 [1 2 3] in sync [1 2 3]")
			wantCode(t, "again", elect(), kerr.ElectionNotNeeded)
		})
	}
}

func TestANodeIsRemovedOnlyWithItsReplicasElsewhere(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.write(0, "a")
		wantError(t, "without a spare node", r.admin.Unregister(r.task, 1), kerr.InvalidReplicationFactor)
		added, err := r.cluster.Add()
		r.ok(err)
		r.ok(added.Start(r.task))
		r.ok(r.admin.Unregister(r.task, 1))
		r.at(2).await("2@1 [2 3 4] in sync [2 3 4]")
		r.until("3 false", func() string {
			return fmt.Sprint(len(added.Broker.Image().Nodes()), r.machine(1).Broker.Ready() == nil)
		})
		r.awaitHeld(4, "[0,1)=a")
		if err := r.machine(1).Start(r.task); err == nil || !strings.Contains(err.Error(), "has been removed") {
			t.Errorf("starting it again: %v", err)
		}
	})
}

func TestOneNodeGrowsIntoAClusterWhereverThePowerFails(t *testing.T) {
	step := 3
	if testing.Short() {
		step = 40
	}
	for cut, wasCut := 1, true; wasCut; cut += step {
		withMachines(t, 3, node.Options{}, func(r *clusterRig) {
			alone, err := node.New(r.world, node.Options{Settings: map[string]string{"node.id": "2", "offsets.topic.num.partitions": "1"}})
			r.ok(err)
			r.node = alone
			r.restart()
			r.create("t", 1, nil)
			r.write(0, "a")
			r.restart()
			r.write(0, "b")
			commit := client.Offset{Partition: client.Partition{Topic: "t"}, Offset: 1}
			r.ok(client.NewAdmin(r.task.Scope(), alone.Env(r.task)).Commit(r.task, "g", commit))
			id := alone.Broker.Image().ClusterID()
			alone.PowerOff()

			r.machine(2).Disk = alone.Disk
			alone.Disk.LosePowerAt(cut)
			err = r.cluster.Start(r.task)
			wasCut = err != nil || r.machine(2).Broker == nil // the power may go after it has begun to serve
			if alone.Disk.LosePowerAt(0); wasCut {
				r.ok(r.cluster.Start(r.task))
			}
			r.ok(r.task.Sleep(5 * time.Second))
			if p := r.at(1).partitions("t")[0]; p.Leader != 2 || p.LeaderEpoch < 2 || r.node.Broker.Image().ClusterID() != id {
				t.Fatalf("with a cut at write %d: %+v", cut, p)
			}
			r.ok(r.admin.Reassign(r.task, commit.Partition, []int32{2, 1, 3}))
			r.ok(r.task.Sleep(5 * time.Second))
			r.machine(2).LoseDisk()
			r.awaitHeld(1, "[0,2)=ab")
			commits, err := r.admin.Commits(r.task, "g")
			if r.ok(err); len(commits) != 1 || commits[0].Offset != commit.Offset {
				t.Fatalf("with a cut at write %d, the commits are %v", cut, commits)
			}
		})
	}
}

func TestTheControllerOfTwoNodesCanBeRemoved(t *testing.T) {
	withMachines(t, 2, node.Options{}, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.ok(r.admin.Unregister(r.task, 1))
		r.until("1", func() string { return fmt.Sprint(len(r.machine(2).Broker.Image().Nodes())) })
		r.cluster.Remove(r.machine(1))
		r.at(2).create("t", 1, nil)
		r.write(0, "a")
	})
}

func TestALeaderHandsOverRightAfterItsSuccessorIsPromoted(t *testing.T) {
	const partitions = 40
	withMachines(t, 3, node.Options{}, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.ok(r.admin.CreateTopicOn(r.task, "t", slices.Repeat([][]int32{{1}}, partitions), nil))
		for index := range int32(partitions) {
			r.ok(r.admin.Reassign(r.task, client.Partition{Topic: "t", Index: index}, []int32{2, 3}))
		}
		if took := r.until("0", func() string { return fmt.Sprint(r.node.Broker.Image().MovingPartitions()) }); took > time.Second {
			t.Errorf("the moves took %v of simulated time, so a handover failed", took)
		}
	})
}
