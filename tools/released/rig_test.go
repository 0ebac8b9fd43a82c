package released

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/testutil/freeport"
	"github.com/weirmq/weir/internal/testutil/panicwatch"
)

const (
	patience = time.Minute
	// longMillis is the length of sessions, locks and transactions, so that none ends during a test.
	longMillis = 3_600_000
)

// The brokers' clocks start at fixed times, so the data never grows old enough to expire.
var (
	writtenAt = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	openedAt  = writtenAt.Add(10 * time.Minute)
)

// rig is one node, or a cluster, with a client.
type rig struct {
	*testing.T
	ctx      context.Context
	host     *host.Host
	logLevel slog.LevelVar
	nodes    []server.Options
	servers  []*server.Server
	client   *kgo.Client
	admin    *kadm.Client
	nextTime time.Time // of a record
}

func newRig(t *testing.T, now time.Time, nodes int, extra ...config.Assignment) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, host: host.NewAt(now), nextTime: now}
	settings := append([]config.Assignment{
		{Name: "listeners", Value: "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"},
		{Name: "authorizer.class.name", Value: config.StandardAuthorizer},
		{Name: "super.users", Value: "User:ANONYMOUS"},
		{Name: "weir.cluster.failure.timeout.ms", Value: "3000"},
		{Name: "auto.leader.rebalance.enable", Value: "false"},
	}, extra...)
	for _, name := range []string{
		"group.max.session.timeout.ms", "transaction.max.timeout.ms", "group.consumer.max.session.timeout.ms", "group.consumer.session.timeout.ms",
		"group.share.max.session.timeout.ms", "group.share.session.timeout.ms", "group.share.max.record.lock.duration.ms", "group.share.record.lock.duration.ms",
	} {
		settings = append(settings, config.Assignment{Name: name, Value: strconv.Itoa(longMillis)})
	}
	r.logLevel.Set(slog.LevelError)
	peers := map[int32]string{}
	logger := slog.New(slog.NewTextHandler(panicwatch.Writer(t, t.Output()), &slog.HandlerOptions{Level: &r.logLevel}))
	for id := 1; id <= nodes; id++ {
		if nodes > 1 {
			peers[int32(id)] = must(freeport.Address())(t)
		}
		own := append(slices.Clone(settings), config.Assignment{Name: "node.id", Value: strconv.Itoa(id)})
		r.nodes = append(r.nodes, server.Options{Settings: own, Peers: peers, ClusterSecret: "the secret of this test", Host: r.host, Logger: logger})
	}
	t.Cleanup(func() { _ = r.stop() }) // a disk may have been taken away
	return r
}

func (r *rig) onEachNode(work func(i int) error) error {
	failures := make([]error, len(r.nodes))
	var group sync.WaitGroup
	for i := range r.nodes {
		group.Go(func() { failures[i] = work(i) })
	}
	group.Wait()
	return errors.Join(failures...)
}

func (r *rig) start() {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	r.servers = make([]*server.Server, len(r.nodes))
	check(r.T, r.onEachNode(func(i int) (err error) {
		if r.servers[i], err = server.Start(ctx, r.nodes[i]); err != nil {
			cancel() // the others would wait for it
		}
		return err
	}))
	// No client may be told of the ports of an earlier run, which could now be somebody else's.
	r.awaitEachNode(func(node *broker.Broker, _ *sched.Task) error {
		for _, known := range node.Image().Nodes() {
			for _, at := range known.Endpoints {
				if address := fmt.Sprint(at.Host, ":", at.Port); address != r.servers[known.ID-1].ListenerAddr(at.Listener) {
					return fmt.Errorf("node %d is still known at %s", known.ID, address)
				}
			}
		}
		return nil
	})
	r.client = r.connect("PLAINTEXT")
	r.admin = kadm.NewClient(r.client)
	r.awaitReplicas()
}

func (r *rig) stop() error {
	if r.client != nil {
		r.client.Close()
	}
	return r.onEachNode(func(i int) error {
		if i >= len(r.servers) || r.servers[i] == nil {
			return nil
		}
		return r.servers[i].Close()
	})
}

func (r *rig) connect(listener string, options ...kgo.Opt) *kgo.Client {
	r.Helper()
	options = append(options, kgo.SeedBrokers(r.servers[0].ListenerAddr(listener)), kgo.ClientID("keeper"), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }), kgo.RequestRetries(600), kgo.RetryTimeout(patience))
	client := must(kgo.NewClient(options...))(r.T)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) eventually(obstacle func() error) {
	r.Helper()
	deadline := time.Now().Add(patience)
	for err := obstacle(); err != nil; err = obstacle() {
		if time.Now().After(deadline) {
			r.Fatal(err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (r *rig) awaitEachNode(obstacle func(*broker.Broker, *sched.Task) error) {
	r.Helper()
	for _, each := range r.servers {
		r.eventually(func() error {
			_, err := server.Call(r.ctx, each, func(node *broker.Broker, t *sched.Task) (any, error) { return nil, obstacle(node, t) })
			return err
		})
	}
}

// awaitMetadata waits until every node knows what any of them knows now.
func (r *rig) awaitMetadata() {
	r.Helper()
	r.awaitEachNode(func(node *broker.Broker, t *sched.Task) error {
		return node.Node.Controller.ChangeMetadata(t, func(*meta.Draft) error { return nil })
	})
}

// awaitReplicas waits until every node sees a leader for every partition, and all replicas in sync.
func (r *rig) awaitReplicas() {
	r.Helper()
	for id := range r.nodes {
		r.eventually(func() error {
			view, err := kmsg.NewPtrMetadataRequest().RequestWith(r.ctx, r.client.Broker(id+1))
			if err != nil {
				return err
			}
			for _, topic := range view.Topics {
				for _, p := range topic.Partitions {
					if p.Leader < 0 || len(p.ISR) < len(r.nodes) {
						return fmt.Errorf("%s-%d has the leader %d, and %v in sync", *topic.Topic, p.Partition, p.Leader, p.ISR)
					}
				}
			}
			return nil
		})
	}
}

// want compares lines, in order.
func (r *rig) want(what string, got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (r *rig) accepted(codes ...int16) {
	r.Helper()
	for _, code := range codes {
		check(r.T, kerr.ErrorForCode(code))
	}
}

// ask repeats a request until its answer has no error that a new leader or a loading coordinator explains.
func ask[R kmsg.Response](r *rig, to func() kmsg.Requestor, request kmsg.Request, code func(R) int16) (response R) {
	r.Helper()
	r.eventually(func() error {
		answer, err := to().Request(r.ctx, request)
		if err != nil {
			return err
		}
		response = answer.(R)
		if err := kerr.ErrorForCode(code(response)); kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) {
			return fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), err)
		}
		return nil
	})
	return response
}

// insist is ask for a request that the client routes, and that must succeed.
func insist[R kmsg.Response](r *rig, request kmsg.Request, code func(R) int16) R {
	r.Helper()
	response := ask(r, func() kmsg.Requestor { return r.client }, request, code)
	r.accepted(code(response))
	return response
}
