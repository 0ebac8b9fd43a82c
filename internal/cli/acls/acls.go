// Package acls is the command that adds, removes and lists ACLs, as kafka-acls.sh does.
package acls

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/security/acl"
)

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acls",
		Short: "Add, remove and list ACLs",
		Example: `  weir acls --add --allow-principal User:shop --producer --topic orders
  weir acls --add --allow-principal User:billing --consumer --topic orders --group billing
  weir acls --list --topic orders --resource-pattern-type match
  weir acls --remove --allow-principal User:shop --operation Create --topic orders`,
	}
	flags := cmd.Flags()
	flags.Bool("add", false, "add ACLs")
	flags.Bool("remove", false, "remove ACLs; without a principal, all those of the resources")
	flags.Bool("list", false, "list ACLs; without a resource, all of them")
	addResourceFlags(cmd)
	addEntryFlags(cmd)
	flags.StringArray("principal", nil, "list only the ACLs of this `PRINCIPAL`; repeatable")
	flags.Bool("force", false, "remove without asking")
	output.AddJSONFlag(cmd)
	connection := client.AddFlags(cmd)
	connection.AddController()

	cmd.RunE = func(*cobra.Command, []string) error {
		action, err := command.OneOf(cmd, "add", "remove", "list")
		if err := command.FirstError(err, checkFlags(cmd)); err != nil {
			return err
		}
		targets, err := readTargets(cmd)
		if err != nil {
			return err
		}
		work := map[string]func(context.Context, *client.Client, *cobra.Command, []target) error{"add": add, "remove": remove, "list": list}[action]
		if action == "remove" && !command.Has(cmd, "force") { // before connecting, so that thinking is not timed
			targets, err = confirmed(cmd, targets)
			if err != nil {
				return err
			}
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error { return work(ctx, c, cmd, targets) })
	}
	return cmd
}

func checkFlags(cmd *cobra.Command) error {
	checks := []error{
		command.OnlyWith(cmd, "add|remove", "producer", "consumer", "operation", "allow-principal", "deny-principal"),
		command.OnlyWith(cmd, "list", "principal"),
		command.OnlyWith(cmd, "producer", "idempotent"),
		command.OnlyWith(cmd, "topic", "producer", "consumer"),
		command.OnlyWith(cmd, "group", "consumer"),
		// Kafka's tool ignores these without a principal, and then removes every ACL of the resource.
		command.OnlyWith(cmd, "allow-principal", "allow-host", "producer", "consumer"),
		command.OnlyWith(cmd, "deny-principal", "deny-host"),
		command.OnlyWith(cmd, "allow-principal|deny-principal", "add", "operation"),
	}
	for _, role := range []string{"producer", "consumer"} {
		checks = append(checks, command.AtMostOne(cmd, role, "operation"), command.AtMostOne(cmd, role, "deny-principal"))
	}
	if !command.Has(cmd, "list", "topic", "group", "cluster", "transactional-id", "delegation-token", "user-principal") {
		checks = append(checks, command.Usagef("name a resource with --topic, --group, --cluster or --transactional-id"))
	}
	return command.FirstError(checks...)
}

type row struct {
	ResourceType string `json:"resource_type"`
	ResourceName string `json:"resource_name"`
	PatternType  string `json:"pattern_type"`
	Principal    string `json:"principal"`
	Host         string `json:"host"`
	Operation    string `json:"operation"`
	Permission   string `json:"permission"`
}

func rowsOf(bindings []acl.Binding) (rows []row) {
	for _, binding := range bindings {
		pattern, entry := binding.Pattern, binding.Entry
		rows = append(rows, row{
			pattern.Type.String(), pattern.Name, pattern.Kind.String(), entry.Principal, entry.Host, acl.OperationName(entry.Operation), entry.Permission.String(),
		})
	}
	return rows
}

// printEntries indents the first entry by a space more than the rest, as Kafka's tool does.
func printEntries(linef func(string, ...any), entries []acl.Entry) {
	indent := " "
	for _, entry := range entries {
		linef(indent+"\t%s", entry)
		indent = ""
	}
}
