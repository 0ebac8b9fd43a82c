package acls

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/security/acl"
)

// target is a pattern that the command line names, and the entries that it gives it.
type target struct {
	pattern acl.Pattern
	entries []acl.Entry
}

// filter picks every ACL of the target's pattern.
func (t target) filter() acl.Filter {
	return acl.Filter{Type: t.pattern.Type, Name: &t.pattern.Name, Kind: t.pattern.Kind, Operation: kmsg.ACLOperationAny, Permission: kmsg.ACLPermissionTypeAny}
}

var resourceFlags = []struct {
	name, usage string
	kind        kmsg.ACLResourceType
}{
	{"topic", "a `TOPIC`, or * for all", kmsg.ACLResourceTypeTopic},
	{"group", "a `GROUP`, or * for all", kmsg.ACLResourceTypeGroup},
	{"transactional-id", "a transactional `ID`, or * for all", kmsg.ACLResourceTypeTransactionalId},
	{"delegation-token", "a delegation token's `ID`, or * for all", kmsg.ACLResourceTypeDelegationToken},
	{"user-principal", "a `PRINCIPAL` for whom delegation tokens are made", kmsg.ACLResourceTypeUser},
}

func addResourceFlags(cmd *cobra.Command) {
	for _, flag := range resourceFlags {
		cmd.Flags().StringArray(flag.name, nil, flag.usage+"; repeatable")
	}
	cmd.Flags().Bool("cluster", false, "the cluster itself")
	cmd.Flags().String("resource-pattern-type", "literal",
		"`TYPE` of the names: literal or prefixed; to list or remove also any, or match for every ACL that covers the name")
}

func addEntryFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, permission := range []string{"allow", "deny"} {
		flags.StringArray(permission+"-principal", nil, "a `PRINCIPAL` to "+permission+", such as User:alice, or User:* for all; repeatable")
		flags.StringArray(permission+"-host", []string{acl.Wildcard}, "an IP `ADDRESS` or network from which to "+permission+" them; repeatable")
	}
	flags.StringArray("operation", []string{"All"}, "an `OPERATION`, such as Read, Write, Describe or AlterConfigs; repeatable")
	flags.Bool("producer", false, "what a producer needs: Write, Describe and Create on the topics, and Write and Describe on the transactional ids")
	flags.Bool("idempotent", false, "with --producer, also IdempotentWrite on the cluster")
	flags.Bool("consumer", false, "what a consumer needs: Read and Describe on the topics, and Read on the groups")
}

// valuesOf returns a repeatable flag's values, trimmed, sorted and each once.
func valuesOf(cmd *cobra.Command, flag string) []string {
	values := slices.Clone(cmd.Flag(flag).Value.(pflag.SliceValue).GetSlice())
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func readTargets(cmd *cobra.Command) (targets []target, err error) {
	patterns, err := readPatterns(cmd)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		operations, err := readOperations(cmd, pattern.Type)
		if err != nil {
			return nil, err
		}
		if operations == nil {
			output.For(cmd).Warnf("%s is left out, as the role that was given needs nothing of it", pattern)
			continue
		}
		entries := slices.Concat(readEntries(cmd, "allow", acl.Allow, operations), readEntries(cmd, "deny", acl.Deny, operations))
		for _, entry := range entries {
			if err := (acl.Binding{Pattern: pattern, Entry: entry}).Check(); err != nil && command.Has(cmd, "add") {
				return nil, command.Usagef("%s", err.Error())
			}
		}
		targets = append(targets, target{pattern, entries})
	}
	return targets, nil
}

func readPatterns(cmd *cobra.Command) (patterns []acl.Pattern, err error) {
	text := cmd.Flag("resource-pattern-type").Value.String()
	kind, err := kmsg.ParseACLResourcePatternType(text)
	switch {
	case err != nil:
		return nil, command.Usagef("--resource-pattern-type must be literal, prefixed, any or match, not %q", text)
	case command.Has(cmd, "add") && kind != acl.Literal && kind != acl.Prefixed:
		return nil, command.Usagef("an ACL's --resource-pattern-type is literal or prefixed; %s only picks ACLs to list or remove", text)
	}
	for _, flag := range resourceFlags {
		for _, name := range valuesOf(cmd, flag.name) {
			patterns = append(patterns, acl.Pattern{Resource: acl.Resource{Type: flag.kind, Name: name}, Kind: kind})
		}
	}
	if command.Has(cmd, "cluster", "idempotent") {
		patterns = append(patterns, acl.Pattern{Resource: acl.Cluster, Kind: acl.Literal})
	}
	return patterns, nil
}

// roles are the operations that a flag stands for, by type of resource.
var roles = map[string]map[kmsg.ACLResourceType][]acl.Operation{
	"producer":   {kmsg.ACLResourceTypeTopic: {acl.Write, acl.Describe, acl.Create}, kmsg.ACLResourceTypeTransactionalId: {acl.Write, acl.Describe}},
	"idempotent": {kmsg.ACLResourceTypeCluster: {acl.IdempotentWrite}},
	"consumer":   {kmsg.ACLResourceTypeTopic: {acl.Read, acl.Describe}, kmsg.ACLResourceTypeGroup: {acl.Read}},
}

func readOperations(cmd *cobra.Command, kind kmsg.ACLResourceType) (operations []acl.Operation, err error) {
	if given := command.Given(cmd, "producer", "idempotent", "consumer"); len(given) > 0 {
		for _, role := range given {
			operations = append(operations, roles[role][kind]...)
		}
		return slices.Compact(slices.Sorted(slices.Values(operations))), nil
	}
	possible := append([]acl.Operation{acl.All}, acl.Operations(kind)...)
	var names []string
	for _, operation := range possible {
		names = append(names, acl.OperationName(operation))
	}
	for _, text := range valuesOf(cmd, "operation") {
		i := slices.IndexFunc(names, func(name string) bool {
			return strings.EqualFold(strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(text, "_", ""))
		})
		if i < 0 {
			return nil, command.Usagef("the operations on a %s are %s, and not %q", kind, strings.Join(names, ", "), text)
		}
		operations = append(operations, possible[i])
	}
	return slices.Compact(slices.Sorted(slices.Values(operations))), nil
}

func readEntries(cmd *cobra.Command, flagPrefix string, permission kmsg.ACLPermissionType, operations []acl.Operation) (entries []acl.Entry) {
	for _, principal := range valuesOf(cmd, flagPrefix+"-principal") {
		for _, host := range valuesOf(cmd, flagPrefix+"-host") {
			for _, operation := range operations {
				entries = append(entries, acl.Entry{Principal: principal, Host: host, Operation: operation, Permission: permission})
			}
		}
	}
	return entries
}
