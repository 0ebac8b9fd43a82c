package broker_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	rejectedLetter  = "Offset rejected by client."
	exhaustedLetter = "Offset delivery count exceeded the threshold."
)

func (r *shareRig) useDeadLetters() {
	r.create("dlq.q", 1, map[string]string{"errors.deadletterqueue.group.enable": "true"})
	r.configure("errors.deadletterqueue.topic.name", "dlq.q")
}

// letters reads "dlq.q" as the key, the value and the values of the headers.
func (r *shareRig) letters() (letters []string) {
	r.sleep(2 * time.Second)
	request := fetchFrom(0)
	request.Topics[0].Topic = "dlq.q"
	r.eachRecord(r.do(request).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches, func(_ batch.Batch, record *batch.Record) {
		letter := string(record.Key) + "=" + string(record.Value)
		for i, header := range record.Headers.List() {
			if want := "__dlq.errors." + []string{"topic", "partition", "offset", "group", "delivery.count", "message"}[i]; header.Key != want {
				r.Errorf("header %d is %s, want %s", i, header.Key, want)
			}
			letter += " " + string(header.Value)
		}
		letters = append(letters, letter)
	})
	return letters
}

func (r *shareRig) wantLetters(want ...string) {
	r.Helper()
	if got := r.letters(); !slices.Equal(got, want) {
		r.Fatalf("the dead letters are %q, want %q", got, want)
	}
}

func TestShareDeadLettersForRejectedAndExhaustedRecords(t *testing.T) {
	var told []string
	observer := func(_ time.Time, e event.Event) {
		switch e := e.(type) {
		case event.ShareArchived:
			told = append(told, fmt.Sprint(e.Cause, e.ShareRange))
		case event.DeadLettered:
			told = append(told, fmt.Sprint(e.Target.Topic, e.ShareRange))
		}
	}
	withQueue(t, node.Options{Observer: observer}, func(r *shareRig) {
		r.useDeadLetters()
		r.configure("share.delivery.count.limit", "2")
		r.fill("ab")
		r.transact("c")(true)
		a := r.join("a")
		a.take(9, "0-3/1 =abc")
		a.take(9, "1-3/2 =abc", ackOf(0, 0, window.Reject), ackOf(1, 3, window.Release))
		first := "= q 0 0 g 1 " + rejectedLetter
		r.wantLetters(first)
		r.configure("errors.deadletterqueue.copy.record.enable", "true")
		r.sleep(shareLock)
		r.wantLetters(first, "b=v q 0 1 g 2 "+exhaustedLetter, "c= q 0 2 g 2 "+exhaustedLetter)
		r.wantProgress(4, 0)
	})
	if got, want := strings.Join(told, " "), "rejected{0 0 1} dlq.q{0 0 1} lock-expired{1 3 2} dlq.q{1 3 2}"; got != want {
		t.Errorf("the events are %q, want %q", got, want)
	}
}

func TestShareDeadLettersWaitForTheirTopic(t *testing.T) {
	var log bytes.Buffer
	withQueue(t, node.Options{Log: &log}, func(r *shareRig) {
		r.configure("errors.deadletterqueue.copy.record.enable", "true")
		r.configure("errors.deadletterqueue.topic.name", "t")
		r.fill("a", "b")
		a := r.join("a")
		a.take(9, "0-1/1 =ab")
		a.acknowledge(nil, ackOf(0, 1, window.Reject))
		for _, step := range []struct {
			complaint string
			mend      func()
		}{
			{"must begin with", func() { r.configure("errors.deadletterqueue.topic.name", "dlq.q") }},
			{"does not exist", func() { r.create("dlq.q", 1, nil) }},
			{"takes no dead letters", func() {
				r.trim(1)
				r.restart()
				r.ok(r.admin.SetTopicConfigs(r.task, "dlq.q", client.Properties{"errors.deadletterqueue.group.enable": "true"}))
			}},
		} {
			r.sleep(5 * time.Second)
			if count := strings.Count(log.String(), step.complaint); count != 1 {
				t.Errorf("the log says %q %d times:\n%s", step.complaint, count, &log)
			}
			r.wantProgress(0, 2)
			step.mend()
		}
		r.wantLetters("= q 0 0 g 1 "+rejectedLetter, "b=v q 0 1 g 1 "+rejectedLetter)
		r.wantProgress(2, 0)
	})
}

func TestShareDeadLetterTopicIsCreatedAndHugeCopiesAreLeftOut(t *testing.T) {
	withQueue(t, node.Options{Settings: map[string]string{"errors.deadletterqueue.auto.create.topics.enable": "true", "message.max.bytes": "600"}}, func(r *shareRig) {
		r.configure("errors.deadletterqueue.copy.record.enable", "true")
		r.configure("errors.deadletterqueue.topic.name", "dlq.q")
		r.do(r.produceRequest("q", 0, -1, strings.Repeat("k", 500)))
		r.fill("bc")
		a := r.join("a")
		a.send(a.fetchRequest(9))
		a.acknowledge(nil, ackOf(0, 2, window.Reject))
		r.wantLetters("= q 0 0 g 1 "+rejectedLetter, "b=v q 0 1 g 1 "+rejectedLetter, "c=v q 0 2 g 1 "+rejectedLetter)
	})
}

// The power fails at each write in turn. Afterwards a rejected record has a letter or,
// if its rejection was never answered, comes again; never both, and never neither.
func TestShareDeadLettersAreNeverDropped(t *testing.T) {
	outcomes := map[int]bool{}
	for write, crashed := 1, true; crashed; write++ {
		withQueue(t, node.Options{}, func(r *shareRig) {
			r.useDeadLetters()
			r.fill("a")
			a := r.join("a")
			a.take(9, "0-0/1 =a")
			r.node.Disk.LosePowerAt(write)
			request := a.acknowledgeRequest(a.nextEpoch(), ackOf(0, 0, window.Reject))
			response, err := a.conn.Send(request, request.MaxVersion()).Wait(r.task, sched.Forever)
			answered := err == nil && acknowledgeCode(response) == 0
			r.sleep(time.Second)
			if crashed = r.node.Broker == nil; !crashed {
				return
			}
			r.restart()
			letters := len(r.letters())
			b := r.join("b")
			again := r.describeShared(b.send(b.fetchRequest(9))) != ""
			if again == (letters > 0) || again && answered {
				t.Errorf("power lost at write %d: answered %v, %d letters, delivered again %v", write, answered, letters, again)
			}
			outcomes[letters] = true
		})
	}
	if !outcomes[0] || !outcomes[1] || !outcomes[2] {
		t.Errorf("the crashes left these numbers of letters: %v; want 0, 1 and 2", outcomes)
	}
}
