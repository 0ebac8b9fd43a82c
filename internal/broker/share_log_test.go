package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

// transact writes one record to "q" in a transaction, and returns the function that ends it.
func (r *shareRig) transact(key string) (end func(commit bool)) {
	log, writer := r.node.Broker.Partitions("q")[0], batch.Producer{ID: int64(key[0]), Transactional: true}
	guard, _ := log.Guard(r.task.Now(), writer, false)
	_, err := log.Append(r.task.Now(), batch.Build(writer, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte(key)}), guard)
	r.ok(err)
	r.sleep(time.Millisecond)
	return func(commit bool) {
		_, err := log.AppendMarker(r.task.Now(), batch.Marker{ProducerID: writer.ID, Commit: commit})
		r.ok(err)
		r.sleep(time.Millisecond)
	}
}

func (r *shareRig) trim(below int64) {
	r.Helper()
	r.ok(r.admin.DeleteRecords(r.task, client.Offset{Partition: client.Partition{Topic: "q"}, Offset: below}))
}

func TestShareReadUncommittedSeesEverything(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.transact("a")(false)
		r.transact("b")
		r.join("a").take(9, "0-2/1 =ab")
	})
}

func TestShareReadCommittedSkipsAbortedAndWaitsForOpen(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.configure("share.isolation.level", "read_committed")
		r.transact("a")(false)
		r.transact("b")(true)
		end := r.transact("c")
		r.fill("d")
		a := r.join("a")
		a.take(1, "1-1/1 =")
		a.take(9, "2-3/1 =b")
		a.acknowledge(nil, ackOf(1, 3, window.Gap, window.Accept, window.Gap))
		woken := a.park(9, 1)
		r.wantProgress(4, 2)
		end(false)
		woken("5-6/1 =d")
		r.wantProgress(5, 2)
	})
}

func TestShareStartOffsetFollowsRetention(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab", "cd", "ef")
		a := r.join("a")
		a.take(2, "0-1/1 =ab")
		r.trim(5)
		a.take(9, "5-5/1 =ef")
		a.acknowledge(nil, ackOf(0, 1, window.Release))
		r.wantProgress(5, 1)
	})
}

func TestShareSkipsWhatCompactionRemoved(t *testing.T) {
	withQueue(t, node.Options{SegmentBytes: 100}, func(r *shareRig) {
		r.fill("a", "b", "a", "b", "c")
		a := r.join("a")
		a.take(1, "0-0/1 =a")
		a.acknowledge(nil, ackOf(0, 0, window.Release))
		r.ok(r.admin.SetTopicConfigs(r.task, "q", client.Properties{"cleanup.policy": "compact"}))
		r.sleep(time.Minute)
		a.take(9, "2-2/1 =a")
		r.wantView("2..2: 2-2 acquired/1")
	})
}

func TestShareStartPolicies(t *testing.T) {
	for _, c := range []struct{ policy, first, later string }{
		{"earliest", "0-1/1 =on", "2-2/1 =z"},
		{"latest", "", "2-2/1 =z"},
		{"by_duration:PT2H", "1-1/1 =n", "2-2/1 =z"},
		{"by_duration:PT1S", "!OFFSET_NOT_AVAILABLE", "2-2/1 =z"},
	} {
		t.Run(c.policy, func(t *testing.T) {
			withQueue(t, node.Options{}, func(r *shareRig) {
				r.configure("share.auto.offset.reset", c.policy)
				r.fill("o")
				r.sleep(3 * time.Hour)
				r.restart()
				r.fill("n")
				r.sleep(time.Minute)
				a := r.join("a")
				a.take(9, c.first)
				r.fill("z")
				a.take(9, c.later)
			})
		})
	}
}

func TestShareLatestIsNotResolvedAgainAfterARestart(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.configure("share.auto.offset.reset", "latest")
		r.fill("o")
		r.join("a").take(9, "")
		r.fill("n")
		r.node.PowerOff()
		r.restart()
		r.join("a").take(9, "1-1/1 =n")
	})
}

func TestShareAnsweredAcknowledgementsSurviveAPowerCut(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab", "cd", "ef")
		a := r.join("a")
		a.take(9, "0-5/1 =abcdef")
		a.acknowledge(nil, ackOf(0, 0, window.Accept), ackOf(3, 5, window.Accept, window.Release, window.Reject))
		r.node.PowerOff()
		r.restart()

		// The member is still one, and is told its partitions again.
		a.conn, a.sessionEpoch, a.assigned = r.node.Connect(r.task, "a"), 0, nil
		wantCode(t, "the first heartbeat", a.heartbeat(a.memberEpoch), nil)
		a.take(1, "1-1/1 =ab")
		a.take(9, "2-2/1 4-4/2 =cdef")
		r.wantProgress(1, 3)
	})
}

func TestShareShutdownUsesUpNoDelivery(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.configure("share.delivery.count.limit", "2")
		r.fill("a")
		a := r.join("a")
		a.take(9, "0-0/1 =a")
		a.take(9, "0-0/2 =a", ackOf(0, 0, window.Release))
		r.join("b").park(9, 1)
		r.ok(r.node.Stop(r.task))
		r.restart()
		r.join("a").take(9, "0-0/2 =a")
	})
}

func TestShareStateIsCompacted(t *testing.T) {
	withQueue(t, node.Options{SegmentBytes: 1000, Settings: map[string]string{"share.coordinator.state.topic.num.partitions": "1"}}, func(r *shareRig) {
		a := r.join("a")
		for offset := range int64(100) {
			r.fill("x")
			a.send(a.fetchRequest(9))
			a.acknowledge(nil, ackOf(offset, offset, window.Accept))
		}
		r.sleep(time.Minute)
		if size := r.node.Broker.Partitions("__share_group_state")[0].Bytes(); size > 2000 {
			t.Errorf("one partition's state takes %d bytes", size)
		}
		r.restart()
		r.wantProgress(100, 0)
	})
}

func TestShareForgetsOffsetsThatAPowerCutTookFromTheLog(t *testing.T) {
	withQueue(t, node.Options{NoFsync: true}, func(r *shareRig) {
		r.fill("a")
		r.ok(r.node.Stop(r.task))
		r.restart()
		r.fill("b", "c", "d")
		a := r.join("a")
		a.take(9, "0-3/1 =abcd")
		a.acknowledge(nil, ackOf(0, 1, window.Accept), ackOf(3, 3, window.Accept))
		for _, log := range r.node.Broker.Partitions("__share_group_state") {
			r.ok(log.Checkpoint(r.task, r.task.Now()))
		}
		r.node.PowerOff()
		r.restart()
		r.sleep(time.Second)
		survivors := r.node.Broker.Partitions("q")[0].Bounds().End
		if survivors > 3 {
			t.Fatal("the power cut took nothing")
		}
		r.fill("w", "x", "y")
		b := r.join("b")
		if got := r.describeShared(b.send(b.fetchRequest(9))); !strings.HasSuffix(got, "wxy") || strings.Contains(got, "a") {
			t.Errorf("with %d records left, the group got %q", survivors, got)
		}
		r.wantProgress(min(survivors, 2), survivors+3-min(survivors, 2))
	})
}
