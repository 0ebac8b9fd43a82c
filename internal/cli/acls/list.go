package acls

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/security/acl"
)

func describe(ctx context.Context, c *client.Client, filter acl.Filter) (bindings []acl.Binding, err error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: filter.Type, ResourceName: filter.Name, ResourcePatternType: filter.Kind, Operation: filter.Operation, PermissionType: filter.Permission,
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, resource := range response.Resources {
		pattern := acl.Pattern{Resource: acl.Resource{Type: resource.ResourceType, Name: resource.ResourceName}, Kind: resource.ResourcePatternType}
		for _, found := range resource.ACLs {
			entry := acl.Entry{Principal: found.Principal, Host: found.Host, Operation: found.Operation, Permission: found.PermissionType}
			bindings = append(bindings, acl.Binding{Pattern: pattern, Entry: entry})
		}
	}
	return bindings, client.Error(response.ErrorCode, response.ErrorMessage)
}

func list(ctx context.Context, c *client.Client, cmd *cobra.Command, targets []target) error {
	var filters []acl.Filter
	for _, each := range targets {
		filters = append(filters, each.filter())
	}
	if filters == nil {
		filters = []acl.Filter{{Type: kmsg.ACLResourceTypeAny, Kind: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny}}
	}
	var bindings []acl.Binding
	for _, filter := range filters {
		found, err := describe(ctx, c, filter)
		if err != nil {
			return err
		}
		bindings = append(bindings, found...)
	}
	slices.SortFunc(bindings, acl.Compare)
	bindings = slices.Compact(bindings)

	out, principals := output.For(cmd), valuesOf(cmd, "principal")
	if len(principals) == 0 {
		return out.Result(rowsOf(bindings), func() { printByPattern(out, bindings) })
	}
	return out.Result(rowsOf(heldBy(bindings, principals...)), func() {
		for _, principal := range principals {
			out.Linef("ACLs for principal `%s`", principal)
			printByPattern(out, heldBy(bindings, principal))
		}
	})
}

func heldBy(bindings []acl.Binding, principals ...string) []acl.Binding {
	return slices.DeleteFunc(slices.Clone(bindings), func(binding acl.Binding) bool { return !slices.Contains(principals, binding.Entry.Principal) })
}

func printByPattern(out output.Printer, sorted []acl.Binding) {
	for i, binding := range sorted {
		if i == 0 || sorted[i-1].Pattern != binding.Pattern {
			out.Linef("Current ACLs for resource `%s`:", binding.Pattern)
		}
		out.Linef("\t%s", binding.Entry)
		if i == len(sorted)-1 || sorted[i+1].Pattern != binding.Pattern {
			out.Linef("")
		}
	}
}
