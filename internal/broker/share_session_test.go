package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestShareSessionEpochs(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab")
		a := r.join("a")
		at := func(epoch int32, acks ...window.Acknowledgement) *kmsg.ShareFetchRequest {
			a.sessionEpoch = epoch
			return a.fetchRequest(9, acks...)
		}
		a.wantAnswer(at(1), "!SHARE_SESSION_NOT_FOUND")
		a.wantAnswer(at(-1), "!SHARE_SESSION_NOT_FOUND")
		a.wantAnswer(at(0, ackOf(0, 0, window.Accept)), "!INVALID_REQUEST")
		for _, id := range []*string{nil, new(""), new(strings.Repeat("m", 37))} {
			request := at(0)
			request.MemberID = id
			a.wantAnswer(request, "!INVALID_REQUEST")
		}
		a.sessionEpoch = 0
		a.acknowledge(kerr.InvalidShareSessionEpoch)
		a.wantAnswer(at(0), "0-1/1 =ab")
		a.wantAnswer(at(2), "!INVALID_SHARE_SESSION_EPOCH")
		a.wantAnswer(at(-2), "!INVALID_SHARE_SESSION_EPOCH")

		// A new session keeps the old one's locks, and closing it releases them.
		a.wantAnswer(at(0), "")
		a.wantAnswer(at(-1, ackOf(0, 0, window.Accept)), "")
		a.wantAnswer(at(1), "!SHARE_SESSION_NOT_FOUND")
		a.wantAnswer(at(0), "1-1/2 =ab")
		a.sessionEpoch = -1
		a.acknowledge(nil)
		r.wantView("1..1: 1-1 available/2")
	})
}

func TestShareLocksFollowTheSessionAndNotTheMembership(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("a")
		a, b := r.join("a"), r.join("b")
		a.take(9, "0-0/1 =a")
		wantCode(t, "leaving", a.heartbeat(-1), nil)
		b.take(9, "")

		// The session moves to another connection, and ends the old one's wait.
		old, abandoned := a.conn, a.park(9, 1)
		a.conn, a.sessionEpoch = r.node.Connect(r.task, "a"), 0
		a.take(9, "")
		abandoned("")
		old.Close()
		woken := b.park(9, 1)
		r.wantView("0..0: 0-0 acquired/1")
		a.conn.Close()
		woken("0-0/2 =a")
	})
}

func TestShareResponsesListOnlyNews(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		a := r.join("a", "t")
		wantRows := func(request *kmsg.ShareFetchRequest, want int) {
			t.Helper()
			got := 0
			for _, topic := range a.send(request).(*kmsg.ShareFetchResponse).Topics {
				got += len(topic.Partitions)
			}
			if got != want {
				t.Fatalf("epoch %d: %d partitions, want %d", request.ShareSessionEpoch, got, want)
			}
		}
		opening := a.fetchRequest(9)
		wantRows(opening, 3)
		a.assigned = nil
		wantRows(a.fetchRequest(9), 0)
		r.write(1, "x")
		r.write(2, "y")
		request := a.fetchRequest(9)
		request.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: opening.Topics[0].TopicID, Partitions: []int32{2}}}
		wantRows(request, 1)

		a.assigned = map[[16]byte][]int32{{0xff, 0xff}: {0}, opening.Topics[0].TopicID: {3}}
		a.take(9, "!UNKNOWN_TOPIC_OR_PARTITION !UNKNOWN_TOPIC_ID")
	})
}

func TestShareLimits(t *testing.T) {
	settings := map[string]string{"group.share.max.share.sessions": "1", "group.share.max.size": "2", "weir.share.max.tracked.partitions": "1"}
	withQueue(t, node.Options{Settings: settings}, func(r *shareRig) {
		a, b := r.join("a"), r.join("b")
		c := &shareMember{shareRig: r, conn: r.conn, id: "c"}
		wantCode(t, "a third member", c.heartbeat(0, "q"), kerr.GroupMaxSizeReached)

		a.take(9, "")
		request, asked := b.fetchRequest(9), r.task.Now()
		request.MaxWaitMillis = 500
		b.wantAnswer(request, "!SHARE_SESSION_LIMIT_REACHED")
		if waited := r.task.Now().Sub(asked); waited != 500*time.Millisecond {
			t.Errorf("the refusal came after %v", waited)
		}
		request = a.fetchRequest(9)
		for index := range int32(10001) {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: index})
		}
		a.wantAnswer(request, "!INVALID_REQUEST")
		wantCode(t, "more partitions", a.heartbeat(a.memberEpoch, "t"), kerr.PolicyViolation)
	})
}
