package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

const (
	onTopic, onGroup      = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	onCluster, onTxnID    = kmsg.ACLResourceTypeCluster, kmsg.ACLResourceTypeTransactionalId
	literal, prefixed     = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny           = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	mayAll, mayRead       = kmsg.ACLOperationAll, kmsg.ACLOperationRead
	mayWrite, mayDescribe = kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe
	clusterName           = "kafka-cluster"
)

type rule = kmsg.CreateACLsRequestCreation

// user is a client of the SASL listener, where ACLs apply.
type user struct {
	*probe.Client
	principal string
}

func newUser(s *session, name string) user { return user{s.NewUser(name), "User:" + s.Name(name)} }

// rule allows the user an operation on a resource, or on those that begin with a name that ends in "...".
func (u user) rule(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) rule {
	made := rule{ResourceType: kind, ResourceName: name, ResourcePatternType: literal, Principal: u.principal, Host: "*", Operation: operation, PermissionType: allow}
	if prefix, isPrefix := strings.CutSuffix(name, "..."); isPrefix {
		made.ResourceName, made.ResourcePatternType = prefix, prefixed
	}
	return made
}

func denying(r rule) rule {
	r.PermissionType = deny
	return r
}

func fromHost(host string, r rule) rule {
	r.Host = host
	return r
}

func createACLs(rules ...rule) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: rules}
}

func aclsOf(principal string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Principal: &principal, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func deleteACLs(filters ...*kmsg.DescribeACLsRequest) *kmsg.DeleteACLsRequest {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
		})
	}
	return request
}

// holding gives the user these ACLs in place of those that it had.
func (u user) holding(s *session, rules ...rule) {
	s.Must(deleteACLs(aclsOf(u.principal)))
	if len(rules) > 0 {
		s.Must(createACLs(rules...))
	}
}

// atEachVersion sends requests of one API.
func (u user) atEachVersion(s *session, requests ...kmsg.Request) {
	key := kmsg.Key(requests[0].Key())
	s.EachVersion(key, func(version int16) {
		for _, request := range requests {
			if key != kmsg.Produce || version >= firstProduceVersion {
				u.Send(request)
			}
		}
	})
}

func withOperations(request *kmsg.MetadataRequest) *kmsg.MetadataRequest {
	request.IncludeTopicAuthorizedOperations, request.IncludeClusterAuthorizedOperations = true, true
	return request
}
