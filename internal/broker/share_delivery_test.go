package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestShareBatchOptimizedAndRecordLimit(t *testing.T) {
	for _, c := range []struct {
		name, boundary string
		mode           window.Mode
		polls          []string
	}{
		{"record_limit", "extend", window.RecordLimit, []string{"0-2/1 =abcd", "3-3/1 4-5/1 =cdef"}},
		{"record_limit under stop", "stop", window.RecordLimit, []string{"0-2/1 =abcd", "3-3/1 4-5/1 =cdef"}},
		{"batch_optimized as Kafka", "extend", window.BatchOptimized, []string{"0-3/1 =abcd", "4-5/1 =ef"}},
		{"batch_optimized under stop", "stop", window.BatchOptimized, []string{"0-1/1 =ab", "2-3/1 =cd", "4-5/1 =ef"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			withQueue(t, node.Options{}, func(r *shareRig) {
				r.configure("weir.share.batch.boundary", c.boundary)
				r.fill("ab", "cd", "ef")
				a := r.join("a")
				a.mode = c.mode
				var acks []window.Acknowledgement
				for _, want := range append(c.polls, "") {
					a.take(3, want, acks...)
					if end := strings.LastIndex(want, "/"); end > 0 {
						acks = []window.Acknowledgement{ackOf(0, int64(want[end-1]-'0'), window.Accept)}
					}
				}
				r.wantProgress(6, 0)
			})
		})
	}
}

func TestShareStopHandsOutALargeBatchInParts(t *testing.T) {
	withQueue(t, node.Options{Settings: map[string]string{"weir.share.batch.boundary": "stop"}}, func(r *shareRig) {
		r.fill("abcde", "f")
		a := r.join("a")
		a.take(3, "0-2/1 =abcde")
		a.take(3, "3-4/1 =abcde")
		a.take(3, "5-5/1 =f")
	})
}

func TestShareBatchSizeAndMaxBytes(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab", "cd", "ef")
		a := r.join("a")
		request := a.fetchRequest(6)
		request.BatchSize = 2
		a.wantAnswer(request, "0-1/1 2-3/1 4-5/1 =abcdef")
		a.take(1, "0-1/2 =ab", ackOf(0, 5, window.Release))
		request = a.fetchRequest(6)
		request.MaxBytes = 1
		a.wantAnswer(request, "2-3/2 =cd")
	})
}

func TestShareLockTimeout(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("a")
		a, b := r.join("a"), r.join("b")
		a.take(9, "0-0/1 =a")
		r.sleep(shareLock - time.Second)
		b.take(9, "")
		woken := b.park(9, 1)
		r.sleep(time.Second)
		woken("0-0/2 =a")
		a.acknowledge(kerr.InvalidRecordState, ackOf(0, 0, window.Accept))
		r.node.Broker.Coordinators.Shares.Service.ExpireLocks(r.task.Now(), "g")
		b.acknowledge(kerr.InvalidRecordState, ackOf(0, 0, window.Accept))
		a.take(9, "0-0/3 =a")
	})
}

func TestShareLocksOfOneMemberExpireAlone(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("a", "b")
		a, b := r.join("a"), r.join("b")
		a.take(1, "0-0/1 =a")
		b.take(1, "1-1/1 =b")
		r.node.Broker.Coordinators.Shares.Service.ExpireMemberLocks(r.task.Now(), "g", "a")
		a.acknowledge(kerr.InvalidRecordState, ackOf(0, 0, window.Accept))
		b.acknowledge(nil, ackOf(1, 1, window.Accept))
		b.take(9, "0-0/2 =a")
	})
}

func TestShareAcceptReleaseReject(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("abc")
		a := r.join("a")
		a.take(9, "0-2/1 =abc")
		a.acknowledge(nil, ackOf(0, 2, window.Accept, window.Release, window.Reject))
		r.wantView("1..2: 1-1 available/1 2-2 archived/1")
		a.take(9, "1-1/2 =abc")
		a.take(9, "", ackOf(1, 1, window.Accept))
		r.wantProgress(3, 0)
	})
}

func TestSharePoisonPill(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("p")
		a := r.join("a")
		for attempt := 1; attempt <= 5; attempt++ {
			a.take(9, fmt.Sprintf("0-0/%d =p", attempt))
			r.wantProgress(0, 1)
			a.acknowledge(nil, ackOf(0, 0, window.Release))
		}
		a.take(9, "")
		r.wantProgress(1, 0)
	})
}

func TestShareRedeliveryIsThrottled(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("abcdefgh")
		a := r.join("a")
		for _, want := range []string{"0-7/1", "0-7/2", "0-7/3", "0-3/4", "0-0/5", "1-1/5"} {
			a.take(99, want+" =abcdefgh")
			a.acknowledge(nil, ackOf(int64(want[0]-'0'), int64(want[2]-'0'), window.Release))
		}
	})
}

func TestShareAckModes(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		for i, mode := range []string{"implicit", "explicit"} {
			r.fill("ab")
			consumer, err := client.NewShareConsumer(r.task.Scope(), r.node.Env(r.task), client.Properties{"group.id": "g", "share.acknowledgement.mode": mode})
			r.ok(err)
			consumer.Subscribe("q")
			records, err := consumer.Poll(r.task, time.Minute)
			r.ok(err)
			r.wantProgress(int64(2*i), 2)
			if _, err = consumer.Poll(r.task, time.Second); (err != nil) != (mode == "explicit") {
				t.Fatalf("%s: polling again without acknowledging gave %v", mode, err)
			} else if err != nil {
				r.wantProgress(2, 2)
				for _, record := range records {
					r.ok(consumer.Acknowledge(record, client.Accept))
				}
				r.ok(consumer.CommitSync(r.task))
			}
			r.wantProgress(int64(2*i+2), 0)
			r.ok(consumer.Close(r.task))
		}
	})
}

func TestShareRenewLock(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab")
		a, b := r.join("a"), r.join("b")
		a.take(9, "0-1/1 =ab")
		r.sleep(shareLock - time.Second)
		a.acknowledge(nil, ackOf(0, 0, window.Renew))
		r.sleep(shareLock - time.Second)
		b.take(9, "1-1/2 =ab")

		a.take(9, "!INVALID_REQUEST", ackOf(0, 0, window.Renew))
		request := a.fetchRequest(0, ackOf(0, 0, window.Renew))
		request.IsRenewAck = true
		a.wantAnswer(request, "!INVALID_REQUEST")
		request.MinBytes, request.MaxBytes = 0, 0
		a.wantAnswer(request, "")
		r.sleep(shareLock - time.Second)
		r.configure("share.renew.acknowledge.enable", "false")
		a.acknowledge(kerr.InvalidRecordState, ackOf(0, 0, window.Renew))
		a.acknowledge(nil, ackOf(0, 0, window.Accept))
	})
}

func TestShareLag(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab", "cd", "ef")
		a := r.join("a")
		r.wantProgress(-1, -1)
		a.take(4, "0-3/1 =abcd")
		r.wantProgress(0, 6)
		a.acknowledge(nil, ackOf(2, 3, window.Accept))
		r.wantView("0..3: 0-1 acquired/1 2-3 acknowledged/1")
		r.wantProgress(0, 4)
		a.acknowledge(nil, ackOf(0, 0, window.Reject))
		r.wantProgress(1, 3)
		a.acknowledge(nil, ackOf(1, 1, window.Accept))
		r.wantView("4..4:")
		r.wantProgress(4, 2)
	})
}

func TestShareAcknowledgementsAreRefusedWhole(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("abcdef", "g")
		a, b := r.join("a"), r.join("b")
		a.take(6, "0-5/1 =abcdef")
		b.take(6, "6-6/1 =g")
		a.acknowledge(nil, ackOf(0, 0, window.Accept), ackOf(3, 3, window.Accept))
		first := ackOf(1, 1, window.Accept)
		for _, second := range []window.Acknowledgement{
			ackOf(0, 2, window.Accept), ackOf(5, 4, window.Accept), ackOf(4, 5), ackOf(4, 6, window.Accept, window.Accept),
			ackOf(4, 4, 5), ackOf(4, 4, -1), ackOf(4, 7, window.Accept), ackOf(4, 1<<63-1, window.Accept),
		} {
			a.acknowledge(kerr.InvalidRequest, first, second)
		}
		for _, second := range []window.Acknowledgement{ackOf(1, 2, window.Accept), ackOf(2, 3, window.Accept), ackOf(5, 6, window.Accept)} {
			a.acknowledge(kerr.InvalidRecordState, first, second)
		}
		a.acknowledge(nil, ackOf(0, 0, window.Release))
		r.wantView("1..6: 1-2 acquired/1 3-3 acknowledged/1 4-5 acquired/1 6-6 acquired/1")
	})
}

func TestShareInFlightCapBoundsTheSpan(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.configure("share.partition.max.record.locks", "100")
		forty := strings.Repeat("x", 40)
		r.fill(forty, forty, forty, "y")
		a, b := r.join("a"), r.join("b")
		a.take(500, "0-119/1 ="+forty+forty+forty)
		a.take(500, "", ackOf(1, 119, window.Accept))
		a.take(500, "0-0/2 ="+forty, ackOf(0, 0, window.Release))
		woken := b.park(500, 1)
		a.acknowledge(nil, ackOf(0, 0, window.Accept))
		woken("120-120/1 =y")
	})
}

func TestShareWaitingMembersTakeTurns(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		members := []*shareMember{r.join("a"), r.join("b"), r.join("c")}
		var waiting []func(string)
		for _, m := range members {
			waiting = append(waiting, m.park(9, 1))
		}
		for offset := range 6 {
			r.fill("x")
			waiting[offset](fmt.Sprintf("%d-%d/1 =x", offset, offset))
			waiting = append(waiting, members[offset%3].park(9, 1))
		}
		members[2].conn.Close()
		waiting[6]("2-2/2 5-5/2 =xxxx")
	})
}

func TestShareFetchWaitsForMinBytesWithoutHoldingUpOthers(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		a, b := r.join("a"), r.join("b")
		choosy, eager := a.park(9, 120), b.park(9, 1)
		r.fill("a")
		eager("0-0/1 =a")
		r.fill("b")
		r.sleep(time.Second)
		r.fill("c")
		choosy("1-2/1 =bc")
		r.fill("d")
		request := a.fetchRequest(9)
		request.MinBytes, request.MaxWaitMillis = 1000, 500
		asked := r.task.Now()
		a.wantAnswer(request, "3-3/1 =d")
		if waited := r.task.Now().Sub(asked); waited != 500*time.Millisecond {
			t.Errorf("the fetch waited for %v", waited)
		}
	})
}

func TestShareMaxRecordsIsOneBudgetAndPartitionsRotate(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.write(0, "a", "b")
		r.write(1, "c", "d")
		r.write(2, "e", "f")
		a := r.join("a", "t")
		a.take(1, "0-0/1 =a")
		a.take(1, "0-0/1 =c")
		a.take(3, "1-1/1 =b 0-1/1 =ef")
	})
}
