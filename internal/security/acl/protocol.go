package acl

import "github.com/twmb/franz-go/pkg/kmsg"

// Created returns the ACL of a row of CreateAcls.
func Created(row kmsg.CreateACLsRequestCreation) Binding {
	return Binding{
		Pattern{Resource{row.ResourceType, row.ResourceName}, row.ResourcePatternType},
		Entry{row.Principal, row.Host, row.Operation, row.PermissionType},
	}
}

// Creation is the inverse of [Created].
func (b Binding) Creation() kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: b.Pattern.Type, ResourceName: b.Pattern.Name, ResourcePatternType: b.Pattern.Kind,
		Principal: b.Entry.Principal, Host: b.Entry.Host, Operation: b.Entry.Operation, PermissionType: b.Entry.Permission,
	}
}

// Deleting returns the filter of a row of DeleteAcls.
func Deleting(row kmsg.DeleteACLsRequestFilter) Filter {
	return Filter{row.ResourceType, row.ResourceName, row.ResourcePatternType, row.Principal, row.Host, row.Operation, row.PermissionType}
}

// Deletion is the inverse of [Deleting].
func (f Filter) Deletion() kmsg.DeleteACLsRequestFilter {
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: f.Type, ResourceName: f.Name, ResourcePatternType: f.Kind,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.Permission,
	}
}

// Only returns the filter that picks this ACL and no other.
func (b Binding) Only() Filter {
	return Filter{b.Pattern.Type, &b.Pattern.Name, b.Pattern.Kind, &b.Entry.Principal, &b.Entry.Host, b.Entry.Operation, b.Entry.Permission}
}
