package workload_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const (
	diskBytes           = 12 << 20
	ballastBatchBytes   = 128 << 10
	ballastSegmentBytes = 256 << 10
	// lastProduceByName is the last Produce that names its topics.
	lastProduceByName = 12
)

// limitDisks gives some seeds blocks of one byte, or small writes would all fit into the ends of files' last blocks.
func (tr *trial) limitDisks(random *rand.Rand) {
	tr.diskBytes = diskBytes
	tr.blockBytes = choose[int64](random, 1, 4096)
	tr.segmentBytes = ballastSegmentBytes
}

// bulk is a request to write one record of some size.
func bulk(topic string, valueBytes int, now time.Time) kmsg.Request {
	records := batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: now.UnixMilli(), Value: make([]byte, valueBytes)})
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}},
	}}}
}

// createScratch makes a topic of one partition that goes when the ordeal heals, and waits for the first node to lead it.
func (o *ordeal) createScratch(topic string, nodes []int32, configs client.Properties) error {
	if err := o.admin.CreateTopicOn(o.task, topic, [][]int32{nodes}, configs); err != nil {
		return err
	}
	o.scratch = append(o.scratch, topic)
	_, err := o.admin.ListOffset(o.task, client.Partition{Topic: topic}, client.Latest, false)
	return err
}

// pour writes to a topic until it has taken so many bytes, or one write has failed.
func (o *ordeal) pour(t *sched.Task, leader *node.Node, topic string, bytes int) (poured int, err error) {
	conn := leader.Connect(t, "ballast")
	defer conn.Close()
	for ; poured < bytes; poured += ballastBatchBytes {
		response, err := conn.Send(bulk(topic, ballastBatchBytes, t.Now()), lastProduceByName).Wait(t, t.Now().Add(shortBound))
		if err != nil {
			return poured, err
		} else if err := kerr.ErrorForCode(response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode); err != nil {
			return poured, err
		}
	}
	return poured, nil
}

func ballastOf(victim *node.Node) string { return fmt.Sprint("ballast-", victim.ID) }

func (o *ordeal) prepareToFill(victim *node.Node) error {
	return o.createScratch(ballastOf(victim), []int32{victim.ID}, nil)
}

// fillDisk has another program take all of the victim's room, or else most, and the node's own writes the rest.
func (o *ordeal) fillDisk(victim *node.Node) error {
	left := choose[int64](o.random, 0, 0, 64<<10, 2<<20)
	o.note("%d bytes are left", left)
	o.afflict(victim)
	o.ailing = true
	o.atHeal(victim.Disk.Files().Fill(left))
	o.clients.Go("ballast", func(t *sched.Task) {
		poured, err := o.pour(t, victim, ballastOf(victim), 2*int(left))
		o.note("node %d took %d more bytes, and then: %v", victim.ID, poured, err)
	})
	return nil
}

// fillEveryDisk leaves no room anywhere. Reads must go on, also after restarts, and giving up
// one topic's records must free enough for everything else to go on too.
func (o *ordeal) fillEveryDisk() error {
	const ballast, ballastBytes = "ballast", 4 << 20
	if err := o.probeArchive(o.anyNode()); err != nil {
		return err
	} else if err := o.createScratch(ballast, o.health.Nodes, nil); err != nil {
		return err
	}
	leader, err := o.cluster.Leader(o.task, ballast, 0)
	if err != nil {
		return err
	}
	o.ailing = true
	isFromOutside := o.random.IntN(3) > 0
	// A node frees some room by itself, as by dropping journal files, so the other program comes back for that.
	fillFromOutside := func() {
		if !isFromOutside {
			return
		}
		o.note("another program fills the disks")
		for _, member := range o.cluster.Nodes {
			o.atHeal(member.Disk.Files().Fill(0))
		}
	}
	if !isFromOutside {
		poured, err := o.pour(o.task, leader, ballast, 2*diskBytes)
		o.note("the disks took %d bytes, and then: %v", poured, err)
		if err == nil {
			return errors.New("the disks took more than they hold")
		} else if errors.Is(err, rpc.ErrDisconnected) {
			o.report(check.Stalled, "a write to full disks was not answered: %v", err)
		}
	} else {
		if _, err := o.pour(o.task, leader, ballast, ballastBytes); err != nil {
			return err
		} else if err := o.task.Sleep(time.Second); err != nil { // for the slowest replica, so that each has as much to free
			return err
		}
	}
	fillFromOutside()

	writers := slices.Clone(o.probes[:len(o.probes)-1])
	o.probes = o.probes[len(writers):]
	for _, member := range o.cluster.Nodes {
		o.probeNode(member)
	}
	if err := o.hold(2 * o.bound); err != nil {
		return err
	}
	fillFromOutside()
	if err := o.restartSome(); err != nil {
		return err
	}
	fillFromOutside()
	o.probes = append(o.probes, writers...)
	if err := o.giveUp(ballast); err != nil {
		return err
	} else if err := o.awaitProgress(longBound); err != nil {
		return err
	}
	return o.hold(o.bound + time.Second)
}

// restartSome restarts no node, one, or all. Each must become ready.
func (o *ordeal) restartSome() error {
	chosen := choose(o.random, nil, []*node.Node{o.member(o.anyNode())}, o.cluster.Nodes)
	for _, member := range chosen {
		h := choose(o.random, nodeDeaths[0], nodeDeaths[1], nodeDeaths[3])
		o.note("%s (node %d)", h.name, member.ID)
		agent := *o.nemesis
		agent.node = member
		if err := h.do(&agent); err != nil {
			return err
		}
	}
	for deadline := o.task.Now().Add(longBound); slices.ContainsFunc(chosen, func(n *node.Node) bool { return n.Broker == nil }); {
		if o.task.Now().After(deadline) {
			o.report(check.Stalled, "a node with a full disk is not ready %v after it ended", longBound)
			break
		} else if err := o.task.Sleep(lookInterval); err != nil {
			return err
		}
	}
	return o.awaitProgress(o.bound)
}

// giveUp deletes a topic, or lowers its retention.
func (o *ordeal) giveUp(topic string) (err error) {
	admin := client.NewAdmin(o.task.Scope(), o.node.Env(o.task))
	defer admin.Close()
	askedAt := o.task.Now()
	if o.random.IntN(2) == 0 {
		o.note("%s is deleted", topic)
		o.scratch = slices.DeleteFunc(o.scratch, func(other string) bool { return other == topic })
		err = admin.DeleteTopic(o.task, topic)
	} else {
		o.note("the retention of %s is lowered", topic)
		err = admin.SetTopicConfigs(o.task, topic, client.Properties{"retention.ms": "1"})
	}
	if took := o.task.Now().Sub(askedAt); took > longBound {
		o.report(check.Stalled, "giving up %s took %v", topic, took)
	}
	return err
}
