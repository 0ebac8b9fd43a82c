package verify

import (
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

// idleRun is a run with no broker and no process, for tests of what it makes of a history.
func idleRun(t *testing.T) *run {
	s := &suite{Options: Options{Topic: "orders", Partitions: 1, Timeout: time.Minute}, progress: func(Update) {}}
	return &run{suite: s, trial: trial{disturbance: catalogue()[0]}, watch: newWatch(&s.Options), ctx: t.Context(), node: &node{disk: &meteredDisk{}}}
}

func TestTheCalmRunOutwaitsTheCommitIntervalOfKafkaStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := idleRun(t)
		r.awaitsFirstCommit = true
		time.AfterFunc(30*time.Second, func() { r.locked(func() { r.commits = true }) })
		err := r.awaitFirstCommit()
		if waited := time.Since(r.began).Truncate(time.Second); err != nil || waited != 30*time.Second {
			t.Errorf("it waited for %v, and ended with %v", waited, err)
		}
	})
}

func TestTheNextAutoCommitIsKnownOnlyOfLibrdkafka(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := idleRun(t)
		r.current[firstInstance] = &incarnation{}
		send := func(body kmsg.Request) {
			r.learnFrom(request{from: r.current[firstInstance], body: body}, "rdkafka")
			time.Sleep(2 * time.Second)
		}
		send(&kmsg.FindCoordinatorRequest{CoordinatorType: 1}) // a transactional producer's
		send(&kmsg.FindCoordinatorRequest{})
		send(&kmsg.FindCoordinatorRequest{})
		for _, want := range []time.Duration{7 * time.Second, 12 * time.Second} {
			if due, known := r.nextAutoCommit(); !known || due.Sub(r.began) != want {
				t.Errorf("it is due at %v (%t), want %v", due.Sub(r.began), known, want)
			}
			time.Sleep(commitInterval)
		}
		r.client = java
		if _, known := r.nextAutoCommit(); known {
			t.Error("Java's is known")
		}
	})
}

func TestALossWithinATransactionIsPutDownToAnAbortOnlyIfThatCanBeUnseen(t *testing.T) {
	for client, want := range map[string]Cause{librdkafka: AbortWithoutRewind, java: SwallowedError} {
		r := idleRun(t)
		r.client = client
		r.transacts = true
		lost := &entry{Record: Record{ID: "order-0"}}
		killedLater := &incarnation{state: gone, ending: killed}
		r.historyOf(lost).deliver(occurrence{r.began, killedLater})
		r.historyOf(lost).finish = &occurrence{r.began.Add(time.Second), killedLater}
		if got := r.explainLoss(lost, 1); got.cause != want {
			t.Errorf("%s gives %+v, want %s", client, got, want)
		}
	}
}

func TestOnlyTheLocksOfAnAbsentProcessLapse(t *testing.T) {
	r := idleRun(t)
	r.group = "billing"
	r.protocol = event.ShareProtocol
	input := event.SharePartition{Group: "billing", Partition: event.Partition{Topic: "orders"}}
	for i, holder := range []struct {
		member string
		state  processState
	}{{"asleep", frozen}, {"awake", running}} {
		offset := int64(i)
		client := event.Client{Connection: uint64(i + 1)}
		r.connections[client.Connection] = &connection{owner: &incarnation{state: holder.state}}
		r.written = append(r.written, &entry{offset: offset})
		r.observe(r.began, event.ShareAcquired{
			Client: client, SharePartition: input, MemberID: holder.member, Ranges: []event.ShareRange{{FirstOffset: offset, LastOffset: offset}},
		})
	}
	if got := r.absentLockHolders(); !slices.Equal(got, []memberKey{{"billing", "asleep"}}) {
		t.Errorf("the locks of %v would lapse", got)
	}
}

func TestABrokerWhosePortWasTakenMoves(t *testing.T) {
	r := idleRun(t)
	n, err := startNode(t.Context(), &r.Options, r.watch)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = n.server.Close() }()
	address := n.addresses[secondInstance]
	if err := n.server.Close(); err != nil {
		t.Fatal(err)
	}
	squatter, err := net.Listen("tcp", address)
	if err != nil {
		t.Skip("another program was quicker to take the port: ", err)
	}
	defer squatter.Close()
	moved, err := n.resume(t.Context())
	if err != nil || !moved || n.addresses[secondInstance] == address {
		t.Fatalf("moved: %t, from %s to %v, with %v", moved, address, n.addresses, err)
	}
	if err := n.growTopic(t.Context(), "orders", 2); err != nil {
		t.Errorf("the broker has lost its topic: %v", err)
	}
}

func TestADirectoryThatCannotBeRemovedCostsNoVerdict(t *testing.T) {
	r := idleRun(t)
	r.dir = t.TempDir() + "/." // which os.RemoveAll refuses, even to root
	result := &Result{Verdict: Fail}
	r.removeDir(result)
	if result.Verdict != Fail || len(result.Notes) != 1 {
		t.Errorf("%+v", result)
	}
}

func TestAKillIsRepeatedOnlyIfItMayWellHaveComeTooLate(t *testing.T) {
	const idleLag, busyLag = 600 * time.Microsecond, 5 * time.Millisecond
	for _, c := range []struct {
		perRecord, lag time.Duration
		repeated       bool
	}{
		{50 * time.Millisecond, idleLag, false},
		{50 * time.Millisecond, busyLag, true},
		{5 * time.Millisecond, idleLag, true},
		{time.Second, busyLag, false},
	} {
		if chance := missChance(c.perRecord, c.lag); chance > acceptableMiss != c.repeated {
			t.Errorf("%+v gives a chance of %.3f", c, chance)
		}
	}
}
