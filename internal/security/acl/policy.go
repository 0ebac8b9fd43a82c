package acl

import (
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Subject is who asks, and from where.
type Subject struct {
	Principal string
	Address   netip.Addr
}

// Policy is the ACLs in force, and what holds where there are none.
type Policy struct {
	ACLs Set
	// AllowWithoutACLs opens the resources that no pattern covers.
	AllowWithoutACLs bool
}

// Decision is the answer to one question, and its ground.
type Decision struct {
	Allowed bool
	// By is the ACL that denied or allowed. It is zero where none applied.
	By Binding
}

// Decide lets any ACL that denies beat every ACL that allows.
func (p Policy) Decide(subject Subject, operation Operation, resource Resource) Decision {
	var by Binding
	covered := false
	p.ACLs.eachPattern(resource, func(pattern Pattern) {
		covered = true
		p.ACLs.eachEntry(pattern, subject, func(entry Entry) {
			if by.Entry.Permission != Deny && entry.speaksOf(operation) {
				by = Binding{pattern, entry}
			}
		})
	})
	return Decision{Allowed: by.Entry.Permission == Allow || !covered && p.AllowWithoutACLs, By: by}
}

// speaksOf applies the implied operations, which only an ACL that allows has.
func (e Entry) speaksOf(operation Operation) bool {
	switch {
	case e.Operation == operation || e.Operation == All:
		return true
	case e.Permission == Deny:
		return false
	case operation == Describe:
		return e.Operation == Read || e.Operation == Write || e.Operation == Delete || e.Operation == Alter
	default:
		return operation == DescribeConfigs && e.Operation == AlterConfigs
	}
}

// Operations returns what a subject may do to a resource, with one bit for each operation.
func (p Policy) Operations(subject Subject, resource Resource) (bits int32) {
	for _, operation := range Operations(resource.Type) {
		if p.Decide(subject, operation, resource).Allowed {
			bits |= 1 << operation
		}
	}
	return bits
}

// AllowsSome reports whether there could be a resource of a type to which a subject may do something.
func (p Policy) AllowsSome(subject Subject, operation Operation, kind kmsg.ACLResourceType) bool {
	// No pattern but the wildcard covers the empty name, so it stands for the names that ACLs do not mention.
	allowed := p.Decide(subject, operation, Resource{Type: kind}).Allowed
	p.ACLs.tree.Ascend(stored{Binding: Binding{Pattern: Pattern{Resource: Resource{Type: kind}}}}, func(next stored) bool {
		if allowed || next.Pattern.Type != kind {
			return false
		}
		if entry := next.Entry; entry.Permission == Allow && (entry.Principal == subject.Principal || entry.Principal == Everyone) {
			example := next.Pattern.Resource
			if next.Pattern.Kind == Prefixed {
				example.Name += "\x00" // past an ACL that denies only the name that equals the prefix
			}
			allowed = p.Decide(subject, operation, example).Allowed
		}
		return true
	})
	return allowed
}
