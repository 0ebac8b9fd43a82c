package workload_test

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
	"github.com/weirmq/weir/internal/sim/workload"
)

// probeStrictTopic writes under min.insync.replicas=3. No write may be acknowledged that began
// while one of the three could store nothing, for as long as that is so.
func (o *ordeal) probeStrictTopic() error {
	strict, placement := client.Partition{Topic: "strict"}, o.placed(1, o.anyNode())
	if err := o.admin.CreateTopicOn(o.task, strict.Topic, placement, client.Properties{"min.insync.replicas": "3"}); err != nil {
		return err
	}
	frozenReplica := func() int {
		return slices.IndexFunc(placement[0], func(id int32) bool { return slices.Contains(o.frozen, id) })
	}
	connect := func(t *sched.Task, p *probe) (func() error, error) {
		p.step = "write"
		producer, err := o.newProducer(t)
		return func() error {
			before := frozenReplica()
			offset, err := write(t, producer, strict, "thrice")
			if err == nil && before >= 0 && slices.Contains(o.frozen, placement[0][before]) {
				o.report(check.TooFewCopies, "offset %d of %s was acknowledged without node %d", offset, strict.Topic, placement[0][before])
			}
			return err
		}, err
	}
	isOwed := func() bool {
		return o.health.Core(placement[0][:1], placement[0][1:2], placement[0][2:]) != nil
	}
	o.start(&probe{name: "the writer of " + strict.Topic, connect: connect, isOwed: isOwed})
	return o.settleIn()
}

// The topics that the changes are about. Each node leads a partition of each, which has one record.
const secretTopic, backlogTopic = "secret", "backlog"

func readerOfSecret(principal string) acl.Binding {
	return acl.Binding{
		Pattern: acl.Pattern{Resource: acl.Topic(secretTopic), Kind: kmsg.ACLResourcePatternTypeLiteral},
		Entry:   acl.Entry{Principal: principal, Host: acl.Wildcard, Operation: acl.Read, Permission: acl.Allow},
	}
}

// changeWhileLagging changes an ACL and a group's setting just after one node has begun to lag. From
// the moment that a change is answered, no node may act on what was there before.
func (o *ordeal) changeWhileLagging() error {
	if err := o.prepareChanges(); err != nil {
		return err
	}
	// Connections are open beforehand, so that a request is waiting for a node that wakes.
	var conns []*rpc.Conn
	for _, member := range o.cluster.Nodes {
		conns = append(conns, member.Connect(o.task, "trespasser"))
	}
	if served := o.fetchSecret(o.task, conns); len(served) == 0 {
		return errors.New("no node serves the secret even while that is allowed")
	}
	victim := o.member(o.anyNode())
	o.lag(victim)
	if err := o.task.Sleep(choose(o.random, 0, o.upTo(2*time.Second))); err != nil {
		return err
	}
	asked := o.node.Env(o.task)
	asked.Bootstrap = choose(o.random, o.others(victim)...).Addr()

	var answered, checked int
	errands := o.task.Scope().Child()
	defer errands.Cancel()
	change := func(do, check func(*sched.Task) error) {
		errands.Go("change", func(t *sched.Task) {
			err := do(t)
			answered++
			if err == nil {
				err = check(t)
			}
			checked++
			if err != nil && t.Err() == nil {
				o.report(workload.UnexpectedError, "a change while a node lags: %v", err)
			}
		})
	}
	change(func(t *sched.Task) error { return revoke(t, asked) }, func(t *sched.Task) error {
		for _, id := range o.fetchSecret(t, conns) {
			o.report(check.StaleView, "node %d served the secret after the ACL for it was removed", id)
		}
		return nil
	})
	change(func(t *sched.Task) error {
		return client.NewAdmin(t.Scope(), asked).SetGroupConfigs(t, backlogTopic, client.Properties{"share.auto.offset.reset": "earliest"})
	}, o.shareBacklog)

	if err := o.awaitCount(&answered, "a change is not answered"); err != nil {
		return err
	} else if err := o.task.Sleep(o.upTo(3 * time.Second)); err != nil {
		return err
	} else if err := o.heal(); err != nil {
		return err
	}
	return o.awaitCount(&checked, "a client that came after a change has not been served")
}

// awaitCount waits for both changes to have got somewhere.
func (o *ordeal) awaitCount(count *int, otherwise string) error {
	for deadline := o.task.Now().Add(longBound); *count < 2; {
		if o.task.Now().After(deadline) {
			o.report(check.Stalled, "after %v, %s", longBound, otherwise)
			break
		} else if err := o.task.Sleep(10 * time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (o *ordeal) prepareChanges() error {
	for _, topic := range []string{secretTopic, backlogTopic} {
		if err := o.admin.CreateTopicOn(o.task, topic, o.placed(len(o.cluster.Nodes), 1), nil); err != nil {
			return err
		}
		for index := range int32(len(o.cluster.Nodes)) {
			if err := o.seed(client.Partition{Topic: topic, Index: index}, "old"); err != nil {
				return err
			}
		}
	}
	// With no ACL at all the topic would be open, so one for somebody else stays.
	grant := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{readerOfSecret(conn.Anonymous).Creation(), readerOfSecret("User:owner").Creation()}}
	granted, err := ask[*kmsg.CreateACLsResponse](o.task, o.node, grant, rpc.Newest, longBound)
	if err != nil {
		return err
	}
	return cmp.Or(kerr.ErrorForCode(granted.Results[0].ErrorCode), kerr.ErrorForCode(granted.Results[1].ErrorCode))
}

// lag keeps a node from following the metadata, while it may still take itself for a leader.
func (o *ordeal) lag(victim *node.Node) {
	how := choose(o.random, "slow links", "slow disk", "slow disk", "cut off", "pause")
	o.note("%s (node %d)", how, victim.ID)
	switch how {
	case "slow links":
		o.atHeal(victim.World.Slow(node.Machines(victim), node.Machines(o.cluster.Nodes...), o.upTo(400*time.Millisecond)))
	case "slow disk":
		o.delaySyncs(victim, o.upTo(choose(o.random, 500*time.Millisecond, 9*time.Second)))
	case "cut off":
		o.atHeal(o.cluster.Isolate(victim))
	case "pause":
		victim.Process.Pause()
		o.atHeal(victim.Process.Resume)
	}
}

// revoke asks until it is answered, as a node that has lost its controller may refuse.
func revoke(t *sched.Task, env client.Env) error {
	c := rpc.Open(t.Scope(), env.Dialer, env.Bootstrap, "operator")
	defer c.Close()
	for {
		request := &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{readerOfSecret(conn.Anonymous).Only().Deletion()}}
		response, err := rpc.Do[*kmsg.DeleteACLsResponse](t, c, request)
		if err != nil {
			return err
		} else if err := kerr.ErrorForCode(response.Results[0].ErrorCode); !kerr.IsRetriable(err) {
			return err
		} else if err := t.Sleep(100 * time.Millisecond); err != nil {
			return err
		}
	}
}

// fetchSecret asks all nodes at once for every partition, and returns those that give a record.
func (o *ordeal) fetchSecret(t *sched.Task, conns []*rpc.Conn) (served []int32) {
	const lastFetchByName = 12
	var calls []*rpc.Call
	for _, c := range conns {
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: secretTopic}}
		for index := range int32(len(conns)) {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.PartitionMaxBytes = index, 1<<20
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
		}
		calls = append(calls, c.Send(request, lastFetchByName))
	}
	for i, call := range calls {
		response, _ := call.Wait(t, sched.Forever) // a node that closes the connection has served nothing
		fetched, _ := response.(*kmsg.FetchResponse)
		hasRecords := func(p kmsg.FetchResponseTopicPartition) bool { return len(p.RecordBatches) > 0 }
		if fetched != nil && len(fetched.Topics) > 0 && slices.ContainsFunc(fetched.Topics[0].Partitions, hasRecords) {
			served = append(served, o.cluster.Nodes[i].ID)
		}
	}
	return served
}

// shareBacklog joins a new share group, which has been told to start at the earliest record of each partition.
func (o *ordeal) shareBacklog(t *sched.Task) error {
	member, err := client.NewShareConsumer(t.Scope(), o.node.Env(t), o.with(client.Properties{"group.id": backlogTopic}))
	if err != nil {
		return err
	}
	member.Subscribe(backlogTopic)
	admin := client.NewAdmin(t.Scope(), o.node.Env(t))
	admin.SetRequestTimeout(o.requestTimeout())
	received := map[int32]bool{}
	for len(received) < len(o.cluster.Nodes) {
		records, err := member.Poll(t, time.Second)
		if err != nil {
			return err
		}
		for _, r := range records {
			received[r.Index] = true
		}
		if len(records) > 0 {
			continue
		}
		// A start offset moves past a record that the member has not had only if the record was skipped.
		progress, _ := admin.ShareOffsets(t, backlogTopic) // the group may not exist yet
		for _, p := range progress {
			if p.StartOffset > 0 && !received[p.Index] {
				o.report(check.StaleView, "a share group skipped the old record of %v, though it was told to start at the earliest", p.Partition)
				return nil
			}
		}
	}
	return nil
}

// leastMemoryBytes lets a node hold 8 MiB uncommitted.
const leastMemoryBytes = 128 << 20

// floodStuckPartition sends more than a node may hold uncommitted to a partition that needs a
// node which cannot store. Nothing else may wait for it.
func (o *ordeal) floodStuckPartition() error {
	const topic, batchBytes, batches = "flood", 900 << 10, 12
	victim := o.member(o.anyNode())
	leader := choose(o.random, o.others(victim)...)
	if err := o.createScratch(topic, []int32{leader.ID, victim.ID}, nil); err != nil {
		return err
	}
	fault := choose(o.random, hungDisk, brokenDisk)
	o.note("%s (node %d), and a flood for node %d", fault.name, victim.ID, leader.ID)
	if err := fault.inflict(o, victim); err != nil {
		return err
	}
	for range batches / 4 {
		c := leader.Connect(o.task, "flood")
		o.atHeal(c.Close)
		for range 4 {
			c.Send(bulk(topic, batchBytes, o.task.Now()), lastProduceByName)
		}
	}
	return o.hold(o.bound + shortBound)
}
