package audit_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	sessionTimeout = 6 * time.Second
	pollInterval   = 8 * time.Second
)

var orders = event.Partition{Topic: "orders"}

// stage is the real broker in virtual time, with clients that all share one address
// and, unless told otherwise, one client id.
type stage struct {
	*testing.T
	task     *sched.Task
	node     *node.Node
	nodes    []*node.Node // node is the first
	admin    *client.Admin
	proxy    *node.Proxy // nil unless the clients pass one
	protocol string
	written  int
	// assignedToTheDead has what the proxy passed on to a member that had just died. Only the broker took that member for an owner.
	assignedToTheDead []groupPartition
}

func play(t *testing.T, seed uint64, options node.Options, test func(*stage)) {
	t.Helper()
	playOn(t, 1, seed, options, test)
}

// playNodes is node.Play for one node or a cluster.
func playNodes(size int, world simhost.Options, options node.Options, test func(*sched.Task, []*node.Node)) error {
	if size == 1 {
		return node.Play(world, options, func(task *sched.Task, n *node.Node) { test(task, []*node.Node{n}) })
	}
	return node.PlayCluster(world, size, options, func(task *sched.Task, cluster *node.Cluster) { test(task, cluster.Nodes) })
}

func playOn(t *testing.T, size int, seed uint64, options node.Options, test func(*stage)) {
	t.Helper()
	world := simhost.Jittery(seed)
	world.Loopback = true
	settings := map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
		"group.consumer.min.session.timeout.ms": "6000", "group.consumer.session.timeout.ms": "6000",
	}
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	err := playNodes(size, world, options, func(task *sched.Task, nodes []*node.Node) {
		s := &stage{T: t, task: task, node: nodes[0], nodes: nodes, admin: client.NewAdmin(task.Scope(), nodes[0].Env(task))}
		s.protocol = []string{"classic", "consumer"}[seed%2]
		s.ok(s.admin.CreateTopic(task, orders.Topic, 1, nil))
		test(s)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// playBoth runs a story under each group protocol, with a few timings of each, and again through a proxy.
func playBoth(t *testing.T, settings map[string]string, test func(*stage)) {
	t.Helper()
	playDirectly(t, settings, test)
	playProxied(t, 1, settings, test)
}

// playDirectly is playBoth for a story about the broker itself.
func playDirectly(t *testing.T, settings map[string]string, test func(*stage)) {
	t.Helper()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, seed, node.Options{Settings: settings}, test) })
	}
}

func (s *stage) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) wait(d time.Duration) { s.ok(s.task.Sleep(d)) }

func properties(pairs ...string) client.Properties {
	p := client.Properties{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		p[name] = value
	}
	return p
}

func (s *stage) producer(pairs ...string) *client.Producer {
	p, err := client.NewProducer(s.task.Scope(), s.node.Env(s.task), properties(pairs...))
	s.ok(err)
	return p
}

// send writes count records with different keys and values, each in a batch of its own.
func (s *stage) send(p *client.Producer, to event.Partition, count int) {
	s.Helper()
	for range count {
		s.written++
		s.sendText(p, to, fmt.Sprint(s.written), fmt.Sprint(s.written))
	}
}

func (s *stage) sendText(p *client.Producer, to event.Partition, key, value string) {
	s.Helper()
	delivery, err := p.Send(s.task, client.Message{Topic: to.Topic, Partition: &to.Index, Key: []byte(key), Value: []byte(value)})
	s.ok(err)
	_, err = delivery.Wait(s.task)
	s.ok(err)
}

func (s *stage) writeTo(to event.Partition, count int) {
	s.Helper()
	p := s.producer()
	s.send(p, to, count)
	s.ok(p.Close(s.task))
}

func (s *stage) write(count int) { s.Helper(); s.writeTo(orders, count) }

// reader is a consumer in a process of its own, which polls until it is stopped.
type reader struct {
	*client.Consumer
	stage   *stage
	process *simhost.Process
	next    func(*sched.Task) // run between two polls
	closed  bool
}

// join starts a member of a group; for the group "" it starts a plain reader.
func (s *stage) join(name, group string, pairs ...string) *reader {
	process, env := s.node.Spawn(name)
	given := properties("client.id=shared", "enable.auto.commit=false")
	if group != "" {
		given["group.id"], given["group.protocol"] = group, s.protocol
	}
	if group != "" && s.protocol == "classic" {
		given["session.timeout.ms"], given["heartbeat.interval.ms"] = fmt.Sprint(sessionTimeout.Milliseconds()), "400"
	}
	maps.Copy(given, properties(pairs...))
	consumer, err := client.NewConsumer(process.Scope(), env, given)
	if s.ok(err); group == "" {
		s.ok(consumer.Assign(orders))
	} else {
		s.ok(consumer.Subscribe(nil, orders.Topic))
	}
	r := &reader{Consumer: consumer, stage: s, process: process}
	process.Go("application", func(t *sched.Task) {
		for !r.closed && t.Err() == nil {
			if _, err := consumer.Poll(t, 200*time.Millisecond); err != nil {
				_ = t.Sleep(100 * time.Millisecond)
			}
			if step := r.next; step != nil {
				r.next = nil
				step(t)
			}
		}
	})
	return r
}

// start is join, and time enough to be served.
func (s *stage) start(name, group string, pairs ...string) *reader {
	defer s.wait(3 * time.Second)
	return s.join(name, group, pairs...)
}

func (r *reader) do(step func(*sched.Task) error) {
	r.next = func(t *sched.Task) { r.stage.ok(step(t)) }
	r.stage.wait(2 * time.Second)
}

func (r *reader) commit(offset int64) {
	r.do(func(t *sched.Task) error { return r.CommitSync(t, client.Offset{Partition: orders, Offset: offset}) })
}

func (r *reader) seek(offset int64) {
	r.do(func(*sched.Task) error { return r.Seek(client.Offset{Partition: orders, Offset: offset}) })
}

func (r *reader) leave() {
	r.do(func(t *sched.Task) error {
		r.closed = true
		return r.Close(t)
	})
}

// die kills the process, and waits until its group has noticed.
func (r *reader) die() {
	r.process.Kill()
	r.stage.wait(sessionTimeout + 3*time.Second)
}

func (s *stage) report() audit.Report {
	s.Helper()
	if s.proxy != nil {
		report, err := s.proxy.Running.Auditor.Report(s.task, audit.Filter{})
		s.ok(err)
		return report
	}
	return s.brokersReport()
}

func (s *stage) brokersReport() audit.Report {
	s.Helper()
	report, err := s.node.Broker.Auditor.Report(s.task, audit.Filter{})
	s.ok(err)
	return report
}

func summarize(f audit.Finding) string {
	text := fmt.Sprintf("%s %s %s %d-%d", f.Group, f.Kind, f.Cause, f.FirstOffset, f.LastOffset)
	if f.Certainty == audit.Inferred {
		text += " inferred"
	}
	if f.Expected {
		text += " expected"
	}
	return strings.TrimSpace(text)
}

// want compares all findings but at-risk ones, which count only if one is wanted.
func (s *stage) want(want ...string) {
	s.Helper()
	if s.proxy != nil {
		want = asThroughAProxy(want)
	}
	wanted := strings.Join(want, "\n")
	var got []string
	for _, f := range s.report().Findings {
		if f.Kind != audit.AtRisk || strings.Contains(wanted, string(audit.AtRisk)) {
			got = append(got, summarize(f))
		}
	}
	if strings.Join(got, "\n") != wanted {
		s.Fatalf("the audit found:\n%s\nwant:\n%s", strings.Join(got, "\n"), wanted)
	}
}

// wantOnlyExpected is for a story in which lost responses are fetched again.
func (s *stage) wantOnlyExpected() {
	s.Helper()
	gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.Skipped}, {Kind: audit.Redelivered}}}
	for _, f := range gate.Judge(s.report()).Failing {
		s.Errorf("the audit found %s", summarize(f))
	}
}
