// Package groups holds what consumer-groups and share-groups have in common: their flags, listing and deleting groups,
// and resetting offsets.
package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// Kind says which groups a command works on.
type Kind struct {
	Name   string   // "consumer" or "share"
	Types  []string // as ListGroups names them
	States []string
}

// Tool is the shared part of a command.
type Tool struct {
	Out    output.Printer
	Groups []string
	Topics []string

	cmd        *cobra.Command
	connection *client.Flags
	kind       Kind
}

// Dead is the state of a group that does not exist.
const Dead = "Dead"

// Every is the value of --state or --type when it stands alone.
const Every = "any"

// NewTool gives cmd the flags that both commands have.
func NewTool(cmd *cobra.Command, kind Kind) *Tool {
	t := &Tool{Out: output.For(cmd), cmd: cmd, connection: client.AddFlags(cmd), kind: kind}
	flags := cmd.Flags()
	flags.Bool("list", false, "print the names of the groups")
	flags.Bool("describe", false, "print a group's offsets, members or state")
	flags.Bool("delete", false, "delete groups that have no members")
	flags.Bool("delete-offsets", false, "make one group forget its offsets in the given topics")
	flags.Bool("reset-offsets", false, "move the offsets of groups that have no members")
	flags.StringArrayVar(&t.Groups, "group", nil, "the group's `ID`; repeatable")
	flags.Bool("all-groups", false, "work on every "+kind.Name+" group")
	flags.StringArrayVar(&t.Topics, "topic", nil, "a topic to reset or forget, as `NAME` or NAME:0,1,2; repeatable")
	flags.Bool("offsets", false, "with --describe, print offsets and lag (the default)")
	flags.Bool("members", false, "with --describe, print the members")
	flags.String("state", "", "with --describe, print the state; with --list, add it, and keep only groups in these `STATES`")
	flags.Bool("verbose", false, "with --describe, add epochs and assignments")
	command.OptionalValue(flags, "state", Every)
	addResetFlags(flags)
	t.connection.AddTimeout()
	output.AddJSONFlag(cmd)
	return t
}

// Has reports whether any of the flags is on the command line.
func (t *Tool) Has(flags ...string) bool { return command.Has(t.cmd, flags...) }

// value returns the text of a flag's value.
func (t *Tool) value(flag string) string { return t.cmd.Flag(flag).Value.String() }

// Filter returns those of valid that a flag such as --state lists, or all of them if it lists none.
func (t *Tool) Filter(flag string, valid []string) ([]string, error) {
	if text := t.value(flag); text == "" || text == Every {
		return valid, nil
	}
	var chosen []string
	for name := range strings.SplitSeq(t.value(flag), ",") {
		index := slices.IndexFunc(valid, func(each string) bool { return strings.EqualFold(each, strings.TrimSpace(name)) })
		if index < 0 {
			return nil, command.Usagef("--%s holds %q; choose from %s", flag, name, strings.Join(valid, ", "))
		}
		chosen = append(chosen, valid[index])
	}
	return chosen, nil
}

// Listing is a group as ListGroups gives it.
type Listing struct {
	Group string `json:"group" column:"GROUP,25"`
	Type  string `json:"type" column:"TYPE,20,type"`
	State string `json:"state" column:"STATE,20,state"`
}

// List returns the groups of the tool's kind, by name.
func (t *Tool) List(ctx context.Context, c *client.Client) ([]Listing, error) {
	response, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	var listings []Listing
	for _, group := range response.Groups {
		// A broker that gives no type has only classic groups. Those of Kafka Connect and the like are not consumers.
		index := slices.IndexFunc(t.kind.Types, func(each string) bool { return strings.EqualFold(each, cmp.Or(group.GroupType, "classic")) })
		if index >= 0 && (group.ProtocolType == "" || group.ProtocolType == t.kind.Name) {
			listings = append(listings, Listing{group.Group, t.kind.Types[index], cmp.Or(group.GroupState, "Unknown")})
		}
	}
	slices.SortFunc(listings, func(a, b Listing) int { return cmp.Compare(a.Group, b.Group) })
	return listings, client.Error(response.ErrorCode, nil)
}

// ListInStates is List, narrowed by --state.
func (t *Tool) ListInStates(ctx context.Context, c *client.Client) ([]Listing, error) {
	states, err := t.Filter("state", t.kind.States)
	if err != nil {
		return nil, err
	}
	listings, err := t.List(ctx, c)
	return slices.DeleteFunc(listings, func(each Listing) bool { return each.State != "Unknown" && !slices.Contains(states, each.State) }), err
}

// Selected returns the groups that --group or --all-groups names, sorted.
func (t *Tool) Selected(ctx context.Context, c *client.Client) ([]string, error) {
	if !t.Has("all-groups") {
		return slices.Compact(slices.Sorted(slices.Values(t.Groups))), nil
	}
	listings, err := t.List(ctx, c)
	names := make([]string, len(listings))
	for i, listing := range listings {
		names[i] = listing.Group
	}
	return names, err
}

// NotFound is the error for a group that does not exist, or is of another kind.
func (t *Tool) NotFound(group string) error {
	return fmt.Errorf("%s group '%s' does not exist; see those that do with 'weir %[1]s-groups --list'", t.kind.Name, group)
}

// Describe prints one table for each selected group that has rows, or one JSON list of all their rows. A group that
// fails does not hide the others.
func Describe[Row any](ctx context.Context, c *client.Client, t *Tool, view func(group string) ([]Row, output.Layout, error)) error {
	names, err := t.Selected(ctx, c)
	if err != nil {
		return err
	}
	var all []Row
	var failures []error
	for _, name := range names {
		rows, layout, err := view(name)
		if err != nil {
			failures = append(failures, err)
		} else if t.Out.WantsJSON() {
			all = append(all, rows...)
		} else if len(rows) > 0 {
			t.Out.Linef("")
			t.Out.Table(rows, layout)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.Join(append(failures, t.Out.Result(all, func() {}))...)
}

// Coordinator is the broker that keeps a group.
type Coordinator struct {
	ID   int32  `json:"id"`
	Host string `json:"host"`
	Port int32  `json:"port"`
}

func (c Coordinator) String() string {
	return fmt.Sprintf("%s  (%d)", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.ID)
}

// FindCoordinator returns the coordinator of group.
func FindCoordinator(ctx context.Context, c *client.Client, group string) (Coordinator, error) {
	found := c.Admin.FindGroupCoordinators(ctx, group)[group]
	return Coordinator{found.NodeID, found.Host, found.Port}, found.Err
}

// Assignment is a member's partitions, by topic.
type Assignment map[string][]int32

// Add assigns more partitions of topic.
func (a Assignment) Add(topic string, partitions []int32) {
	if len(partitions) > 0 {
		a[topic] = slices.Sorted(slices.Values(append(a[topic], partitions...)))
	}
}

// Partitions returns the assignment's partitions in order.
func (a Assignment) Partitions() []client.Partition {
	var partitions []client.Partition
	for _, topic := range slices.Sorted(maps.Keys(a)) {
		partitions = append(partitions, client.Partitions(topic, a[topic])...)
	}
	return partitions
}

// String gives the form "a:0,1;b:2".
func (a Assignment) String() string {
	var topics []string
	for topic, partitions := range a {
		topics = append(topics, topic+":"+output.Join(partitions))
	}
	slices.Sort(topics)
	return strings.Join(topics, ";")
}
