package released

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
)

// drawn is what the brokers chose at random, and so what no test can state. It is kept beside the directories.
type drawn struct {
	ClusterID   string
	TopicIDs    map[string]string
	ProducerIDs map[string]int64
}

// writeEverything leaves some of each kind of state from before a clean stop, and so under checkpoints, and some from after it.
func (r *rig) writeEverything(whileStopped func()) drawn {
	r.start()
	r.writeLogs()
	r.writeGroups()
	r.writeSecurity()
	sensor, payments, refunds, pending := r.newProducer(nil), r.newProducer(new("payments")), r.newProducer(new("refunds")), r.newProducer(new("pending"))
	r.write(sensor, "idempotent", "first", "second")
	r.write(sensor, "idempotent", "third")
	r.write(payments, "ledger", "paid-1", "paid-2")
	r.commitInTransaction(payments, "settlement", "idempotent", 2)
	r.endTransaction(payments, true)
	r.write(refunds, "ledger", "refund-1")
	r.endTransaction(refunds, false)
	r.write(pending, "ledger", "pending-1")
	r.commitInTransaction(pending, "settlement", "idempotent", 3)
	r.awaitReplicas()

	check(r.T, r.stop())
	whileStopped()
	r.start()

	r.write(anonymous(batch.None), "codecs", "late")
	r.write(sensor, "idempotent", "fourth")
	r.write(refunds, "ledger", "refund-2")
	r.endTransaction(refunds, false)
	r.write(payments, "ledger", "paid-3")
	r.endTransaction(payments, true)
	r.write(pending, "ledger", "pending-2")
	r.commit(member{"archive", "", -1}, "codecs", 2, "set back")
	check(r.T, must(r.admin.CreatePartitions(r.ctx, 1, "codecs"))(r.T).Error())
	r.configure(kmsg.ConfigResourceTypeTopic, "codecs", "max.message.bytes=200000")
	r.configure(kmsg.ConfigResourceTypeBroker, "", "log.retention.ms=2592000000")
	r.configure(kmsg.ConfigResourceTypeBroker, "1", "log.cleaner.dedupe.buffer.size=1048576")
	r.writeShares()
	r.awaitReplicas()
	r.awaitCompaction()
	r.findings() // one that has been shown is stored

	view := must(r.admin.Metadata(r.ctx))(r.T)
	ids := drawn{view.Cluster, map[string]string{}, map[string]int64{"sensor": sensor.ID, "payments": payments.ID, "refunds": refunds.ID, "pending": pending.ID}}
	for name, topic := range view.Topics {
		ids.TopicIDs[name] = topic.ID.String()
	}
	return ids
}

func (r *rig) writeLogs() {
	r.createTopic("codecs", 2, "retention.ms=-1")
	for _, codec := range []batch.Codec{batch.None, batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd} {
		r.write(anonymous(codec), "codecs", fmt.Sprintf("codec=%s trace:%d", codec, codec))
	}
	plain := anonymous(batch.None)
	r.createTopic("segments", 1, "segment.ms=2500", "index.interval.bytes=1")
	for i := range 9 {
		r.write(plain, "segments", fmt.Sprint("s", i))
	}
	r.commit(member{"archive", "", -1}, "segments", 1, "")
	var below kadm.Offsets
	below.AddOffset("segments", 0, 4, -1)
	check(r.T, must(r.admin.DeleteRecords(r.ctx, below))(r.T).Error())

	r.createTopic("compacted", 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
	for _, text := range []string{"a=1", "b=1", "a=2", "c=1", "b=", "d=1"} {
		r.write(plain, "compacted", text)
	}
	r.awaitCompaction()

	r.createTopic("deleted", 1)
	r.write(plain, "deleted", "gone")
	must(r.admin.DeleteTopic(r.ctx, "deleted"))(r.T)
	r.createTopic("idempotent", 1)
	r.createTopic("ledger", 1)
}

// awaitCompaction looks at each replica, since any of them may lead later.
func (r *rig) awaitCompaction() {
	r.awaitEachNode(func(node *broker.Broker, t *sched.Task) error {
		var offsets []int64
		for _, log := range node.Replicas("compacted") {
			if log == nil {
				continue
			}
			err := log.Scan(t, 0, func(b batch.Batch) error {
				return b.Each(func(record *batch.Record) bool { offsets = append(offsets, record.Offset); return true })
			})
			if err != nil {
				return err
			}
		}
		if fmt.Sprint(offsets) != "[2 3 4 5]" {
			return fmt.Errorf("compaction has left the offsets %v", offsets)
		}
		return nil
	})
}

func (r *rig) writeGroups() {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"idempotent"}}
	join := &kmsg.JoinGroupRequest{
		Group: "billing", InstanceID: new("till-1"), SessionTimeoutMillis: longMillis, RebalanceTimeoutMillis: longMillis, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	joined := insist(r, join, func(a *kmsg.JoinGroupResponse) int16 { return a.ErrorCode })
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "idempotent", Partitions: []int32{0}}}}
	insist(r, &kmsg.SyncGroupRequest{
		Group: "billing", Generation: joined.Generation, MemberID: joined.MemberID, InstanceID: join.InstanceID, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
	}, func(a *kmsg.SyncGroupResponse) int16 { return a.ErrorCode })
	r.commit(member{"billing", joined.MemberID, joined.Generation}, "idempotent", 0, "classic")

	r.commit(r.joinConsumerGroup("shipping", "shipper-1", []string{"ledger"}, nil), "ledger", 0, "consumer")
	r.joinConsumerGroup("patterns", "matcher-1", nil, new("comp.*"))

	r.commit(member{"archive", "", -1}, "codecs", 5, "")
	r.commit(member{"archive", "", -1}, "ledger", 0, "")
	deleted := must(r.admin.DeleteOffsets(r.ctx, "archive", kadm.TopicsSet{"ledger": {0: {}}}))(r.T)
	check(r.T, deleted.Error())
	r.commit(member{"deleted", "", -1}, "ledger", 0, "")
	must(r.admin.DeleteGroup(r.ctx, "deleted"))(r.T)
}

func (r *rig) joinConsumerGroup(group, id string, topics []string, pattern *string) member {
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: id, RebalanceTimeoutMillis: longMillis, SubscribedTopicNames: topics, SubscribedTopicRegex: pattern,
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	r.eventually(func() error {
		answer := insist(r, request, func(a *kmsg.ConsumerGroupHeartbeatResponse) int16 { return a.ErrorCode })
		if request.MemberEpoch = answer.MemberEpoch; answer.Assignment == nil || len(answer.Assignment.Topics) == 0 {
			return fmt.Errorf("%s has no partition", id)
		}
		return nil
	})
	return member{group, id, request.MemberEpoch}
}

// writeShares leaves "workers" with records in each state, and "stalled" with a dead letter that has no topic to go to.
func (r *rig) writeShares() {
	r.createTopic("jobs", 1)
	r.createTopic("dlq.jobs", 1, "errors.deadletterqueue.group.enable=true")
	r.write(anonymous(batch.None), "jobs", "j0", "j1", "j2", "j3", "j4", "j5")
	join := func(group, letters string) member {
		r.configure(kmsg.ConfigResourceTypeGroupConfig, group,
			"share.auto.offset.reset=earliest", "errors.deadletterqueue.copy.record.enable=true", "errors.deadletterqueue.topic.name="+letters)
		m := member{group, "worker-1", 0}
		r.beatShare(m, "jobs")
		r.want("the first locks", r.acquire(m, "jobs"), "0-5/1")
		return m
	}
	r.acknowledge(join("workers", "dlq.jobs"), "jobs", 0, kgo.AckAccept, kgo.AckReject, kgo.AckRelease, kgo.AckAccept)
	r.acknowledge(join("stalled", "dlq.later"), "jobs", 0, kgo.AckReject)
	r.awaitShareProgress("workers", "from 2 with a lag of 3")
}

func (r *rig) writeSecurity() {
	users := []kadm.UpsertSCRAM{
		{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "short secret"},
		{User: "alice", Mechanism: kadm.ScramSha512, Iterations: 8192, Password: "long secret"},
		{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "gone"},
	}
	for i := range users {
		check(r.T, must(r.admin.AlterUserSCRAMs(r.ctx, nil, users[i:i+1]))(r.T).Error())
	}
	check(r.T, must(r.admin.AlterUserSCRAMs(r.ctx, []kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha256}}, nil))(r.T).Error())

	withdrawn := kadm.NewACLs().Allow("User:alice").AllowHosts("*").Topics("ledger").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead)
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:alice").Topics("co").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead),
		kadm.NewACLs().Deny("User:alice").Topics("compacted").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll),
		kadm.NewACLs().Allow("User:carol").AllowHosts("192.0.2.7").Groups("billing").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe),
		withdrawn,
	} {
		check(r.T, must(r.admin.CreateACLs(r.ctx, acl))(r.T)[0].Err)
	}
	check(r.T, must(r.admin.DeleteACLs(r.ctx, withdrawn))(r.T)[0].Err)
}
