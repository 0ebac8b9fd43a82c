package console

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

// simulatedSource hands the requests of the console's goroutines to a task of a simulated node.
type simulatedSource struct {
	Source
	node  *node.Node
	calls chan func(*sched.Task, *broker.Broker)
}

func (s *simulatedSource) Now() time.Time { return simhost.Epoch }

func (s *simulatedSource) Ask(_ context.Context, id int32, request kmsg.Request) (response kmsg.Response, err error) {
	answered := make(chan struct{})
	s.calls <- func(t *sched.Task, b *broker.Broker) {
		defer close(answered)
		response, err = b.Ask(t, conn.Caller{Internal: true}, id, request)
	}
	<-answered
	return response, err
}

// serve runs work outside the simulation, whose time passes only while a request is served.
func (s *simulatedSource) serve(t *sched.Task, work func()) error {
	s.calls = make(chan func(*sched.Task, *broker.Broker))
	go func() {
		defer close(s.calls)
		work()
	}()
	var done sched.Signal
	s.node.Process.Go("console", func(t *sched.Task) {
		defer done.Notify()
		for call := range s.calls {
			call(t, s.node.Broker)
		}
	})
	return t.Wait(&done, sched.Forever)
}

// commitEverywhere creates a topic, and gives a group a commit in each partition.
func commitEverywhere(t *sched.Task, n *node.Node, group, topic string, partitions int) error {
	err := client.NewAdmin(t.Scope(), n.Env(t)).CreateTopic(t, topic, partitions, nil)
	if err != nil {
		return err
	}
	consumer, err := client.NewConsumer(t.Scope(), n.Env(t), client.Properties{"group.id": group, "enable.auto.commit": "false"})
	if err != nil {
		return err
	}
	var offsets []client.Offset
	for index := range int32(partitions) {
		offsets = append(offsets, client.Offset{Partition: event.Partition{Topic: topic, Index: index}})
	}
	return errors.Join(t.Sleep(3*time.Second), consumer.CommitSync(t, offsets...), consumer.Close(t), t.Sleep(5*time.Second))
}

// bytesOfSampling returns what three nodes send each other while one of them samples a group.
func bytesOfSampling(t *testing.T, isAudited bool) (sent int) {
	const samples = 10
	options := node.Options{Settings: map[string]string{"weir.audit.enable": fmt.Sprint(isAudited), "offsets.topic.num.partitions": "1"}}
	err := node.PlayCluster(simhost.Jittery(0), 3, options, func(task *sched.Task, cluster *node.Cluster) {
		source := &simulatedSource{node: cluster.Nodes[0]}
		if err := commitEverywhere(task, source.node, "g", "orders", 30); err != nil {
			t.Fatal(err)
		}
		history := NewHistory(source)
		before := source.node.World.SentBytes()
		err := source.serve(task, func() {
			for range samples {
				history.Sample(t.Context())
			}
		})
		if err = errors.Join(err, task.Sleep(time.Second)); err != nil {
			t.Fatal(err)
		}
		sent = source.node.World.SentBytes() - before
		if lags := history.lags[series{"g", "orders"}]; len(lags) != samples || lags[samples-1] != 0 {
			t.Errorf("the sampled lags are %v, want %d of 0", lags, samples)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return sent
}

// Relaying the commits that a sample reads would add more than half to the bytes that it takes.
func TestSamplingGivesTheAuditNothingToRelay(t *testing.T) {
	audited := bytesOfSampling(t, true)
	unaudited := bytesOfSampling(t, false)
	if audited > unaudited*11/10 {
		t.Errorf("the nodes sent %d bytes with the audit on, and %d with it off", audited, unaudited)
	}
}
