// Package consumergroups is the command that lists, describes, deletes and resets consumer groups of both protocols, as
// kafka-consumer-groups.sh does.
package consumergroups

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/groups"
	"github.com/weirmq/weir/internal/cli/output"
)

var kind = groups.Kind{
	Name:   "consumer",
	Types:  []string{"Classic", "Consumer"},
	States: []string{"PreparingRebalance", "CompletingRebalance", "Stable", "Dead", "Empty", "Assigning", "Reconciling"},
}

type tool struct{ *groups.Tool }

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consumer-groups",
		Short: "List, describe and delete consumer groups, and reset their offsets",
		Example: `  weir consumer-groups --describe --group billing
  weir consumer-groups --list --state Stable,Empty
  weir consumer-groups --reset-offsets --group billing --topic orders --by-duration PT1H --execute`,
	}
	t := tool{groups.NewTool(cmd, kind)}
	cmd.Flags().String("type", "", "with --list, add the protocol, and keep only groups of these `TYPES`: classic, consumer")
	cmd.Flags().String("validate-regex", "", "check that a `PATTERN` is one that a group can subscribe to")
	command.OptionalValue(cmd.Flags(), "type", groups.Every)

	cmd.RunE = func(*cobra.Command, []string) error {
		return t.Run(groups.Actions{
			List: t.list, Describe: t.describe, DeleteOffsets: t.deleteOffsets, Store: store{},
			Offline: map[string]func(string) error{"validate-regex": t.validateRegex},
		})
	}
	return cmd
}

func (t tool) validateRegex(pattern string) error {
	if _, err := regexp.Compile(pattern); err != nil {
		return fmt.Errorf("the regular expression `%s` is invalid: %w", pattern, err)
	}
	return t.Out.Result(map[string]bool{"valid": true}, func() { t.Out.Linef("The regular expression `%s` is valid.", pattern) })
}

func (t tool) list(ctx context.Context, c *client.Client) error {
	types, typesErr := t.Filter("type", kind.Types)
	listings, err := t.ListInStates(ctx, c)
	if err := command.FirstError(typesErr, err); err != nil {
		return err
	}
	listings = slices.DeleteFunc(listings, func(each groups.Listing) bool { return !slices.Contains(types, each.Type) })
	return t.Out.Result(listings, func() {
		if !t.Has("type", "state") {
			for _, listing := range listings {
				t.Out.Linef("%s", listing.Group)
			}
			return
		}
		for i := range listings {
			listings[i].Group += "          " // Kafka's tool leaves this much after the longest name
		}
		t.Out.Table(listings, output.Layout{Show: map[string]bool{"type": t.Has("type"), "state": t.Has("state")}})
	})
}

type deletionRow struct {
	Topic     string `json:"topic" column:"TOPIC,15"`
	Partition int32  `json:"partition" column:"PARTITION,10"`
	Status    string `json:"status" column:"STATUS"`
}

func (t tool) deleteOffsets(ctx context.Context, c *client.Client) error {
	partitions, err := t.NamedPartitions(ctx, c)
	if err != nil {
		return err
	}
	var set kadm.TopicsSet
	for _, partition := range partitions {
		set.Add(partition.Topic, partition.Number)
	}
	results, err := c.Admin.DeleteOffsets(ctx, t.Groups[0], set)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return t.NotFound(t.Groups[0])
	} else if err != nil {
		return err
	}
	var rows []deletionRow
	var failure error
	for _, partition := range partitions {
		err := results[partition.Topic][partition.Number]
		rows = append(rows, deletionRow{partition.Topic, partition.Number, groups.Status(err)})
		if err != nil {
			failure = errors.New("some offsets were not deleted; see their status above")
		}
	}
	return errors.Join(failure, t.Out.Result(rows, func() {
		if failure == nil {
			t.Out.Linef("Request succeeded for deleting offsets from group %s.", t.Groups[0])
		}
		t.Out.Linef("")
		t.Out.Table(rows, output.Layout{})
	}))
}
