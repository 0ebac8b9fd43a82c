// Package acl decides what a principal may do, by the rules of Kafka's
// StandardAuthorizer. A [Set] holds the ACLs, and a [Policy] judges by them.
package acl

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
)

// Operation is something that is done to a resource.
type Operation = kmsg.ACLOperation

// The operations. Weir asks for none of the last three, and keeps ACLs that name them.
const (
	All                       = kmsg.ACLOperationAll
	Read                      = kmsg.ACLOperationRead
	Write                     = kmsg.ACLOperationWrite
	Create                    = kmsg.ACLOperationCreate
	Delete                    = kmsg.ACLOperationDelete
	Alter                     = kmsg.ACLOperationAlter
	Describe                  = kmsg.ACLOperationDescribe
	ClusterAction             = kmsg.ACLOperationClusterAction
	DescribeConfigs           = kmsg.ACLOperationDescribeConfigs
	AlterConfigs              = kmsg.ACLOperationAlterConfigs
	IdempotentWrite           = kmsg.ACLOperationIdempotentWrite
	CreateTokens              = kmsg.ACLOperationCreateTokens
	DescribeTokens            = kmsg.ACLOperationDescribeTokens
	TwoPhaseCommit  Operation = 15
)

// The types of pattern that an ACL can have, and its permissions.
const (
	Literal  = kmsg.ACLResourcePatternTypeLiteral
	Prefixed = kmsg.ACLResourcePatternTypePrefixed
	Allow    = kmsg.ACLPermissionTypeAllow
	Deny     = kmsg.ACLPermissionTypeDeny
)

const (
	// Wildcard stands for every host, or as a literal pattern for every name.
	Wildcard = "*"
	// Everyone stands for every principal.
	Everyone = "User:*"
	// MaxTextBytes bounds an ACL's resource name, its principal and its host.
	MaxTextBytes = 1024
)

// Resource is one thing that ACLs protect.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Cluster is the one resource of its type.
var Cluster = Resource{kmsg.ACLResourceTypeCluster, "kafka-cluster"}

// Topic returns the resource of a topic.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group returns the resource of a group of any kind.
func Group(id string) Resource { return Resource{kmsg.ACLResourceTypeGroup, id} }

// TransactionalID returns the resource of a transactional id.
func TransactionalID(id string) Resource { return Resource{kmsg.ACLResourceTypeTransactionalId, id} }

var operationsByType = map[kmsg.ACLResourceType][]Operation{
	kmsg.ACLResourceTypeTopic:           {Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs},
	kmsg.ACLResourceTypeGroup:           {Read, Delete, Describe, DescribeConfigs, AlterConfigs},
	kmsg.ACLResourceTypeCluster:         {Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite},
	kmsg.ACLResourceTypeTransactionalId: {Write, Describe, TwoPhaseCommit},
	kmsg.ACLResourceTypeDelegationToken: {Describe},
	kmsg.ACLResourceTypeUser:            {CreateTokens, DescribeTokens},
}

// Operations lists what can be done to a type of resource. The slice must not be changed.
func Operations(kind kmsg.ACLResourceType) []Operation { return operationsByType[kind] }

// OperationName is the name that Kafka prints.
func OperationName(operation Operation) string {
	if operation == TwoPhaseCommit {
		return "TWO_PHASE_COMMIT" // which kmsg lacks
	}
	return operation.String()
}

// Pattern picks resources: the one of its name, or those whose names begin with it.
type Pattern struct {
	Resource
	Kind kmsg.ACLResourcePatternType
}

// Entry is what an ACL says about the resources of its pattern.
type Entry struct {
	Principal string
	// Host is [Wildcard], an IP address, or a network in CIDR notation.
	Host       string
	Operation  Operation
	Permission kmsg.ACLPermissionType
}

// Binding is one ACL.
type Binding struct {
	Pattern Pattern
	Entry   Entry
}

// String has the form of Kafka's tools, as those of Entry and Binding do.
func (p Pattern) String() string {
	return fmt.Sprintf("ResourcePattern(resourceType=%s, name=%s, patternType=%s)", p.Type, p.Name, p.Kind)
}

func (e Entry) String() string {
	return fmt.Sprintf("(principal=%s, host=%s, operation=%s, permissionType=%s)", e.Principal, e.Host, OperationName(e.Operation), e.Permission)
}

func (b Binding) String() string { return fmt.Sprintf("(pattern=%s, entry=%s)", b.Pattern, b.Entry) }

// Check refuses what cannot be stored as an ACL.
func (b Binding) Check() error {
	pattern, entry := b.Pattern, b.Entry
	switch {
	case Operations(pattern.Type) == nil:
		return invalid("an ACL cannot have the resource type %d (%[1]s)", pattern.Type)
	case pattern.Kind != Literal && pattern.Kind != Prefixed:
		return invalid("an ACL's pattern is LITERAL or PREFIXED, not %d (%[1]s)", pattern.Kind)
	case entry.Operation < All || entry.Operation > TwoPhaseCommit:
		return invalid("an ACL cannot have the operation %d (%[1]s)", entry.Operation)
	case entry.Permission != Allow && entry.Permission != Deny:
		return invalid("an ACL's permission is ALLOW or DENY, not %d (%[1]s)", entry.Permission)
	case max(len(pattern.Name), len(entry.Principal), len(entry.Host)) > MaxTextBytes:
		return invalid("an ACL's resource name, principal and host can each have %d bytes at most", MaxTextBytes)
	case pattern.Type == Cluster.Type && pattern.Name != Cluster.Name:
		return invalid("the cluster's name in an ACL is %s, not %q", Cluster.Name, pattern.Name)
	case pattern.Name == "":
		return invalid("an ACL needs a resource name; %s stands for all", Wildcard)
	case !strings.Contains(entry.Principal, ":"):
		return invalid("the principal %q has no type; write it as in User:alice", entry.Principal)
	case entry.Host == "":
		return invalid("an ACL needs a host; %s stands for all", Wildcard)
	case strings.Contains(entry.Host, "/") && !Network(entry.Host).IsValid():
		return invalid("the host %q is not a network such as 10.0.0.0/8 or 2001:db8::/32", entry.Host)
	}
	return nil
}

func invalid(format string, values ...any) error {
	return errcode.New(kerr.InvalidRequest, format, values...)
}

// Network returns the addresses that an ACL's host names. It is not valid for
// [Wildcard], nor for a host name, which as in Kafka no client ever matches.
func Network(host string) netip.Prefix {
	if address, err := netip.ParseAddr(host); err == nil {
		address = plain(address)
		return netip.PrefixFrom(address, address.BitLen())
	}
	if network, err := netip.ParsePrefix(host); err == nil && !network.Addr().Is4In6() {
		return network
	}
	return netip.Prefix{}
}

// plain gives an IPv4 client of a dual-stack socket its own address.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }
