package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var topicScripts = []func(*session){
	createTopicsVersions, topicNames, topicLayouts, deleteTopicsVersions, topicMadeAgain, createPartitionsVersions,
}

func versioned(name string, version int16) string { return fmt.Sprintf("%s-v%d", name, version) }

func validateOnly(request *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsRequest {
	request.ValidateOnly = true
	return request
}

func createTopicsVersions(s *session) {
	someConfigs := probe.Ignoring(`Configs\[(?:[^cr]|co|rem|retention.b)`)
	s.EachVersion(kmsg.CreateTopics, func(version int16) {
		name := s.Name(versioned("t", version))
		s.Must(validateOnly(createTopics(name, 2, "retention.ms=3600000")), someConfigs)
		s.Send(metadata(name))
		s.Must(createTopics(name, 2, "retention.ms=3600000"), someConfigs)
		s.Must(metadata(name))
		s.Expect(kerr.TopicAlreadyExists, createTopics(name, 1))
		s.Expect(kerr.TopicAlreadyExists, validateOnly(createTopics(name, 1)))
		s.Expect(kerr.InvalidConfig, createTopics(name+"-bad", 1, "retention.ms=soon"))
		s.Send(edited(createTopics(name+"-defaults", -1), func(r *kmsg.CreateTopicsRequest) { r.Topics[0].ReplicationFactor = -1 }), withoutConfigs)
		s.Send(edited(createTopics(name+"-twice", 1), func(r *kmsg.CreateTopicsRequest) {
			r.Topics = append(r.Topics, r.Topics[0], createTopics(name+"-once", 1).Topics[0])
		}), withoutConfigs)
	})
	s.Case("every config of a new topic")
	s.Must(createTopics(s.Name("t"), 1))
	s.Case("no topics")
	s.Must(&kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMillis})
}

func topicNames(s *session) {
	longest := s.Name(strings.Repeat("x", 249-len(s.Name(""))))
	for _, name := range []string{
		"", ".", "..", s.Name("a b"), s.Name("a/b"), s.Name("é"), longest, longest + "x",
		s.Name("a.b"), s.Name("a_b"), s.Name("A.b"), s.Name("a-b"), "__cluster_metadata", "__consumer_offsets",
	} {
		s.Send(createTopics(name, 1), withoutConfigs)
		s.Send(metadata(name), probe.Ignoring(`__consumer_offsets\]\.(Partitions|TopicID)`))
	}
}

func topicLayouts(s *session) {
	type assignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment
	for i, layout := range []struct {
		partitions int32
		replicas   int16
		assignment assignment
	}{
		{0, 1, nil}, {-2, 1, nil}, {1, 0, nil}, {1, -2, nil}, {1, 2, nil}, {0, 0, nil}, {1000000, 1, nil},
		{-1, -1, assignment{{Partition: 0, Replicas: []int32{1}}, {Partition: 1, Replicas: []int32{1}}}},
		{1, -1, assignment{{Replicas: []int32{1}}}},
		{-1, 1, assignment{{Replicas: []int32{1}}}},
		{-1, -1, assignment{{Replicas: []int32{7}}}},
		{-1, -1, assignment{{Replicas: []int32{1, 1}}}},
		{-1, -1, assignment{{}}},
		{-1, -1, assignment{{Partition: 1, Replicas: []int32{1}}}},
		{-1, -1, assignment{{Replicas: []int32{1}}, {Replicas: []int32{1}}}},
	} {
		s.Case("%v", layout)
		request := createTopics(s.Name(fmt.Sprint("t", i)), layout.partitions)
		request.Topics[0].ReplicationFactor, request.Topics[0].ReplicaAssignment = layout.replicas, layout.assignment
		s.Send(request, withoutConfigs)
	}
}

func deleteTopicsVersions(s *session) {
	s.EachVersion(kmsg.DeleteTopics, func(version int16) {
		t := newTopic(s, versioned("t", version), 1)
		s.Send(deleteTopics(t.name, t.name))
		s.Send(deleteTopics(t.name, missingTopic(s).name, "bad name"))
		s.Send(deleteTopics(t.name))
		s.Send(metadata(t.name))
		s.Must(deleteTopics())
	})

	t := newTopic(s, "t", 1)
	type rows = []kmsg.DeleteTopicsRequestTopic
	for i, topics := range []rows{
		{{}}, {{Topic: &t.name, TopicID: t.id}}, {{TopicID: missingTopic(s).id}}, {{TopicID: t.id}, {TopicID: t.id}},
		{{TopicID: t.id}, {Topic: &t.name}}, {{TopicID: t.id}}, {{TopicID: t.id}},
	} {
		s.Case("by id, %d", i)
		s.Send(&kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, Topics: topics})
	}
}

func topicMadeAgain(s *session) {
	old := newTopic(s, "t", 2, "retention.ms=-1")
	fill(s, old.at(0), threePairs...)
	s.Must(deleteRecords(old.at(0), 3))
	s.Must(deleteTopics(old.name))
	probeTopic := func() {
		s.Send(produce(old.at(0), plain(s, "by the old id")))
		s.Send(fetch(old.at(0).from(0)))
		s.Send(listOffsets(old.at(0), latest, readUncommitted))
		s.Send(listOffsets(old.at(1), latest, readUncommitted))
		s.Send(describeConfigs(topicResource, old.name, "retention.ms"))
	}
	probeTopic()
	p := newPartition(s, "t")
	probeTopic()
	s.Must(produce(p, plain(s, "new")))
	s.Must(fetch(p.from(0)))
}

func createPartitionsVersions(s *session) {
	s.EachVersion(kmsg.CreatePartitions, func(version int16) {
		t := newTopic(s, versioned("t", version), 2)
		for _, count := range []int32{-1, 1, 2} {
			s.Expect(kerr.InvalidPartitions, createPartitions(t.name, count))
		}
		s.Must(edited(createPartitions(t.name, 9), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
		s.Must(createPartitions(t.name, 3))
		s.Must(produce(t.at(2), plain(s, "x")))
		s.Send(createPartitions(missingTopic(s).name, 3))
		s.Send(edited(createPartitions(t.name, 9), func(r *kmsg.CreatePartitionsRequest) { r.Topics = append(r.Topics, r.Topics[0]) }))
		s.Must(metadata(t.name))
	})
	t := newTopic(s, "t", 1)
	for _, replicas := range [][][]int32{{{1}}, {{1}, {7}}, {{1}, {1, 1}}, {{1}, {}}, {{1}, {1}}} {
		s.Case("replicas %v", replicas)
		s.Send(createPartitions(t.name, 3, replicas...))
	}
}
