package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

var aclScripts = []func(*session){aclVersions, aclFilters, badACLs, aclDecisions, idempotentWriters}

var aclDifferences = []*deliberate{
	{
		"How the authorizer's settings are described", "only those that are set, and without a type", "as any other setting; `super.users` is hidden in both",
		anyOf(`^configTables .*Configs\[allow\.everyone.*: absent -> `, `Configs\[super\.users\]\.ConfigType`),
	},
	{
		"An ACL or a filter with a resource type, pattern type, operation or permission that it cannot have",
		"often closes the connection, or fails the whole request", "INVALID_REQUEST for that one",
		anyOf(`^badACLs \(an impossible`),
	},
	{
		"ShareFetch or ShareAcknowledge with an unknown topic id, while ACLs are on", "UNKNOWN_SERVER_ERROR for the whole request",
		"UNKNOWN_TOPIC_ID for that topic, as both answer without ACLs",
		anyOf(`^shareFetchPartitions \(an unknown partition, 0\)`, `^shareAcknowledgeVersions \(another partition, 1\)`),
	},
	{
		"AlterShareGroupOffsets for a topic that the client may not read", "sends the topic's id, and so shows that it exists", "sends no id",
		anyOf(`^shareDenials .*AlterShareGroupOffsets.*TopicID: <id of .* -> <zero id>`),
	},
}

func aclVersions(s *session) {
	u := user{principal: "User:" + s.Name("u")}
	rules := []rule{
		u.rule(mayRead, onTopic, s.Name("a")), denying(u.rule(mayWrite, onTopic, s.Name("a"))), u.rule(mayAll, onGroup, s.Name("...")),
		u.rule(mayDescribe, onCluster, clusterName), fromHost("10.0.0.1", u.rule(kmsg.ACLOperation(15), onTxnID, "*")),
		u.rule(mayDescribe, kmsg.ACLResourceTypeDelegationToken, "t"), u.rule(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, "User:x"),
	}
	s.EachVersion(kmsg.CreateACLs, func(version int16) {
		s.Pin(kmsg.DescribeACLs, version)
		s.Pin(kmsg.DeleteACLs, version)
		s.Must(aclsOf(u.principal))
		s.Must(createACLs(append(rules, rules[0])...))
		s.Must(createACLs(rules[1]))
		s.Must(aclsOf(u.principal))
		s.Must(deleteACLs(aclsOf(u.principal), edited(aclsOf(u.principal), func(f *kmsg.DescribeACLsRequest) { f.ResourceType = onTopic })))
		s.Must(deleteACLs(aclsOf(u.principal)))
		s.Must(createACLs())
		s.Must(deleteACLs())
	})
}

func aclFilters(s *session) {
	u := user{principal: "User:" + s.Name("u")}
	u.holding(s, u.rule(mayRead, onTopic, "*"), u.rule(mayWrite, onTopic, s.Name("a")), u.rule(mayAll, onTopic, s.Name("ab...")),
		denying(u.rule(mayRead, onTopic, s.Name("abc"))), fromHost("10.0.0.0/8", u.rule(mayRead, onGroup, s.Name("abc..."))))
	for kind := kmsg.ACLResourcePatternTypeAny; kind <= prefixed; kind++ {
		for _, name := range []*string{nil, new("*"), new(s.Name("a")), new(s.Name("ab")), new(s.Name("abc")), new("")} {
			for _, resourceType := range []kmsg.ACLResourceType{kmsg.ACLResourceTypeAny, onTopic} {
				s.Must(edited(aclsOf(u.principal), func(f *kmsg.DescribeACLsRequest) {
					f.ResourceType, f.ResourcePatternType, f.ResourceName = resourceType, kind, name
				}))
			}
		}
	}
	for _, narrow := range []func(*kmsg.DescribeACLsRequest){
		func(f *kmsg.DescribeACLsRequest) { f.Host = new("10.0.0.1") },
		func(f *kmsg.DescribeACLsRequest) { f.Host = new("10.0.0.0/8") },
		func(f *kmsg.DescribeACLsRequest) { f.Operation = mayDescribe },
		func(f *kmsg.DescribeACLsRequest) { f.Operation = mayAll },
		func(f *kmsg.DescribeACLsRequest) { f.PermissionType = deny },
		func(f *kmsg.DescribeACLsRequest) { f.Host = new("*") },
	} {
		s.Must(edited(aclsOf(u.principal), narrow))
		s.Must(deleteACLs(edited(aclsOf(u.principal), narrow)))
	}
}

func badACLs(s *session) {
	u := user{principal: "User:" + s.Name("u")}
	good := u.rule(mayRead, onTopic, s.Name("t"))
	for _, bad := range []rule{
		u.rule(mayRead, onTopic, ""), u.rule(mayAll, onCluster, "other"), u.rule(mayAll, onCluster, "*"), u.rule(mayAll, onCluster, "kafka..."),
		user{principal: "nobody"}.rule(mayRead, onTopic, s.Name("t")), user{}.rule(mayRead, onTopic, s.Name("t")),
		fromHost("", good), fromHost("10.0.0.0/33", good), fromHost("host/8", good), fromHost("/", good), fromHost("::1/129", good),
		fromHost("localhost", good), fromHost("10.1.2.3/8", good), fromHost("2001:db8::/32", good), u.rule(mayWrite, onGroup, s.Name("g")),
	} {
		s.Send(createACLs(bad))
	}
	s.Send(createACLs(good, u.rule(mayRead, onTopic, "")))
	s.Must(deleteACLs(aclsOf(u.principal)))

	s.Case("an impossible operation")
	for _, operation := range []kmsg.ACLOperation{kmsg.ACLOperationUnknown, kmsg.ACLOperationAny, 99} {
		s.Send(createACLs(u.rule(operation, onTopic, s.Name("t"))))
		s.Send(deleteACLs(edited(aclsOf(u.principal), func(f *kmsg.DescribeACLsRequest) { f.Operation = operation })))
	}
}

// aclDecisions reads what each set of ACLs allows from the fields of authorized operations.
func aclDecisions(s *session) {
	u, name := newUser(s, "u"), newTopic(s, "orders", 1).name
	everything, everyone := u.rule(mayAll, onTopic, "*"), user{principal: "User:*"}
	sets := [][]rule{
		{u.rule(mayRead, onTopic, s.Name("ord...")), u.rule(mayWrite, onTopic, name+"..."), u.rule(mayAll, onTopic, name+"2...")},
		{u.rule(mayAll, onTopic, s.Name("ord")), u.rule(mayAll, onTopic, "*..."), u.rule(mayAll, onGroup, name)},
		{everything, denying(u.rule(mayAll, onTopic, s.Name("...")))},
		{everything, denying(fromHost("127.0.0.1", u.rule(mayRead, onTopic, name))), denying(fromHost("127.0.0.2", u.rule(mayWrite, onTopic, name)))},
		{fromHost("127.0.0.0/8", u.rule(mayRead, onTopic, name)), fromHost("10.0.0.0/8", u.rule(mayWrite, onTopic, name)), fromHost("localhost", everything)},
	}
	for operation := mayAll; operation <= kmsg.ACLOperationIdempotentWrite; operation++ {
		onBoth := []rule{u.rule(operation, onTopic, name), u.rule(operation, onCluster, clusterName)}
		sets = append(sets, onBoth, []rule{everything, u.rule(mayAll, onCluster, clusterName), denying(onBoth[0]), denying(onBoth[1])})
	}
	for _, rules := range sets {
		u.holding(s, rules...)
		u.Send(withOperations(metadata(name)))
		u.Send(&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1})
	}
	s.Case("everyone")
	u.holding(s, everyone.rule(mayAll, onTopic, name), denying(u.rule(mayWrite, onTopic, name)))
	u.Must(withOperations(metadata(name)))
	s.Must(deleteACLs(edited(aclsOf(everyone.principal), func(f *kmsg.DescribeACLsRequest) { f.ResourceName = &name })))
}

func idempotentWriters(s *session) {
	u := newUser(s, "u")
	for _, rules := range [][]rule{
		nil,
		{u.rule(kmsg.ACLOperationIdempotentWrite, onCluster, clusterName)},
		{u.rule(mayRead, onTopic, "*"), u.rule(mayWrite, onTxnID, "*")},
		{u.rule(mayWrite, onTopic, s.Name("t"))},
		{u.rule(mayAll, onTopic, s.Name("t...")), denying(u.rule(mayWrite, onTopic, s.Name("t")))},
		{u.rule(mayWrite, onTopic, s.Name("two")), denying(u.rule(mayWrite, onTopic, s.Name("t...")))},
		{u.rule(mayWrite, onTopic, s.Name("t")), denying(u.rule(mayAll, onTopic, "*"))},
	} {
		u.holding(s, rules...)
		u.Until(initProducer(nil, unhurriedMillis), loaded)
	}
}
