package broker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/sim/node"
)

// withRacks has "t" hold the records a and b. Its leader, node 1, is in the rack "east", and node 2 in "west".
func withRacks(t *testing.T, selector string, observer event.Observer, test func(*clusterRig)) {
	t.Helper()
	options := node.Options{
		Racks: map[int32]string{1: "east", 2: "west", 3: "east"}, Observer: observer,
		Settings: map[string]string{config.ReplicaSelector.Name(): selector},
	}
	withCluster(t, 3, options, nil, func(r *clusterRig) {
		r.write(0, "a")
		r.write(0, "b")
		r.awaitHeld(2, "[0,2)=ab")
		test(r)
	})
}

func fetchInRack(rack string, offset int64) *kmsg.FetchRequest {
	request := fetchFrom(offset)
	request.Rack = rack
	return request
}

func (r *clusterRig) wantReferral(request *kmsg.FetchRequest, want int32) {
	r.Helper()
	row := r.do(request).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	if row.PreferredReadReplica != want || row.ErrorCode != 0 || row.HighWatermark != 2 || len(row.RecordBatches) > 0 {
		r.Errorf("a consumer in %q got %+v, want only a referral to node %d", request.Rack, row, want)
	}
}

func TestALeaderRefersAConsumerToAFollowerInItsRack(t *testing.T) {
	withRacks(t, config.RackAwareSelector, nil, func(r *clusterRig) {
		r.wantReferral(fetchInRack("west", 0), 2)
		for _, rack := range []string{"east", "north", ""} {
			r.wantFetch(fetchInRack(rack, 0), "0[0,2)=ab")
		}
		r.wantFetch(fetchInRack("west", 3), "0!1")

		r.machine(2).Kill()
		r.await("1@0 [1 2 3] in sync [1 3]")
		r.wantFetch(fetchInRack("west", 0), "0[0,2)=ab")
	})
	withRacks(t, "", nil, func(r *clusterRig) { r.wantFetch(fetchInRack("west", 0), "0[0,2)=ab") })
}

func TestAFollowerLeavesToTheLeaderWhatItCouldGetWrong(t *testing.T) {
	withRacks(t, config.RackAwareSelector, nil, func(r *clusterRig) {
		r.deleteBefore(0, 1)
		r.awaitHeld(2, "[1,2)=b")
		r.at(2)
		r.wantFetch(fetchInRack("west", 1), "0[1,2)=b")
		r.wantFetch(fetchInRack("west", 0), "0!1")
		r.wantReferral(fetchInRack("west", 3), 1)
		r.wantFetch(fetchInRack("east", 1), "0!6")
		r.wantFetch(fetchInRack("", 1), "0!6")
		later := fetchInRack("west", 1)
		later.Topics[0].Partitions[0].CurrentLeaderEpoch = 1
		r.wantFetch(later, "0!75")
	})
}

func TestAFollowerSendsOnlyWhatTheLeaderHasObserved(t *testing.T) {
	var seen []string
	observer := func(_ time.Time, e event.Event) {
		if from, hasClient := e.(interface{ IsAtFollower() bool }); hasClient && from.IsAtFollower() {
			seen = append(seen, e.Kind())
		}
	}
	withRacks(t, config.RackAwareSelector, observer, func(r *clusterRig) {
		r.at(2).wantFetch(fetchInRack("west", 0), "0[0,2)=ab")
		// The follower has yet to notice that it is alone.
		heal := r.isolate(2)
		r.wantReferral(fetchInRack("west", 0), 1)
		r.ok(r.task.Sleep(2 * time.Second))
		if want := []string{"fetching", "served", "delivered", "disconnected"}; !slices.Equal(seen, want) {
			t.Errorf("the leader observed %q, want %q", seen, want)
		}
		heal()
	})
}

func TestANodeWhoseReplicaHasMovedAwayRefersItsConsumersToTheLeader(t *testing.T) {
	withRacks(t, config.RackAwareSelector, nil, func(r *clusterRig) {
		r.addReplica("t", 0, 3)
		r.await("1@0 [1 3] in sync [1 3]")
		r.sleep(2 * time.Second)
		row := r.at(2).do(fetchInRack("west", 0)).(*kmsg.FetchResponse).Topics[0].Partitions[0]
		if row.PreferredReadReplica != 1 || row.ErrorCode != 0 || len(row.RecordBatches) > 0 {
			t.Errorf("got %+v, want only a referral to node 1", row)
		}
	})
}
