package released

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
)

// expectEverything checks each kind of state, and uses it. The released directories hold these values for ever.
func (r *rig) expectEverything(ids drawn) {
	r.expectMetadata(ids)
	r.expectLogs()
	r.expectGroups()
	r.expectProducers(ids)
	r.expectTransactions(ids)
	r.expectShares()
	r.expectSecurity()
}

func (r *rig) values(topic string, from int64) []string {
	r.Helper()
	return texts(r.read(topic, from, kgo.ReadCommitted()))
}

func (r *rig) findings() (lines []string) {
	r.Helper()
	for _, f := range must(r.servers[0].Audit(r.ctx, audit.Filter{}))(r.T).Findings {
		if f.ID != 0 {
			lines = append(lines, fmt.Sprintf("%s %s %s %s %d-%d %s", f.Kind, f.Cause, f.Group, f.Topic, f.FirstOffset, f.LastOffset, f.Certainty))
		}
	}
	return sorted(lines)
}

func (r *rig) expectFindings(older []string) {
	archived := []string{"archived rejected stalled jobs 0-0 certain", "archived rejected workers jobs 1-1 certain"}
	r.want("the findings", r.findings(), append(archived, older...)...)
}

func (r *rig) expectMetadata(ids drawn) {
	view := must(r.admin.Metadata(r.ctx))(r.T)
	var topics []string
	for _, topic := range view.Topics.Sorted() {
		topics = append(topics, fmt.Sprint(topic.Topic, "/", len(topic.Partitions)))
		r.want("the id of "+topic.Topic, []string{topic.ID.String()}, ids.TopicIDs[topic.Topic])
	}
	r.want("the cluster's id", []string{view.Cluster}, ids.ClusterID)
	r.want("the topics", sorted(topics), "__consumer_offsets/50", "__share_group_state/50", "__transaction_state/50",
		"codecs/3", "compacted/1", "dlq.jobs/1", "idempotent/1", "jobs/1", "ledger/1", "segments/1")

	r.want("the settings of codecs", r.configured(kmsg.ConfigResourceTypeTopic, "codecs", kmsg.ConfigSourceDynamicTopicConfig),
		"max.message.bytes=200000", "retention.ms=-1")
	r.want("the settings of compacted", r.configured(kmsg.ConfigResourceTypeTopic, "compacted", kmsg.ConfigSourceDynamicTopicConfig),
		"cleanup.policy=compact", "min.cleanable.dirty.ratio=0.0", "segment.ms=1")
	r.want("the settings of all brokers", r.configured(kmsg.ConfigResourceTypeBroker, "1", kmsg.ConfigSourceDynamicDefaultBrokerConfig),
		"log.retention.ms=2592000000")
	r.want("the settings of broker 1", r.configured(kmsg.ConfigResourceTypeBroker, "1", kmsg.ConfigSourceDynamicBrokerConfig),
		"log.cleaner.dedupe.buffer.size=1048576")
	r.want("the settings of workers", r.configured(kmsg.ConfigResourceTypeGroupConfig, "workers", kmsg.ConfigSourceGroupConfig),
		"errors.deadletterqueue.copy.record.enable=true", "errors.deadletterqueue.topic.name=dlq.jobs", "share.auto.offset.reset=earliest")
}

func (r *rig) expectLogs() {
	records := r.read("codecs", 0, kgo.ReadCommitted())
	r.want("codecs", texts(records), "0:codec=none trace:0", "1:codec=gzip trace:1", "2:codec=snappy trace:2", "3:codec=lz4 trace:3", "4:codec=zstd trace:4", "5:late")
	var batches []string
	for _, record := range records {
		batches = append(batches, fmt.Sprint(record.Attrs.CompressionType(), " ", record.Timestamp.UTC().Format(time.TimeOnly)))
	}
	r.want("their codecs and times", batches, "0 12:00:00", "1 12:00:01", "2 12:00:02", "3 12:00:03", "4 12:00:04", "0 12:00:28")
	r.want("compacted", r.values("compacted", 0), "2:a=2", "3:c=1", "4:b=", "5:d=1")
	r.want("segments", r.values("segments", 4), "4:s4", "5:s5", "6:s6", "7:s7", "8:s8")

	offset := func(listed kadm.ListedOffsets, err error) string {
		return fmt.Sprint(must(listed, err)(r.T)["segments"][0].Offset)
	}
	r.want("the start of segments, its offset at 12:00:12, and its end", []string{
		offset(r.admin.ListStartOffsets(r.ctx, "segments")),
		offset(r.admin.ListOffsetsAfterMilli(r.ctx, writtenAt.Add(12*time.Second).UnixMilli(), "segments")),
		offset(r.admin.ListEndOffsets(r.ctx, "segments")),
	}, "4", "7", "9")

	// A cluster's epochs are Raft's terms, which differ from one run to the next.
	request := kadm.OffsetForLeaderEpochRequest{"codecs": {0: records[0].LeaderEpoch}}
	firstEpoch := must(r.admin.OffsetForLeaderEpoch(r.ctx, request))(r.T)["codecs"][0]
	if firstEpoch.EndOffset != 5 || firstEpoch.Err != nil {
		r.Errorf("the first epoch of codecs ends at %d (%v), want 5", firstEpoch.EndOffset, firstEpoch.Err)
	}
	r.write(anonymous(batch.Zstd), "codecs", "new")
	if added := r.read("codecs", 6, kgo.ReadCommitted()); len(added) != 1 || added[0].LeaderEpoch <= records[len(records)-1].LeaderEpoch {
		r.Errorf("a new record must have a later epoch than the old ones: %+v", added)
	}
}

func (r *rig) commits(group string) (lines []string) {
	r.Helper()
	for _, o := range must(r.admin.FetchOffsets(r.ctx, group))(r.T).Sorted() {
		lines = append(lines, fmt.Sprintf("%s@%d %s", o.Topic, o.At, o.Metadata))
	}
	return lines
}

func (r *rig) expectGroups() {
	var groups []string
	for _, g := range insist(r, kmsg.NewPtrListGroupsRequest(), func(a *kmsg.ListGroupsResponse) int16 { return a.ErrorCode }).Groups {
		groups = append(groups, fmt.Sprint(g.Group, " ", g.GroupType, " ", g.GroupState))
	}
	r.want("the groups", sorted(groups), "archive classic Empty", "billing classic Stable", "patterns consumer Stable", "settlement classic Empty",
		"shipping consumer Stable", "stalled share Stable", "workers share Stable")
	r.want("the commits of archive", r.commits("archive"), "codecs@2 set back", "segments@1 ")
	r.want("the commits of billing", r.commits("billing"), "idempotent@0 classic")
	r.want("the commits of shipping", r.commits("shipping"), "ledger@0 consumer")

	var members []string
	billing := must(r.admin.DescribeGroups(r.ctx, "billing"))(r.T)["billing"]
	for _, m := range billing.Members {
		members = append(members, fmt.Sprint(*m.InstanceID, " ", m.ClientID, " ", billing.Protocol, " ", billing.AssignedPartitions().Sorted()))
		r.commit(member{"billing", m.MemberID, 1}, "idempotent", 0, "again")
	}
	for _, g := range must(r.admin.DescribeConsumerGroups(r.ctx, "patterns", "shipping"))(r.T).Sorted() {
		for _, m := range g.Members {
			members = append(members, fmt.Sprint(m.MemberID, " ", m.ClientID, " ", m.Assignment.Sorted()))
			r.commit(member{g.Group, m.MemberID, m.MemberEpoch}, "ledger", 0, "again")
		}
	}
	for _, m := range must(r.admin.DescribeShareGroups(r.ctx, "workers"))(r.T)["workers"].Members {
		members = append(members, fmt.Sprint(m.MemberID, " ", m.ClientID, " ", m.Assignment.Sorted()))
		r.beatShare(member{"workers", m.MemberID, m.MemberEpoch})
	}
	r.want("the members", members,
		"till-1 keeper range [{idempotent [0]}]", "matcher-1 keeper [{compacted [0]}]", "shipper-1 keeper [{ledger [0]}]", "worker-1 keeper [{jobs [0]}]")
}

func (r *rig) expectProducers(ids drawn) {
	var answers []string
	for _, sequence := range []int32{2, 3, 9, 4} {
		offset, err := r.tryWrite(&producer{Producer: batch.Producer{ID: ids.ProducerIDs["sensor"], BaseSequence: sequence}}, "idempotent", "fifth")
		answers = append(answers, fmt.Sprint(offset, " ", err))
	}
	r.want("two retries, a gap and the next batch", answers, "2 <nil>", "3 <nil>", fmt.Sprint("-1 ", kerr.OutOfOrderSequenceNumber), "4 <nil>")
	r.want("idempotent", r.values("idempotent", 0), "0:first", "1:second", "2:third", "3:fourth", "4:fifth")
	if id, used := r.newProducer(nil).ID, slices.Max(slices.Collect(maps.Values(ids.ProducerIDs))); id <= used {
		r.Errorf("a new producer has the id %d, and those up to %d were in use", id, used)
	}
}

func (r *rig) expectTransactions(ids drawn) {
	var states []string
	for _, id := range []string{"payments", "refunds", "pending"} {
		state := r.transaction(id)
		states = append(states, fmt.Sprintf("%s at epoch %d, for %d ms", state.State, state.ProducerEpoch, state.TimeoutMillis))
		r.want("the producer id of "+id, []string{fmt.Sprint(state.ProducerID)}, fmt.Sprint(ids.ProducerIDs[id]))
	}
	r.want("the transactions", states, "CompleteCommit at epoch 2, for 3600000 ms", "CompleteAbort at epoch 2, for 3600000 ms", "Ongoing at epoch 0, for 3600000 ms")
	r.want("ledger, behind the open transaction", r.values("ledger", 0), "0:paid-1", "1:paid-2")
	r.want("the commits of settlement", r.commits("settlement"), "idempotent@2 ")

	pending := &producer{Producer: batch.Producer{ID: ids.ProducerIDs["pending"], BaseSequence: 2, Transactional: true}, transactionalID: new("pending")}
	r.write(pending, "ledger", "pending-3")
	r.endTransaction(pending, true)
	r.expectLedger()
	r.want("ledger, with what was aborted", texts(r.read("ledger", 0, kgo.ReadUncommitted())),
		"0:paid-1", "1:paid-2", "3:refund-1", "5:pending-1", "6:refund-2", "8:paid-3", "10:pending-2", "11:pending-3")
}

// expectLedger is for the time after the open transaction's commit.
func (r *rig) expectLedger() {
	r.want("ledger", r.values("ledger", 0), "0:paid-1", "1:paid-2", "5:pending-1", "8:paid-3", "10:pending-2", "11:pending-3")
	r.want("the commits of settlement", r.commits("settlement"), "idempotent@3 ")
}

func (r *rig) awaitShareProgress(group, want string) {
	r.Helper()
	r.eventually(func() error {
		described, err := r.admin.DescribeShareGroupOffsets(r.ctx, group)
		progress := described[group].Offsets["jobs"][0]
		if got := fmt.Sprintf("from %d with a lag of %d", progress.StartOffset, progress.Lag); got != want {
			return fmt.Errorf("%s reads %s (%v), want %s", group, got, err, want) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func (r *rig) expectShares() {
	letter := func(group string, offset int) string {
		return fmt.Sprintf("0:j%d __dlq.errors.topic:jobs __dlq.errors.partition:0 __dlq.errors.offset:%[1]d __dlq.errors.group:%s "+
			"__dlq.errors.delivery.count:1 __dlq.errors.message:Offset rejected by client.", offset, group)
	}
	r.awaitShareProgress("workers", "from 2 with a lag of 3")
	r.want("the dead letters", r.values("dlq.jobs", 0), letter("workers", 1))
	worker := member{"workers", "worker-1", 0}
	r.want("the locks", r.acquire(worker, "jobs"), "2-2/2", "4-5/1")
	r.acknowledge(worker, "jobs", 2, kgo.AckAccept)
	r.awaitShareProgress("workers", "from 4 with a lag of 2")

	r.createTopic("dlq.later", 1, "errors.deadletterqueue.group.enable=true")
	r.want("the locks behind an owed letter", r.acquire(member{"stalled", "worker-1", 0}, "jobs"), "1-5/1")
	r.awaitShareProgress("stalled", "from 1 with a lag of 5")
	r.want("the letter that was owed", r.values("dlq.later", 0), letter("stalled", 0))
}

func (r *rig) expectSecurity() {
	var users, acls []string
	for _, user := range must(r.admin.DescribeUserSCRAMs(r.ctx))(r.T).Sorted() {
		users = append(users, fmt.Sprint(user.User, " ", user.CredInfos))
	}
	r.want("the users", users, "alice [SCRAM-SHA-256=iterations=4096 SCRAM-SHA-512=iterations=8192]")
	all := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	for _, on := range insist(r, all, func(a *kmsg.DescribeACLsResponse) int16 { return a.ErrorCode }).Resources {
		for _, acl := range on.ACLs {
			acls = append(acls, fmt.Sprintf("%s %s@%s %s %s %s %s", acl.PermissionType, acl.Principal, acl.Host, acl.Operation, on.ResourcePatternType, on.ResourceType, on.ResourceName))
		}
	}
	r.want("the ACLs", sorted(acls),
		"ALLOW User:alice@* READ PREFIXED TOPIC co", "ALLOW User:carol@192.0.2.7 DESCRIBE LITERAL GROUP billing", "DENY User:alice@* ALL LITERAL TOPIC compacted")
	for _, login := range []sasl.Mechanism{
		scram.Auth{User: "alice", Pass: "short secret"}.AsSha256Mechanism(), scram.Auth{User: "alice", Pass: "long secret"}.AsSha512Mechanism(),
	} {
		alice := kadm.NewClient(r.connect("SASL_PLAINTEXT", kgo.SASL(login)))
		r.want("the topics that alice sees", must(alice.ListTopics(r.ctx))(r.T).Names(), "codecs")
		alice.Close()
	}
}
