package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var configScripts = []func(*session){
	describeConfigsVersions, configTables, topicConfigValues, replaceConfigsVersions, alterConfigsVersions,
	brokerConfigs, groupConfigs, listConfigResources,
}

func inDetail(request *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsRequest {
	request.IncludeSynonyms, request.IncludeDocumentation = true, true
	return request
}

func describeConfigsVersions(s *session) {
	t := newTopic(s, "t", 1, "max.message.bytes=5000")
	s.EachVersion(kmsg.DescribeConfigs, func(int16) {
		s.Must(describeConfigs(topicResource, t.name, "max.message.bytes", "cleanup.policy", "no.such.config"))
		s.Must(inDetail(describeConfigs(topicResource, t.name, "max.message.bytes", "cleanup.policy")))
		s.Expect(kerr.UnknownTopicOrPartition, describeConfigs(topicResource, missingTopic(s).name))
		s.Expect(kerr.InvalidTopicException, describeConfigs(topicResource, "bad name"))
		s.Must(inDetail(describeConfigs(brokerResource, "1", "num.partitions", "log.cleaner.backoff.ms")))
		s.Expect(kerr.InvalidRequest, describeConfigs(brokerResource, "7"))
		s.Expect(kerr.InvalidRequest, describeConfigs(brokerResource, "one"))
		s.Send(describeConfigs(groupResource, ""))
		s.Must(&kmsg.DescribeConfigsRequest{})
	})
	s.Case("an unknown kind of resource")
	s.Send(describeConfigs(64, t.name))
	s.Case("an empty list of names")
	s.Must(describeConfigs(topicResource, t.name, []string{}...), probe.Only(`cleanup.policy\]\.Value|Configs$`))
}

// setUpDifferently are the values that depend on how each broker was started.
var setUpDifferently = probe.Ignoring(`\[(listeners|process\.roles|controller\.quorum\.voters|log\.dirs?|\S+\.(num\.partitions|replication\.factor|min\.isr|dedupe\.buffer\.size))\]\.Value`)

func configTables(s *session) {
	s.Case("topic")
	s.Must(inDetail(describeConfigs(topicResource, newTopic(s, "t", 1).name)))
	s.Case("group")
	s.Must(inDetail(describeConfigs(groupResource, s.Name("g"))))
	s.Case("broker")
	s.Must(describeConfigs(brokerResource, "1"), probe.Ignoring(`\]\.(Source|ReadOnly)$`), setUpDifferently)
}

var topicConfigSamples = []string{
	"retention.ms=-1", "retention.ms=-2", "retention.ms= 86400000 ", "retention.ms=1.5", "retention.ms=", "retention.ms",
	"retention.ms=99999999999999999999", "retention.bytes=-5", "retention.bytes=1000000",
	"cleanup.policy=compact,delete", "cleanup.policy= compact , delete", "cleanup.policy=Compact", "cleanup.policy=", "cleanup.policy=delete,delete",
	"segment.bytes=1048576", "segment.bytes=1048575", "segment.bytes=2147483648", "segment.ms=0", "segment.ms=600000",
	"max.message.bytes=0", "max.message.bytes=-1", "min.insync.replicas=0", "delete.retention.ms=-1",
	"min.cleanable.dirty.ratio=1", "min.cleanable.dirty.ratio=0.25", "min.cleanable.dirty.ratio=1.01", "max.compaction.lag.ms=0",
	"compression.type=lz4", "compression.type=none", "message.timestamp.type=logappendtime", "message.timestamp.type=LogAppendTime",
	"unclean.leader.election.enable=TRUE", "unclean.leader.election.enable=yes", "no.such.config=1", "log.retention.ms=1",
}

func topicConfigValues(s *session) {
	t := newTopic(s, "t", 1)
	for _, config := range topicConfigSamples {
		s.Case("%s", config)
		key, _ := splitConfig(config)
		s.Send(validateOnly(createTopics(s.Name("other"), 1, config)), withoutConfigs)
		s.Send(setConfigs(topicResource, t.name, config))
		s.Must(describeConfigs(topicResource, t.name, key), probe.Only("Value|Source"))
	}
	s.Case("a least lag above the greatest")
	s.Send(setConfigs(topicResource, t.name, "min.compaction.lag.ms=2000", "max.compaction.lag.ms=1000"))
}

// replaceConfigsVersions names no resource twice, as Kafka never answers that.
func replaceConfigsVersions(s *session) {
	s.EachVersion(kmsg.AlterConfigs, func(version int16) {
		t := newTopic(s, versioned("t", version), 1, "retention.ms=-1")
		for _, request := range []*kmsg.AlterConfigsRequest{
			edited(replaceConfigs(topicResource, t.name, "segment.ms=9000"), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }),
			replaceConfigs(topicResource, t.name, "segment.ms=9000"),
			replaceConfigs(topicResource, t.name, "retention.ms=-1", "segment.ms=never"),
			replaceConfigs(topicResource, t.name, "segment.ms=1000", "segment.ms=2000"),
			replaceConfigs(topicResource, t.name, "segment.ms"),
			replaceConfigs(topicResource, t.name),
		} {
			s.Send(request)
			s.Must(describeConfigs(topicResource, t.name, "retention.ms", "segment.ms"), probe.Only("Value|Source"))
		}
		s.Send(replaceConfigs(topicResource, missingTopic(s).name, "segment.ms=9000"))
		s.Send(replaceConfigs(groupResource, s.Name("g"), "consumer.session.timeout.ms=50000"))
	})
}

func alterConfigsVersions(s *session) {
	const set, remove, add, subtract = 0, 1, 2, 3
	s.EachVersion(kmsg.IncrementalAlterConfigs, func(version int16) {
		t := newTopic(s, versioned("t", version), 1, "retention.ms=-1")
		for _, change := range []struct {
			operation kmsg.IncrementalAlterConfigOp
			configs   []string
		}{
			{set, []string{"segment.ms=9000"}}, {set, []string{"segment.ms=8000", "retention.ms=never"}}, {set, []string{"segment.ms=1", "segment.ms=2"}},
			{remove, []string{"retention.ms"}}, {remove, []string{"retention.ms=5"}}, {remove, []string{"no.such.config"}},
			{add, []string{"cleanup.policy=compact"}}, {add, []string{"cleanup.policy=compact"}}, {add, []string{"cleanup.policy=shred"}},
			{add, []string{"segment.ms=1"}}, {subtract, []string{"cleanup.policy=delete"}}, {subtract, []string{"cleanup.policy=compact"}},
			{add, []string{"cleanup.policy"}}, {9, []string{"segment.ms=7000"}}, {set, nil},
		} {
			s.Case("%v", change)
			s.Send(alterConfigs(topicResource, t.name, change.operation, change.configs...))
			s.Must(describeConfigs(topicResource, t.name, "retention.ms", "segment.ms", "cleanup.policy"), probe.Only("Value|Source"))
		}
		s.Case("other resources")
		s.Send(edited(setConfigs(topicResource, t.name, "segment.ms=6000"), func(r *kmsg.IncrementalAlterConfigsRequest) {
			r.Resources = append(r.Resources, r.Resources[0])
		}))
		s.Send(setConfigs(topicResource, missingTopic(s).name, "segment.ms=9000"))
		s.Send(setConfigs(topicResource, "", "segment.ms=9000"))
		s.Send(setConfigs(64, t.name))
		s.Send(setConfigs(topicResource, "bad name", "segment.ms=9000"))
		s.Send(alterConfigs(topicResource, "bad name", add, "segment.ms=9000"))
	})
}

// brokerConfigs only validates, as a change would reach every other play.
// The restart script, which has a broker to itself, makes real ones.
func brokerConfigs(s *session) {
	for _, change := range [][2]string{
		{"1", "log.retention.ms=1000"}, {"", "log.retention.ms=1000"}, {"1", "log.retention.ms=soon"}, {"7", "log.retention.ms=1000"},
		{"one", "log.retention.ms=1000"}, {"1", "node.id=2"}, {"", "auto.create.topics.enable=false"}, {"1", "no.such.config=1"},
	} {
		s.Case("%s on broker %q", change[1], change[0])
		s.Send(edited(setConfigs(brokerResource, change[0], change[1]), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	}
}

func groupConfigs(s *session) {
	group := s.Name("g")
	for _, config := range []string{
		"consumer.session.timeout.ms=50000", "consumer.session.timeout.ms=60001", "consumer.session.timeout.ms=100",
		"consumer.heartbeat.interval.ms=6000", "consumer.heartbeat.interval.ms=15001", "consumer.assignment.interval.ms=-1",
		"share.auto.offset.reset=earliest", "share.auto.offset.reset=by_duration:PT1H", "share.auto.offset.reset=by_duration:-PT1H",
		"share.auto.offset.reset=by_duration:soon", "share.auto.offset.reset=none", "share.isolation.level=read_committed", "share.isolation.level=dirty",
		"share.record.lock.duration.ms=999", "share.record.lock.duration.ms=60000", "share.record.lock.duration.ms=60001",
		"share.delivery.count.limit=1", "share.delivery.count.limit=10", "share.delivery.count.limit=11",
		"share.partition.max.record.locks=99", "share.partition.max.record.locks=4000", "share.partition.max.record.locks=4001",
		"share.renew.acknowledge.enable=false", "errors.deadletterqueue.topic.name=__dead", "retention.ms=1",
	} {
		s.Case("%s", config)
		key, _ := splitConfig(config)
		s.Send(setConfigs(groupResource, group, config))
		s.Must(describeConfigs(groupResource, group, key), probe.Only("Value|Source"))
	}
	s.Case("no name")
	s.Send(setConfigs(groupResource, "", "consumer.session.timeout.ms=50000"))
}

func listConfigResources(s *session) {
	newTopic(s, "t", 1)
	s.Must(setConfigs(groupResource, s.Name("g"), "consumer.session.timeout.ms=50000"))
	s.EachVersion(kmsg.ListConfigResources, func(int16) {
		for _, kinds := range [][]int8{nil, {2}, {32}, {2, 32}} {
			s.Must(&kmsg.ListConfigResourcesRequest{ResourceTypes: kinds}, probe.OwnRows)
		}
	})
	s.Must(&kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{4}})
	s.Send(&kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{64}})
}
