// Package configs is the command that shows and changes the settings of topics, brokers, groups and users, as
// kafka-configs.sh does.
package configs

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// entityType is a kind of thing that has settings.
type entityType struct {
	singular string // also the name of its flag; --entity-type takes the plural
	resource kmsg.ConfigResourceType
	dynamic  kmsg.ConfigSource // the source of what was set on the entity itself
	names    func(context.Context, *client.Client) ([]string, error)
}

func (e entityType) plural() string { return e.singular + "s" }

var entityTypes = []entityType{
	{"topic", kmsg.ConfigResourceTypeTopic, kmsg.ConfigSourceDynamicTopicConfig, topicNames},
	{"broker", kmsg.ConfigResourceTypeBroker, kmsg.ConfigSourceDynamicBrokerConfig, brokerNames},
	{"group", kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigSourceGroupConfig, groupNames},
	{singular: "user"}, // whose credentials have APIs of their own
}

// brokerDefaults is the name under which the settings of all brokers are kept.
const brokerDefaults = ""

type tool struct {
	cmd *cobra.Command
	out output.Printer

	kind  entityType
	name  string
	named bool // false selects every entity of the kind
}

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "configs",
		Short: "Show and change the settings of topics, brokers, groups and users",
		Example: `  weir configs --describe --topic orders --all
  weir configs --alter --topic orders --add-config 'retention.ms=3600000,cleanup.policy=[compact,delete]'
  weir configs --alter --group workers --add-config share.auto.offset.reset=earliest
  weir configs --alter --user ann --add-config 'SCRAM-SHA-512=[password=secret]'`,
	}
	t := &tool{cmd: cmd, out: output.For(cmd)}
	flags := cmd.Flags()
	flags.Bool("describe", false, "print the settings that were changed while the cluster ran")
	flags.Bool("all", false, "with --describe, print every setting")
	flags.Bool("alter", false, "change settings")
	flags.String("entity-type", "", "the `TYPE` to work on: topics, brokers, groups or users")
	flags.String("entity-name", "", "the `NAME` of the topic, group or user, or the id of the broker")
	flags.Bool("entity-default", false, "work on the defaults of all brokers")
	for _, kind := range entityTypes {
		flags.String(kind.singular, "", "short for --entity-type "+kind.plural()+" --entity-name `NAME`")
	}
	flags.Bool("broker-defaults", false, "short for --entity-type brokers --entity-default")
	flags.StringArray("add-config", nil, "settings to set, as `KEY=VALUE,...`; put a value that has commas in [brackets]")
	flags.String("add-config-file", "", "properties `FILE` of settings to set")
	flags.StringSlice("delete-config", nil, "settings to return to their defaults, as `KEY,...`")
	output.AddJSONFlag(cmd)
	connection := client.AddFlags(cmd)
	connection.AddController()

	cmd.RunE = func(*cobra.Command, []string) error {
		action, err := command.OneOf(cmd, "describe", "alter")
		if err := command.FirstError(err, t.selectEntity(),
			command.OnlyWith(cmd, "alter", "add-config", "add-config-file", "delete-config"),
			command.OnlyWith(cmd, "describe", "all", "json"),
		); err != nil {
			return err
		}
		if t.kind.singular == "user" {
			return t.runForUsers(connection)
		}
		if action == "describe" {
			return connection.Run(cmd, t.describe)
		}
		changes, err := t.changes()
		if err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error { return t.alter(ctx, c, changes) })
	}
	return cmd
}

func (t *tool) value(flag string) string { return t.cmd.Flag(flag).Value.String() }

func (t *tool) selectEntity() error {
	flag, err := command.OneOf(t.cmd, "entity-type", "topic", "broker", "group", "user", "broker-defaults")
	if err := command.FirstError(err,
		command.OnlyWith(t.cmd, "entity-type", "entity-name", "entity-default"),
		command.AtMostOne(t.cmd, "entity-name", "entity-default"),
	); err != nil {
		return err
	}
	plural := flag + "s"
	t.name, t.named = t.value(flag), true
	switch flag {
	case "entity-type":
		plural = t.name
		t.name = t.value("entity-name")
		t.named = command.Has(t.cmd, "entity-name", "entity-default")
	case "broker-defaults":
		plural, t.name = "brokers", brokerDefaults
	}
	index := slices.IndexFunc(entityTypes, func(kind entityType) bool { return strings.EqualFold(kind.plural(), plural) })
	if index < 0 {
		return command.Usagef("--entity-type is %q; use topics, brokers, groups or users", plural)
	}
	t.kind = entityTypes[index]

	isBroker, defaults := t.kind.singular == "broker", command.Has(t.cmd, "entity-default", "broker-defaults")
	_, notNumber := strconv.ParseUint(t.name, 10, 31)
	switch {
	case defaults && !isBroker:
		return command.Usagef("only brokers have an --entity-default; name the %s with --entity-name", t.kind.singular)
	case !defaults && t.name == "" && (t.named || command.Has(t.cmd, "alter")):
		return command.Usagef("name the %s with --entity-name", t.kind.singular)
	case !defaults && t.named && isBroker && notNumber != nil:
		return command.Usagef("a broker is named by its id, and %q is not a number", t.name)
	}
	return nil
}

func topicNames(ctx context.Context, c *client.Client) ([]string, error) {
	topics, err := c.Admin.ListTopicsWithInternal(ctx)
	return topics.Names(), err
}

func brokerNames(ctx context.Context, c *client.Client) ([]string, error) {
	cluster, err := kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(cluster.Brokers, func(a, b kmsg.DescribeClusterResponseBroker) int { return int(a.NodeID - b.NodeID) })
	var names []string
	for _, node := range cluster.Brokers {
		names = append(names, strconv.Itoa(int(node.NodeID)))
	}
	return append(names, brokerDefaults), client.Error(cluster.ErrorCode, cluster.ErrorMessage)
}

// groupNames includes groups that have settings but have never had a member.
func groupNames(ctx context.Context, c *client.Client) ([]string, error) {
	groups, err := c.Admin.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	names := groups.Groups()
	if served, err := c.Serves(ctx, kmsg.ListConfigResources, 1); !served {
		return names, err
	}
	request := kmsg.NewPtrListConfigResourcesRequest()
	request.ResourceTypes = []int8{int8(kmsg.ConfigResourceTypeGroupConfig)}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	// A user who may not list these gets none, and still sees the groups.
	for _, resource := range response.ConfigResources {
		names = append(names, resource.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
