package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

// worker reads the topic in the group, and writes to another in transactions.
func (s *scene) worker(output string, options ...kgo.Opt) *kgo.GroupTransactSession {
	s.t.Helper()
	worker, err := kgo.NewGroupTransactSession(append(options, kgo.SeedBrokers(s.Addr()), kgo.ClientID("worker"), kgo.TransactionalID(fixture.Name("worker")),
		kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DefaultProduceTopic(output))...)
	fixture.Must(s.t, err)
	s.t.Cleanup(worker.Close)
	return worker
}

// The worker copies three records, aborts, and copies them again. So its output has aborted records at 0 to 2, and committed ones at 4 to 6.
func TestAPipelineThatAborts(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	output := s.direct.CreateTopic(1)
	s.Write(s.topic, "a", "b", "c")
	worker := s.worker(output)
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		input := s.poll(worker, 0, 1, 2)
		fixture.Must(t, worker.Begin())
		for _, record := range input {
			fixture.Must(t, worker.ProduceSync(fixture.Context(t), kgo.KeySliceRecord(record.Value, record.Value)).FirstErr())
		}
		committed, err := worker.End(fixture.Context(t), end)
		fixture.Must(t, err)
		expectEqual(t, "whether the transaction committed", committed, bool(end))
	}
	s.expectRewoundAfterAbort()
	s.Weir("audit", "--group", s.group, "--fail-on", "skipped,redelivered")

	careful, careless := *s, *s
	careful.topic, careful.group = output, fixture.Name("careful")
	careful.poll(careful.member(kgo.FetchIsolationLevel(kgo.ReadCommitted())), 4, 5, 6)
	careful.expectVerdicts()
	careless.topic, careless.group = output, fixture.Name("careless")
	careless.poll(careless.member(), 0, 1, 2, 4, 5, 6)
	careless.expectVerdicts("aborted-read read-uncommitted 0:0-2 certain")

	expectEqual(t, "the trace of an input", s.trace("--partition", "0", "--offset", "1"), map[string][]string{
		"1": {"written"}, "1 " + s.group: {"served", "served", "commit-pending", "committed"},
	})
	traced := careless.trace("--key", "b")
	expectEqual(t, "the trace of the aborted output", traced["1"], []string{"written", "transaction-aborted"})
	expectEqual(t, "the trace of the committed output", traced["5"], []string{"written", "transaction-committed"})
	expectEqual(t, "what the careless group did with the aborted output", traced["1 "+careless.group], []string{"served"})
}

// The worker learns of the timeout from a write that is refused, and so must the audit: a client may rewind before it sends anything else.
func TestARewindAfterATimeoutIsNoSkip(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	output := s.direct.CreateTopic(1)
	s.Write(s.topic, "a", "b", "c")
	worker := s.worker(output, kgo.TransactionTimeout(15*time.Second))
	write := func() error { return worker.ProduceSync(fixture.Context(t), kgo.StringRecord("copy")).FirstErr() }

	s.poll(worker, 0, 1, 2)
	fixture.Must(t, worker.Begin())
	fixture.Must(t, write())
	fixture.Eventually(t, func() error {
		if s.direct.Ends(output)[0] < 2 {
			return errors.New("the transaction has no marker yet")
		}
		return nil
	})
	if write() == nil {
		t.Fatal("a write was accepted after the timeout")
	}
	var traced struct {
		Records []struct {
			Steps []struct{ Kind, Cause string }
		}
	}
	s.get("topics/"+output+"/trace?partition=0&offset=0", &traced)
	expectEqual(t, "the steps of the aborted record", fmt.Sprint(traced.Records), "[{[{written } {transaction-aborted timeout}]}]")
	_, err := worker.End(fixture.Context(t), kgo.TryAbort)
	fixture.Must(t, err)

	// Another transaction of this worker's could time out too, so a plain commit ends the story.
	fixture.Must(t, worker.Client().CommitRecords(fixture.Context(t), s.poll(worker, 0, 1, 2)...))
	s.expectRewoundAfterAbort()
}

// expectRewoundAfterAbort takes either certainty. To rewind, the client drops a connection that has a fetch
// in flight, and any audit then only infers that the reader is the same.
func (s *scene) expectRewoundAfterAbort() {
	s.t.Helper()
	s.expectFinding("redelivered aborted-transaction 0:0-2")
}

// trace runs `weir trace` on the topic. It returns the kinds of the steps, under "OFFSET" and "OFFSET GROUP".
func (s *scene) trace(arguments ...string) map[string][]string {
	s.t.Helper()
	type steps []struct{ Kind string }
	var answer struct {
		Records []struct {
			Offset int64
			Steps  steps
			Groups []struct {
				Group string
				Steps steps
			}
		}
	}
	fixture.Must(s.t, json.Unmarshal([]byte(s.Weir(append([]string{"trace", "--json", "--topic", s.topic}, arguments...)...)), &answer))
	kinds := map[string][]string{}
	add := func(key string, some steps) {
		for _, step := range some {
			kinds[key] = append(kinds[key], step.Kind)
		}
	}
	for _, record := range answer.Records {
		add(fmt.Sprint(record.Offset), record.Steps)
		for _, group := range record.Groups {
			add(fmt.Sprint(record.Offset, " ", group.Group), group.Steps)
		}
	}
	return kinds
}
