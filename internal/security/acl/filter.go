package acl

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Filter picks ACLs to describe or delete. A nil text, like the value ANY, picks all.
type Filter struct {
	Type kmsg.ACLResourceType
	Name *string
	// Kind is MATCH for the patterns that cover the resource of that name.
	Kind       kmsg.ACLResourcePatternType
	Principal  *string
	Host       *string
	Operation  Operation
	Permission kmsg.ACLPermissionType
}

// Check refuses a filter that holds a number without a meaning.
func (f Filter) Check() error {
	switch {
	case f.Type != kmsg.ACLResourceTypeAny && Operations(f.Type) == nil:
		return invalid("there is no resource type %d", f.Type)
	case f.Kind < kmsg.ACLResourcePatternTypeAny || f.Kind > Prefixed:
		return invalid("there is no pattern type %d", f.Kind)
	case f.Operation < kmsg.ACLOperationAny || f.Operation > TwoPhaseCommit:
		return invalid("there is no operation %d", f.Operation)
	case f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > Allow:
		return invalid("there is no permission type %d", f.Permission)
	}
	return nil
}

// Matches reports whether the filter picks an ACL.
func (f Filter) Matches(binding Binding) bool {
	entry := binding.Entry
	return f.matchesPattern(binding.Pattern) && isOrNil(f.Principal, entry.Principal) && isOrNil(f.Host, entry.Host) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == entry.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == entry.Permission)
}

func (f Filter) matchesPattern(pattern Pattern) bool {
	switch {
	case f.Type != kmsg.ACLResourceTypeAny && f.Type != pattern.Type:
		return false
	case f.Kind != kmsg.ACLResourcePatternTypeMatch:
		return (f.Kind == kmsg.ACLResourcePatternTypeAny || f.Kind == pattern.Kind) && isOrNil(f.Name, pattern.Name)
	case pattern.Kind == Prefixed:
		return f.Name == nil || strings.HasPrefix(*f.Name, pattern.Name)
	default:
		return pattern.Name == Wildcard || isOrNil(f.Name, pattern.Name)
	}
}

func isOrNil(wanted *string, text string) bool { return wanted == nil || *wanted == text }
