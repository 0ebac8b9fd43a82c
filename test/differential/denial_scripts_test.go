package differential

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var denialScripts = []func(*session){recordDenials, topicDenials, clusterDenials, groupDenials, consumerDenials, transactionDenials, shareDenials}

// estate is a user that may do everything to what is named open..., describe what is named seen..., and do nothing to the rest.
type estate struct {
	user
	open, seen, hidden, missing partition
}

func newEstate(s *session) estate {
	e := estate{newUser(s, "u"), newPartition(s, "open"), newPartition(s, "seen"), newPartition(s, "hidden"), missingTopic(s).at(0)}
	var rules []rule
	for _, kind := range []kmsg.ACLResourceType{onTopic, onGroup, onTxnID} {
		rules = append(rules, e.rule(mayAll, kind, s.Name("open...")), e.rule(mayDescribe, kind, s.Name("seen...")))
	}
	s.Must(createACLs(rules...))
	return e
}

func (e estate) partitions() []partition { return []partition{e.hidden, e.open, e.seen, e.missing} }

func (e estate) positions() []position {
	return []position{e.hidden.from(0), e.open.from(0), e.seen.from(0), e.missing.from(0)}
}

func (e estate) names() []string {
	return []string{e.hidden.name, e.open.name, e.seen.name, e.missing.name}
}

// forAll joins the topics of the requests that ask makes for each of the estate's partitions.
func forAll[R kmsg.Request](e estate, ask func(partition) R) R {
	joined := ask(e.hidden)
	topics := reflect.ValueOf(joined).Elem().FieldByName("Topics")
	for _, p := range e.partitions()[1:] {
		topics.Set(reflect.AppendSlice(topics, reflect.ValueOf(ask(p)).Elem().FieldByName("Topics")))
	}
	return joined
}

func recordDenials(s *session) {
	e := newEstate(s)
	write := func(p partition) *kmsg.ProduceRequest { return produce(p, plain(s, "a=1")) }
	e.atEachVersion(s, forAll(e, write))
	e.atEachVersion(s, fetch(e.positions()...))
	s.At(kmsg.Fetch, 14, func() { e.Send(edited(fetch(e.positions()...), func(r *kmsg.FetchRequest) { r.ReplicaID = 2 })) })
	e.Send(edited(fetch(e.positions()...), func(r *kmsg.FetchRequest) { r.ReplicaState.ID = 2 }))
	e.atEachVersion(s, forAll(e, func(p partition) *kmsg.ListOffsetsRequest { return listOffsets(p, latest, readUncommitted) }))
	e.atEachVersion(s, forAll(e, func(p partition) *kmsg.OffsetForLeaderEpochRequest { return endOfEpoch(p, 0, -1) }))
	e.atEachVersion(s, forAll(e, func(p partition) *kmsg.DeleteRecordsRequest { return deleteRecords(p, 1) }))
	e.atEachVersion(s, forAll(e, describeProducers), describeProducers(topic{name: "not a name"}.at(0)))

	s.Case("acks=0")
	e.Send(withAcks(0, write(e.hidden)))
	s.Must(fetch(e.hidden.from(0)))

	s.Case("a session outlives its right")
	id := e.Must(inSession(0, 0, fetch(e.open.from(1)))).(*kmsg.FetchResponse).SessionID
	s.Must(createACLs(denying(e.rule(mayRead, onTopic, e.open.name))))
	e.Expect(kerr.TopicAuthorizationFailed, inSession(id, 1, fetch()))
	e.holding(s, e.rule(mayRead, onTopic, e.open.name))
	e.Must(inSession(id, 2, fetch()))
}

func topicDenials(s *session) {
	e := newEstate(s)
	creating := edited(metadata(s.Name("seen-new"), s.Name("hidden-new"), "__consumer_offsets"), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
	e.atEachVersion(s, withOperations(metadata(e.names()...)), creating, metadata(e.hidden.name))
	s.EachVersion(kmsg.Metadata, func(int16) { e.Must(withOperations(kmsg.NewPtrMetadataRequest()), probe.OwnRows) })
	e.Send(withOperations(forAll(e, func(p partition) *kmsg.MetadataRequest {
		return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: p.id}}}
	})))
	e.Send(metadata(s.Name("seen-new")))
	afterHidden := &kmsg.DescribeTopicPartitionsRequestCursor{Topic: e.open.name}
	e.atEachVersion(s, describePartitions(10, nil, e.names()...), describePartitions(1, nil, e.names()...), describePartitions(10, nil, e.hidden.name),
		describePartitions(10, afterHidden, e.names()...), describePartitions(10, afterHidden, e.hidden.name))
	e.Must(describePartitions(2000, nil), probe.OwnRows)

	s.Case("changes")
	s.Must(createACLs(e.rule(kmsg.ACLOperationCreate, onTopic, s.Name("blind..."))))
	s.EachVersion(kmsg.CreateTopics, func(version int16) {
		e.Send(createTopics(s.Name(versioned("blind", version)), 1))
		e.Send(forAll(e, func(p partition) *kmsg.CreateTopicsRequest { return createTopics(p.name, 1) }))
	})
	e.atEachVersion(s, forAll(e, func(p partition) *kmsg.CreatePartitionsRequest { return createPartitions(p.name, 2) }))
	e.atEachVersion(s, deleteTopics(e.hidden.name, e.seen.name, e.missing.name, s.Name("seen-missing")))
	e.Send(forAll(e, func(p partition) *kmsg.DeleteTopicsRequest {
		return &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: p.id}}}
	}))

	s.Case("by rights on the cluster")
	e.holding(s, e.rule(kmsg.ACLOperationCreate, onCluster, clusterName), e.rule(kmsg.ACLOperationDelete, onCluster, clusterName))
	e.Send(createTopics(s.Name("anything"), 1))
	e.Must(deleteTopics(e.hidden.name))
}

func clusterDenials(s *session) {
	e := newEstate(s)
	for _, resource := range []struct {
		kind       kmsg.ConfigResourceType
		name, edit string
	}{
		{topicResource, e.open.name, "retention.ms=5000000"}, {topicResource, e.seen.name, "retention.ms=5000000"}, {topicResource, e.missing.name, "retention.ms=5"},
		{groupResource, e.seen.name, "consumer.session.timeout.ms=50000"}, {brokerResource, "", "log.retention.ms=604800000"}, {brokerResource, "1", "log.retention.ms=604800000"},
	} {
		e.atEachVersion(s, describeConfigs(resource.kind, resource.name, "retention.ms"))
		e.Send(replaceConfigs(resource.kind, resource.name, resource.edit))
		e.Send(setConfigs(resource.kind, resource.name, resource.edit))
	}
	for _, request := range []kmsg.Request{
		describeConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1"), describeConfigs(kmsg.ConfigResourceTypeClientMetrics, "m"),
		&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1},
		new(kmsg.ListConfigResourcesRequest), new(kmsg.DescribeLogDirsRequest), new(kmsg.DescribeClientQuotasRequest),
		reassign(e.open, []int32{ownNode}), listReassignments(e.open), elect(e.open, 0), &kmsg.UnregisterBrokerRequest{BrokerID: unknownNode},
		aclsOf(e.principal), createACLs(e.rule(mayAll, onTopic, "*"), e.rule(mayAll, onGroup, "*")), deleteACLs(aclsOf(e.principal)),
		&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: s.Name("u")}}},
		&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: s.Name("u"), Mechanism: 1}}},
	} {
		e.atEachVersion(s, request)
	}
}

func groupDenials(s *session) {
	e := newEstate(s)
	for _, group := range e.names()[:3] {
		s.Must(commit(group, e.positions()[:3]...))
	}
	for kind := range int8(2) {
		e.atEachVersion(s, &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: e.hidden.name, CoordinatorKeys: e.names()})
	}
	e.Send(&kmsg.FindCoordinatorRequest{CoordinatorType: 2, CoordinatorKeys: []string{e.open.name + ":AAAAAAAAAAAAAAAAAAAAAQ:0"}})
	m := newMember(s, "seen", "m", e.open.name).but(func(m *member) { m.id = "someone" })
	for _, request := range []kmsg.Request{m.joinRequest(), m.sync(), m.heartbeat(), m.leave(), new(kmsg.ListGroupsRequest)} {
		e.atEachVersion(s, request)
	}
	e.atEachVersion(s, edited(describeGroups(e.names()...), func(r *kmsg.DescribeGroupsRequest) { r.IncludeAuthorizedOperations = true }))
	e.atEachVersion(s, commit(e.seen.name, e.positions()...), commit(e.open.name, e.positions()...), commit(e.open.name, e.hidden.from(5)))
	e.atEachVersion(s, committed(e.hidden.name, e.partitions()...), committed(e.seen.name, e.partitions()...), committed(e.seen.name, e.hidden))
	s.EachVersion(kmsg.OffsetFetch, func(version int16) {
		if version >= 2 {
			e.Send(edited(committed(e.seen.name), func(r *kmsg.OffsetFetchRequest) { r.Groups = append(r.Groups, committed(e.hidden.name).Groups...) }))
		}
	})
	e.atEachVersion(s, deleteOffsets(e.seen.name, e.open), deleteOffsets(e.open.name, e.partitions()...), deleteOffsets(s.Name("open-missing"), e.hidden))
	e.atEachVersion(s, deleteGroups(append(e.names(), e.hidden.name)...))
}

func consumerDenials(s *session) {
	e := newEstate(s)
	e.atEachVersion(s, newConsumer(s, "seen", "a", e.open.topic).joinRequest(), newConsumer(s, "open", "a", e.open.topic, e.hidden.topic).joinRequest())
	reconcile([]*consumer{newConsumer(s, "seen-mixed", "b", e.seen.topic, e.hidden.topic)})
	reconcile([]*consumer{newConsumer(s, "seen-plain", "c", e.seen.topic)})
	e.atEachVersion(s, edited(describeConsumerGroups(s.Name("seen-mixed"), s.Name("seen-plain"), s.Name("seen-missing"), e.hidden.name),
		func(r *kmsg.ConsumerGroupDescribeRequest) { r.IncludeAuthorizedOperations = true }))

	s.Case("a regular expression")
	c := newConsumer(s, "open-regex", "d")
	c.obey(e.Ask(edited(c.joinRequest(), func(r *kmsg.ConsumerGroupHeartbeatRequest) { r.SubscribedTopicRegex = new(s.Name(".*")) })))
	s.Eventually("an assignment", func() bool {
		c.obey(e.Ask(c.owning()))
		return c.partitionCount() > 0
	})
	s.Note("partitions", c.partitionCount())
}

func transactionDenials(s *session) {
	e := newEstate(s)
	foreign, own := newProducer(s, "seen"), newProducer(s, "open")
	e.atEachVersion(s, foreign.reinit())
	e.atEachVersion(s, forAll(e, func(p partition) *kmsg.ProduceRequest { return foreign.write(s, p, 0, "a=1") }))
	e.atEachVersion(s, foreign.addPartitions(e.open), own.addPartitions(append(e.partitions(), e.open.at(7))...))
	e.atEachVersion(s, foreign.addOffsets(e.open.name), own.addOffsets(e.seen.name))
	e.atEachVersion(s, foreign.commitOffsets(commit(e.open.name, e.positions()...)), own.commitOffsets(commit(e.seen.name, e.positions()...)),
		own.commitOffsets(commit(e.open.name, e.hidden.from(0))))
	e.atEachVersion(s, foreign.end(commits))
	e.atEachVersion(s, &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: own.id, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: e.open.name, Partitions: []int32{0}}},
	}}})

	s.Case("listed")
	e.Send(own.commitOffsets(commit(e.open.name, e.positions()...)))
	s.Must(foreign.write(s, e.hidden, 0, "a=1"))
	s.Must(foreign.write(s, e.seen, 0, "a=1"))
	newProducer(s, "hidden")
	e.atEachVersion(s, &kmsg.DescribeTransactionsRequest{TransactionalIDs: e.names()})
	e.atEachVersion(s, kmsg.NewPtrListTransactionsRequest())
	foreign.finish(s, aborts)
	own.finish(s, aborts)
}

func shareDenials(s *session) {
	e := newEstate(s)
	fill(s, e.open, threePairs[0])
	outsider, w := newWorker(s, "seen", "o", e.open), newQueue(s, "open", e.open)
	newQueue(s, "seen-mixed", e.hidden)
	e.atEachVersion(s, outsider.heartbeat(0, e.open.name), w.heartbeat(0, e.open.name, e.hidden.name))
	e.atEachVersion(s, outsider.look())
	e.atEachVersion(s, outsider.acknowledge(ack(0, 0, accept)))
	e.Send(edited(describeShareGroups(w.group, s.Name("seen-mixed"), e.hidden.name), func(r *kmsg.ShareGroupDescribeRequest) { r.IncludeAuthorizedOperations = true }), shareEpochs)

	s.Case("a session outlives its right")
	w.Client = e.Client
	w.awaitRecords()
	s.Must(createACLs(denying(e.rule(mayRead, onTopic, e.open.name))))
	e.Expect(kerr.TopicAuthorizationFailed, edited(w.look(), func(r *kmsg.ShareFetchRequest) { r.Topics = nil }))
	e.Expect(kerr.TopicAuthorizationFailed, w.look(ack(0, 0, accept)))
	e.Expect(kerr.TopicAuthorizationFailed, w.acknowledge(ack(1, 1, accept)))

	s.Case("offsets")
	idle, other := s.Name("open-idle"), newPartition(s, "open-other")
	s.Must(alterShareOffsets(idle, e.hidden.from(0), e.seen.from(0), other.from(0)))
	e.atEachVersion(s, alterShareOffsets(e.seen.name, other.from(0)), alterShareOffsets(idle, e.hidden.from(0), e.missing.from(0), other.from(0)))
	e.atEachVersion(s, shareOffsets(e.hidden.name), shareOffsets(idle), shareOffsets(idle, e.hidden, e.seen, e.missing), shareOffsets(idle, e.hidden))
	e.atEachVersion(s, deleteShareOffsets(e.seen.name, other.topic), deleteShareOffsets(idle, e.hidden.topic, e.missing.topic, other.topic))
}
