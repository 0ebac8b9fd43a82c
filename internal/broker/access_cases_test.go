package broker_test

import (
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/security/acl"
)

var (
	theTopic       = acl.Topic("t")
	theGroup       = acl.Group("g")
	theTransaction = acl.TransactionalID("x")
)

func needing(request kmsg.Request, needs ...right) accessCase {
	return accessCase{request: request, needs: needs}
}

func (c accessCase) versions(from, upTo int16) accessCase {
	c.from, c.upTo = from, upTo
	return c
}

func listing[R kmsg.Response](request kmsg.Request, shows func(R) bool, needs ...right) accessCase {
	return accessCase{request: request, needs: needs, shows: func(response kmsg.Response) bool { return shows(response.(R)) }}
}

// naming fills in a request so that each of its lists has one item, and all that it
// names is the topic "t", the group "g" or the transaction "x".
func naming[R kmsg.Request](r *accessRig, request R, edits ...func(R)) R {
	fill(reflect.ValueOf(request).Elem(), map[string]any{
		"Topic": "t", "TopicNames": "t", "TopicID": r.id("t"), "MemberID": "m",
		"Group": "g", "GroupID": "g", "Groups": "g", "GroupIDs": "g", "TransactionalID": "x", "TransactionalIDs": "x",
	}, "")
	for _, edit := range edits {
		edit(request)
	}
	return request
}

func fill(value reflect.Value, names map[string]any, field string) {
	name, isName := names[field]
	switch {
	case value.Kind() == reflect.Struct && value.Type() != reflect.TypeFor[kmsg.Tags]():
		value.Addr().MethodByName("Default").Call(nil)
		for field, part := range value.Fields() {
			fill(part, names, field.Name)
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8 && !strings.HasPrefix(field, "Forgotten"):
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), names, field)
	case isName && value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), names, field)
	case isName:
		value.Set(reflect.ValueOf(name))
	}
}

func accessCases(r *accessRig) []accessCase {
	return slices.Concat(recordCases(r), topicCases(r), clusterCases(r), groupCases(r), transactionCases(r), shareCases(r))
}

func recordCases(r *accessRig) []accessCase {
	produce := func(producer batch.Producer) *kmsg.ProduceRequest {
		return naming(r, new(kmsg.ProduceRequest), func(req *kmsg.ProduceRequest) {
			req.Acks, req.TransactionID = -1, new("x")
			req.Topics[0].Partitions[0].Records = batch.Build(producer, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli()})
		})
	}
	asReplica := func(req *kmsg.FetchRequest) { req.ReplicaID, req.ReplicaState.ID = 2, 2 }
	return []accessCase{
		needing(produce(batch.Anonymous), right{acl.Write, theTopic}),
		needing(produce(batch.Producer{Transactional: true}), right{acl.Write, theTopic}, right{acl.Write, theTransaction}),
		needing(naming(r, new(kmsg.FetchRequest)), right{acl.Read, theTopic}),
		needing(naming(r, new(kmsg.FetchRequest), asReplica), right{acl.ClusterAction, acl.Cluster}),
		needing(naming(r, new(kmsg.ListOffsetsRequest)), right{acl.Describe, theTopic}),
		needing(naming(r, new(kmsg.OffsetForLeaderEpochRequest)), right{acl.Describe, theTopic}),
		needing(naming(r, new(kmsg.OffsetForLeaderEpochRequest)), right{acl.ClusterAction, acl.Cluster}),
		needing(naming(r, new(kmsg.DeleteRecordsRequest)), right{acl.Delete, theTopic}),
		needing(naming(r, new(kmsg.DescribeProducersRequest)), right{acl.Read, theTopic}),
	}
}

func topicCases(r *accessRig) []accessCase {
	named := func(name string) *kmsg.MetadataRequest {
		return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}, AllowAutoTopicCreation: true}
	}
	create := func(name string) *kmsg.CreateTopicsRequest {
		return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}}
	}
	remove := func(name string) *kmsg.DeleteTopicsRequest {
		r.create(name, 1, nil)
		return &kmsg.DeleteTopicsRequest{TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: r.id(name)}}}
	}
	return []accessCase{
		needing(named("t"), right{acl.Describe, theTopic}),
		needing(naming(r, new(kmsg.MetadataRequest)), right{acl.Describe, theTopic}).versions(12, 0),
		needing(named("auto"), right{acl.Describe, acl.Topic("auto")}, right{acl.Create, acl.Topic("auto")}).versions(1, 1),
		needing(named("other"), right{acl.Describe, acl.Topic("other")}, right{acl.Create, acl.Cluster}).versions(13, 13),
		listing(new(kmsg.MetadataRequest), func(resp *kmsg.MetadataResponse) bool { return len(resp.Topics) > 0 }, right{acl.Describe, theTopic}),
		needing(naming(r, new(kmsg.DescribeTopicPartitionsRequest)), right{acl.Describe, theTopic}),
		listing(new(kmsg.DescribeTopicPartitionsRequest), func(resp *kmsg.DescribeTopicPartitionsResponse) bool {
			return len(resp.Topics) > 0 || resp.NextCursor != nil
		}, right{acl.Describe, theTopic}),
		needing(create("new"), right{acl.Create, acl.Topic("new")}),
		needing(create("newer"), right{acl.Create, acl.Cluster}),
		needing(&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 9}}}, right{acl.Alter, theTopic}),
		needing(remove("by-name"), right{acl.Delete, acl.Topic("by-name")}).versions(1, 1),
		needing(remove("by-id"), right{acl.Delete, acl.Topic("by-id")}).versions(6, 6),
		needing(remove("by-cluster"), right{acl.Delete, acl.Cluster}).versions(1, 5),
	}
}

func clusterCases(r *accessRig) []accessCase {
	some := right{acl.Read, acl.Topic("some")}.to(alice, acl.Allow)
	cases := []accessCase{
		listing(&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1},
			func(resp *kmsg.DescribeClusterResponse) bool { return resp.ClusterAuthorizedOperations != 0 }, right{acl.Describe, acl.Cluster}),
		needing(new(kmsg.ListConfigResourcesRequest), right{acl.DescribeConfigs, acl.Cluster}),
		needing(new(kmsg.DescribeLogDirsRequest), right{acl.Describe, acl.Cluster}).versions(3, 0),
		listing(new(kmsg.DescribeLogDirsRequest), func(resp *kmsg.DescribeLogDirsResponse) bool { return len(resp.Dirs) > 0 }, right{acl.Describe, acl.Cluster}),
		needing(new(kmsg.DescribeClientQuotasRequest), right{acl.DescribeConfigs, acl.Cluster}),
		needing(naming(r, new(kmsg.AlterPartitionAssignmentsRequest)), right{acl.Alter, acl.Cluster}),
		needing(naming(r, new(kmsg.ListPartitionReassignmentsRequest)), right{acl.Describe, acl.Cluster}),
		needing(naming(r, new(kmsg.ElectLeadersRequest)), right{acl.Alter, acl.Cluster}),
		needing(new(kmsg.UnregisterBrokerRequest), right{acl.Alter, acl.Cluster}),
		needing(everyACL(), right{acl.Describe, acl.Cluster}),
		needing(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{some.Creation()}}, right{acl.Alter, acl.Cluster}),
		needing(&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{some.Only().Deletion()}}, right{acl.Alter, acl.Cluster}),
		needing(new(kmsg.DescribeUserSCRAMCredentialsRequest), right{acl.Describe, acl.Cluster}),
		needing(naming(r, new(kmsg.AlterUserSCRAMCredentialsRequest)), right{acl.Alter, acl.Cluster}),
	}
	for kind, resource := range map[kmsg.ConfigResourceType]acl.Resource{
		kmsg.ConfigResourceTypeTopic: theTopic, kmsg.ConfigResourceTypeGroupConfig: theGroup, kmsg.ConfigResourceTypeBroker: acl.Cluster,
	} {
		name := strings.TrimPrefix(resource.Name, acl.Cluster.Name)
		cases = append(cases,
			needing(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}, right{acl.DescribeConfigs, resource}),
			needing(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}, right{acl.AlterConfigs, resource}),
			needing(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}, right{acl.AlterConfigs, resource}),
		)
	}
	return cases
}

func everyACL() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func groupCases(r *accessRig) []accessCase {
	find := func(kind int8, key string) *kmsg.FindCoordinatorRequest {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key}}
	}
	listsGroups := func(resp *kmsg.ListGroupsResponse) bool { return len(resp.Groups) > 0 }
	allOffsets := &kmsg.OffsetFetchRequest{Group: "g", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}}}
	return []accessCase{
		needing(find(0, "g"), right{acl.Describe, theGroup}),
		needing(find(1, "x"), right{acl.Describe, theTransaction}),
		needing(find(2, "g:AAAAAAAAAAAAAAAAAAAAAQ:0"), right{acl.ClusterAction, acl.Cluster}).versions(6, 0),
		needing(naming(r, new(kmsg.JoinGroupRequest)), right{acl.Read, theGroup}),
		needing(naming(r, new(kmsg.SyncGroupRequest)), right{acl.Read, theGroup}),
		needing(naming(r, new(kmsg.HeartbeatRequest)), right{acl.Read, theGroup}),
		needing(naming(r, new(kmsg.LeaveGroupRequest)), right{acl.Read, theGroup}),
		needing(joinConsumers("g", func(req *kmsg.ConsumerGroupHeartbeatRequest) { req.SubscribedTopicNames = []string{"t"} }),
			right{acl.Read, theGroup}, right{acl.Describe, theTopic}),
		listing(new(kmsg.ListGroupsRequest), listsGroups, right{acl.Describe, theGroup}),
		listing(new(kmsg.ListGroupsRequest), listsGroups, right{acl.Describe, acl.Cluster}),
		needing(naming(r, new(kmsg.DescribeGroupsRequest)), right{acl.Describe, theGroup}),
		needing(naming(r, new(kmsg.ConsumerGroupDescribeRequest)), right{acl.Describe, theGroup}),
		needing(naming(r, new(kmsg.DeleteGroupsRequest)), right{acl.Delete, theGroup}),
		needing(naming(r, new(kmsg.OffsetCommitRequest), func(req *kmsg.OffsetCommitRequest) { req.MemberID = "" }), right{acl.Read, theGroup}, right{acl.Read, theTopic}),
		needing(naming(r, new(kmsg.OffsetFetchRequest)), right{acl.Describe, theGroup}, right{acl.Describe, theTopic}),
		listing(allOffsets, func(resp *kmsg.OffsetFetchResponse) bool {
			return len(resp.Topics) > 0 || len(resp.Groups) > 0 && len(resp.Groups[0].Topics) > 0
		}, right{acl.Describe, theGroup}, right{acl.Describe, theTopic}).versions(2, 0),
		needing(naming(r, new(kmsg.OffsetDeleteRequest)), right{acl.Delete, theGroup}, right{acl.Read, theTopic}),
	}
}

func joinConsumers(group string, subscribe func(*kmsg.ConsumerGroupHeartbeatRequest)) *kmsg.ConsumerGroupHeartbeatRequest {
	request := &kmsg.ConsumerGroupHeartbeatRequest{Group: group, MemberID: "m", RebalanceTimeoutMillis: 60_000, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
	subscribe(request)
	return request
}

func transactionCases(r *accessRig) []accessCase {
	write := right{acl.Write, theTransaction}
	return []accessCase{
		needing(naming(r, new(kmsg.InitProducerIDRequest), func(req *kmsg.InitProducerIDRequest) { req.TransactionTimeoutMillis = 60_000 }), write),
		needing(kmsg.NewPtrInitProducerIDRequest(), right{acl.Write, acl.Topic("any")}),
		needing(kmsg.NewPtrInitProducerIDRequest(), right{acl.IdempotentWrite, acl.Cluster}),
		needing(naming(r, new(kmsg.AddPartitionsToTxnRequest)), write, right{acl.Write, theTopic}).versions(1, 3),
		needing(naming(r, new(kmsg.AddPartitionsToTxnRequest)), right{acl.ClusterAction, acl.Cluster}).versions(4, 0),
		needing(naming(r, new(kmsg.AddOffsetsToTxnRequest)), write, right{acl.Read, theGroup}),
		needing(naming(r, new(kmsg.TxnOffsetCommitRequest)), write, right{acl.Read, theGroup}, right{acl.Read, theTopic}),
		needing(naming(r, new(kmsg.EndTxnRequest)), write),
		needing(naming(r, new(kmsg.WriteTxnMarkersRequest)), right{acl.Alter, acl.Cluster}),
		needing(naming(r, new(kmsg.WriteTxnMarkersRequest)), right{acl.ClusterAction, acl.Cluster}),
		needing(naming(r, new(kmsg.DescribeTransactionsRequest)), right{acl.Describe, theTransaction}),
		listing(kmsg.NewPtrListTransactionsRequest(), func(resp *kmsg.ListTransactionsResponse) bool { return len(resp.TransactionStates) > 0 },
			right{acl.Describe, theTransaction}),
	}
}

func shareCases(r *accessRig) []accessCase {
	queue := acl.Group("queue")
	as[kmsg.Response](r, admin, naming(r, new(kmsg.AlterShareGroupOffsetsRequest), func(req *kmsg.AlterShareGroupOffsetsRequest) { req.GroupID = "queue" }))
	return []accessCase{
		needing(&kmsg.ShareGroupHeartbeatRequest{GroupID: "queue", MemberID: "m", SubscribedTopicNames: []string{"t"}}, right{acl.Read, queue}, right{acl.Describe, theTopic}),
		needing(naming(r, new(kmsg.ShareGroupDescribeRequest)), right{acl.Describe, theGroup}),
		needing(shareFetchOf(r, 0), right{acl.Read, queue}, right{acl.Read, theTopic}),
		needing(naming(r, new(kmsg.ShareAcknowledgeRequest)), right{acl.Read, theGroup}),
		needing(naming(r, new(kmsg.DescribeShareGroupOffsetsRequest)), right{acl.Describe, theGroup}, right{acl.Describe, theTopic}),
		listing(&kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "queue"}}},
			func(resp *kmsg.DescribeShareGroupOffsetsResponse) bool { return len(resp.Groups[0].Topics) > 0 }, right{acl.Describe, queue}, right{acl.Describe, theTopic}),
		needing(naming(r, new(kmsg.AlterShareGroupOffsetsRequest), func(req *kmsg.AlterShareGroupOffsetsRequest) { req.GroupID = "queue" }),
			right{acl.Read, queue}, right{acl.Read, theTopic}),
		needing(naming(r, new(kmsg.DeleteShareGroupOffsetsRequest), func(req *kmsg.DeleteShareGroupOffsetsRequest) { req.GroupID = "queue" }),
			right{acl.Delete, queue}, right{acl.Read, theTopic}),
	}
}

func shareFetchOf(r *accessRig, epoch int32) *kmsg.ShareFetchRequest {
	return naming(r, new(kmsg.ShareFetchRequest), func(req *kmsg.ShareFetchRequest) {
		req.GroupID, req.ShareSessionEpoch, req.MaxRecords, req.BatchSize = new("queue"), epoch, 10, 10
		req.Topics[0].Partitions[0].AcknowledgementBatches = nil
	})
}
