package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

// Both brokers are node 1 of a cluster of one.
const ownNode, unknownNode = 1, 77

var clusterDifferences = []*deliberate{{
	"The default of `leader.imbalance.check.interval.seconds`", "300", "30, as handing over leadership fails no write",
	anyOf(`Configs\[leader.imbalance.check.interval.seconds\]\.Value`),
}}

func reassign(p partition, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: p.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: p.index, Replicas: replicas}},
	}}
	return request
}

func listReassignments(p partition) *kmsg.ListPartitionReassignmentsRequest {
	request := kmsg.NewPtrListPartitionReassignmentsRequest()
	request.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: p.name, Partitions: []int32{p.index}}}
	return request
}

func elect(p partition, electionType int8) *kmsg.ElectLeadersRequest {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType, request.Topics = electionType, []kmsg.ElectLeadersRequestTopic{{Topic: p.name, Partitions: []int32{p.index}}}
	return request
}

func reassignmentsAndElections(s *session) {
	t := newTopic(s, "t", 1)
	partitions := []partition{t.at(0), t.at(5), missingTopic(s).at(0)}
	s.EachVersion(kmsg.AlterPartitionAssignments, func(int16) {
		for _, p := range partitions {
			for _, replicas := range [][]int32{nil, {}, {ownNode}, {ownNode, ownNode}, {unknownNode}} {
				s.Case("partition %d to %#v", p.index, replicas)
				s.Send(reassign(p, replicas))
			}
		}
	})
	s.EachVersion(kmsg.ListPartitionReassignments, func(int16) {
		s.Must(kmsg.NewPtrListPartitionReassignmentsRequest())
		for _, p := range partitions {
			s.Must(listReassignments(p))
		}
	})
	s.EachVersion(kmsg.ElectLeaders, func(int16) {
		s.Send(kmsg.NewPtrElectLeadersRequest(), probe.OwnRows)
		for _, p := range partitions {
			for electionType := range int8(3) {
				s.Case("partition %d, type %d", p.index, electionType)
				s.Send(elect(p, electionType))
			}
		}
	})
	s.EachVersion(kmsg.UnregisterBroker, func(int16) { s.Send(&kmsg.UnregisterBrokerRequest{BrokerID: unknownNode}) })
}
