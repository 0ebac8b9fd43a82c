package client_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

// stage is one test's view of a broker.
type stage struct {
	*testing.T
	task  *sched.Task
	env   client.Env
	admin *client.Admin
	node  *node.Node // nil on a real Kafka
	// name is unused on the broker. It serves as topic, group and transactional id.
	name string

	mu     sync.Mutex
	events []event.Event
}

// play runs a test against Weir in a simulation, or against the Kafka that
// WEIR_TEST_KAFKA names, in real time. The expectations are the same.
func play(t *testing.T, test func(*stage)) {
	t.Helper()
	t.Parallel()
	address := os.Getenv("WEIR_TEST_KAFKA")
	if address == "" {
		simulate(t, test)
		return
	}
	machine := host.New()
	scope := sched.NewScope(machine)
	defer scope.Cancel()
	_ = host.Run(t.Context(), scope, func(task *sched.Task) error {
		test(newStage(t, task, client.Env{Dialer: machine, Bootstrap: address}))
		return nil
	})
}

// simulate runs a test that needs control of the broker.
func simulate(t *testing.T, test func(*stage)) {
	t.Helper()
	for seed := range uint64(3) {
		if seed > 0 && testing.Short() {
			break
		}
		if err := node.Play(simhost.Jittery(seed), node.Options{}, func(task *sched.Task, n *node.Node) {
			s := newStage(t, task, n.Env(task))
			s.node = n
			test(s)
		}); err != nil {
			t.Fatal(err)
		}
	}
}

func newStage(t *testing.T, task *sched.Task, env client.Env) *stage {
	t.Helper()
	s := &stage{T: t, task: task, env: env, name: fmt.Sprintf("model-%x", task.Scope().Host().Random())}
	s.env.Observer = func(_ time.Time, e event.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, e)
	}
	s.admin = client.NewAdmin(task.Scope(), env)
	return s
}

func seen[E event.Event](s *stage) (found []E) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.events {
		if typed, ok := e.(E); ok {
			found = append(found, typed)
		}
	}
	return found
}

func (s *stage) must(errs ...error) {
	s.Helper()
	if err := errors.Join(errs...); err != nil {
		s.Fatal(err)
	}
}

func (s *stage) expect(what string, got any, want string) {
	s.Helper()
	if fmt.Sprint(got) != want {
		s.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func (s *stage) expectError(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Errorf("got %v, want %v", got, want)
	}
}

func (s *stage) sleep(d time.Duration) { s.must(s.task.Sleep(d)) }

func (s *stage) until(what string, condition func() bool) {
	s.Helper()
	for deadline := s.task.Now().Add(2 * time.Minute); !condition(); s.sleep(10 * time.Millisecond) {
		if s.task.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *stage) partition(index int32) client.Partition {
	return client.Partition{Topic: s.name, Index: index}
}

// properties reads settings of the form "a=1 b=2" over some defaults.
func properties(defaults client.Properties, settings string) client.Properties {
	all := client.Properties{}
	maps.Copy(all, defaults)
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		all[name] = value
	}
	return all
}

// topic makes the topic, and writes each of batches, of the form "a b", to partition 0.
func (s *stage) topic(partitions int, batches ...string) {
	s.Helper()
	s.must(s.admin.CreateTopic(s.task, s.name, partitions, nil))
	for index := range int32(partitions) { // Kafka answers before the leaders are ready, and acks=0 would not retry
		_, err := s.admin.ListOffset(s.task, s.partition(index), client.Latest, false)
		s.must(err)
	}
	s.write(s.producer(""), batches...)
}

func (s *stage) write(p *client.Producer, batches ...string) {
	s.Helper()
	for _, values := range batches {
		var last client.Delivery
		for value := range strings.FieldsSeq(values) {
			var err error
			last, err = p.Send(s.task, client.Message{Topic: s.name, Partition: new(int32), Value: []byte(value)})
			s.must(err)
		}
		s.must(p.Flush(s.task))
		_, err := last.Wait(s.task)
		s.must(err)
	}
}

func (s *stage) producer(settings string) *client.Producer {
	s.Helper()
	p, err := client.NewProducer(s.task.Scope(), s.env, properties(client.Properties{"linger.ms": "5000"}, settings))
	s.must(err)
	return p
}

func (s *stage) consumerIn(scope *sched.Scope, settings string) *client.Consumer {
	s.Helper()
	c, err := client.NewConsumer(scope, s.env, properties(client.Properties{"group.id": s.name, "auto.offset.reset": "earliest"}, settings))
	s.must(err)
	s.must(c.Subscribe(nil, s.name))
	return c
}

func (s *stage) consumer(settings string) *client.Consumer {
	s.Helper()
	return s.consumerIn(s.task.Scope(), settings)
}

type poller interface {
	Poll(*sched.Task, time.Duration) ([]client.Record, error)
}

// next returns the first Poll that is not empty.
func (s *stage) next(c poller) (records []client.Record) {
	s.Helper()
	s.until("records come", func() bool {
		var err error
		records, err = c.Poll(s.task, time.Second)
		s.must(err)
		return len(records) > 0
	})
	return records
}

// pollUntil polls each consumer in turn.
func (s *stage) pollUntil(what string, condition func() bool, consumers ...*client.Consumer) {
	s.Helper()
	s.until(what, func() bool {
		for _, c := range consumers {
			_, err := c.Poll(s.task, 20*time.Millisecond)
			s.must(err)
		}
		return condition()
	})
}

func values(records []client.Record) string {
	var all []string
	for _, r := range records {
		all = append(all, string(r.Value)+strings.Repeat("'", max(0, r.DeliveryCount-1)))
	}
	return strings.Join(all, " ")
}

// commit is the group's offset for partition 0, or -1.
func (s *stage) commit() int64 {
	s.Helper()
	offsets, err := s.admin.Commits(s.task, s.name)
	s.must(err)
	return append(offsets, client.Offset{Offset: -1})[0].Offset
}

// moved counts the partitions that were changed in some way.
func (s *stage) moved(change client.Change) (count int) {
	for _, e := range seen[client.Rebalanced](s) {
		if e.Change == change {
			count += len(e.Partitions)
		}
	}
	return count
}

// variants plays a test once for each of some settings.
func variants(t *testing.T, all []string, test func(s *stage, settings string)) {
	t.Helper()
	t.Parallel()
	for _, settings := range all {
		t.Run(cmp.Or(settings, "defaults"), func(t *testing.T) { play(t, func(s *stage) { test(s, settings) }) })
	}
}
