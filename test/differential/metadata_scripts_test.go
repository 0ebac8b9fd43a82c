package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var metadataScripts = []func(*session){metadataVersions, metadataByID, autoCreation, describeCluster, describeTopicPartitions, describeLogDirs, reassignmentsAndElections}

func succeeds(response kmsg.Response) bool { return probe.Holds(response, nil) }

// errorsOf awaits a reply whose exact error depends on how far a deletion has got.
func errorsOf(pending *probe.Pending) []*kerr.Error {
	return probe.Errors(pending.Await(probe.Only("^ErrorCode")))
}

func metadataVersions(s *session) {
	t := newTopic(s, "t", 2)
	s.EachVersion(kmsg.Metadata, func(version int16) {
		s.Must(metadata(t.name, t.name))
		s.Must(edited(metadata(t.name), func(r *kmsg.MetadataRequest) {
			r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
		}))
		s.Must(metadata("__consumer_offsets"), probe.Only("IsInternal"))
		s.Send(metadata("bad name"))
		s.Send(metadata(), probe.OwnRows)
		if version > 0 {
			s.Send(&kmsg.MetadataRequest{}, probe.OwnRows)
		}
		if version >= 4 {
			s.Expect(kerr.UnknownTopicOrPartition, edited(metadata(missingTopic(s).name), func(r *kmsg.MetadataRequest) {
				r.IncludeTopicAuthorizedOperations = true
			}))
		}
	})
}

func metadataByID(s *session) {
	t, other := newTopic(s, "t", 1), newTopic(s, "other", 1)
	type rows = []kmsg.MetadataRequestTopic
	for _, version := range []int16{10, 12, 13} {
		s.Pin(kmsg.Metadata, version)
		for i, topics := range []rows{
			{{TopicID: t.id}}, {{TopicID: t.id, Topic: new("")}}, {{TopicID: missingTopic(s).id}},
			{{TopicID: t.id, Topic: &other.name}}, {{TopicID: t.id}, {Topic: &other.name}},
		} {
			s.Case("by id, %d", i)
			s.Send(&kmsg.MetadataRequest{Topics: topics})
		}
	}
}

func autoCreation(s *session) {
	creating := func(name string) *kmsg.MetadataRequest {
		return edited(metadata(name), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
	}
	for _, version := range []int16{0, 3, 4, 13} {
		s.Case("the first reply")
		name := s.Name(versioned("t", version))
		s.At(kmsg.Metadata, version, func() { s.Send(creating(name)) })
		s.Case("later")
		s.Until(metadata(name), succeeds)
	}
	s.Case("a bad name")
	s.Send(creating("bad name"))
}

func describeCluster(s *session) {
	s.EachVersion(kmsg.DescribeCluster, func(int16) {
		for endpoint := range int8(4) {
			s.Send(&kmsg.DescribeClusterRequest{EndpointType: endpoint})
		}
		s.Must(&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true, IncludeFencedBrokers: true})
	})
}

func describeTopicPartitions(s *session) {
	type cursor = kmsg.DescribeTopicPartitionsRequestCursor
	a, b, missing := newTopic(s, "a", 3).name, newTopic(s, "b", 2).name, missingTopic(s).name
	s.EachVersion(kmsg.DescribeTopicPartitions, func(int16) {
		s.Send(describePartitions(100, nil, b, a, a, missing, "bad name"))
		s.Send(describePartitions(2000, &cursor{Topic: a, Partition: 2}), probe.OwnRows, probe.Ignoring("NextCursor"))
		for _, limit := range []int32{-1, 0, 1, 3, 4, 5} {
			s.Case("a limit of %d", limit)
			s.Send(describePartitions(limit, nil, b, a))
		}
		for i, from := range []*cursor{{Topic: a, Partition: 2}, {Topic: a, Partition: 9}, {Topic: b}, {Topic: a, Partition: -1}, {Topic: missing}} {
			s.Case("cursor %d", i)
			s.Send(describePartitions(2, from, a, b))
		}
	})
}

func describeLogDirs(s *session) {
	t := newTopic(s, "t", 2)
	fill(s, t.at(0), threePairs...)
	type rows = []kmsg.DescribeLogDirsRequestTopic
	s.EachVersion(kmsg.DescribeLogDirs, func(int16) {
		s.Must(&kmsg.DescribeLogDirsRequest{}, probe.OwnRows)
		for _, topics := range []rows{
			{}, {{Topic: t.name}}, {{Topic: t.name, Partitions: []int32{0, 5}}, {Topic: missingTopic(s).name, Partitions: []int32{0}}},
		} {
			s.Must(&kmsg.DescribeLogDirsRequest{Topics: topics})
		}
	})
}
