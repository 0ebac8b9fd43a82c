package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// Offsets are a group's positions. A negative one means that the group knows the partition but has no position in it.
type Offsets = map[client.Partition]int64

// Store reads and writes the offsets of one kind of group.
type Store interface {
	// State returns Dead for a group that does not exist.
	State(ctx context.Context, c *client.Client, group string) (string, error)
	Offsets(ctx context.Context, c *client.Client, group string) (Offsets, error)
	SetOffsets(ctx context.Context, c *client.Client, group string, offsets Offsets) error
}

var targetFlags = []string{"to-earliest", "to-latest", "to-current", "to-offset", "shift-by", "to-datetime", "by-duration", "from-file"}

func addResetFlags(flags *pflag.FlagSet) {
	flags.Bool("all-topics", false, "reset every topic in which the group has an offset")
	flags.Bool("dry-run", false, "print the new offsets, and change nothing")
	flags.Bool("execute", false, "store the new offsets")
	flags.Bool("export", false, "print the new offsets as CSV, for --from-file")
	flags.Bool("to-earliest", false, "reset to the oldest record")
	flags.Bool("to-latest", false, "reset to the end")
	flags.Bool("to-current", false, "reset to where the group is, or to the end where it has no offset")
	flags.Int64("to-offset", 0, "reset to this `OFFSET`, or the nearest in the log")
	flags.Int64("shift-by", 0, "move by this `COUNT` of offsets, which may be negative")
	flags.String("to-datetime", "", "reset to the first record at or after a `TIME` such as 2026-01-31T09:00:00.000 (UTC unless a zone follows)")
	flags.String("by-duration", "", "reset to the first record within this `DURATION` of now, such as PT15M")
	flags.String("from-file", "", "reset to the offsets in a CSV `FILE` of [GROUP,]TOPIC,PARTITION,OFFSET")
}

type resetRow struct {
	Group     string `json:"group" column:"GROUP,15"`
	Topic     string `json:"topic" column:"TOPIC,15"`
	Partition int32  `json:"partition" column:"PARTITION,10"`
	NewOffset int64  `json:"new_offset" column:"NEW-OFFSET"`
}

// reset does --reset-offsets. Every group's new offsets are worked out before any are stored.
func (t *Tool) reset(store Store) error {
	goal, err := t.parseTarget()
	if err != nil {
		return err
	}
	return t.connection.Run(t.cmd, func(ctx context.Context, c *client.Client) error {
		names, err := t.Selected(ctx, c)
		if err != nil {
			return err
		}
		if goal.file != nil && t.Has("all-groups") {
			names = slices.Sorted(maps.Keys(goal.file))
		}
		plans := map[string]Offsets{}
		var failures []error
		for _, name := range names {
			plans[name], err = t.plan(ctx, c, store, goal, name)
			if err != nil {
				failures = append(failures, err)
			}
		}
		var rows []resetRow
		for _, name := range names {
			if len(plans[name]) > 0 && t.Has("execute") {
				if err := store.SetOffsets(ctx, c, name, plans[name]); err != nil {
					failures = append(failures, fmt.Errorf("cannot reset group '%s': %w", name, err))
					continue
				}
			}
			for _, partition := range slices.SortedFunc(maps.Keys(plans[name]), client.Partition.Compare) {
				rows = append(rows, resetRow{name, partition.Topic, partition.Number, plans[name][partition]})
			}
		}
		if len(rows) > 0 || len(failures) == 0 {
			failures = append(failures, t.printReset(rows))
		}
		return errors.Join(failures...)
	})
}

func (t *Tool) printReset(rows []resetRow) error {
	if !t.Has("execute", "dry-run", "export") {
		defer t.Out.Noticef("Nothing was changed; add --execute to store these offsets.")
	}
	if t.Has("export") {
		return exportCSV(t.cmd.OutOrStdout(), rows, len(t.Groups) != 1)
	}
	return t.Out.Result(rows, func() {
		t.Out.Linef("")
		t.Out.Table(rows, output.Layout{})
	})
}

func (t *Tool) plan(ctx context.Context, c *client.Client, store Store, goal target, group string) (Offsets, error) {
	state, err := store.State(ctx, c, group)
	if err != nil {
		return nil, err
	}
	if state != "Empty" && state != Dead {
		return nil, fmt.Errorf("offsets can be reset only while group '%s' is inactive, and it is %s; stop its members first", group, state)
	}
	current, err := store.Offsets(ctx, c, group)
	if err != nil {
		return nil, err
	}
	var partitions []client.Partition
	switch {
	case goal.file != nil:
		partitions = slices.Collect(maps.Keys(goal.file[group]))
		if len(partitions) == 0 {
			return nil, fmt.Errorf("%s has no line for group '%s'; add some, or leave the group out", t.value("from-file"), group)
		}
	case t.Has("all-topics"):
		partitions = slices.Collect(maps.Keys(current))
		if len(partitions) == 0 && !t.Has("all-groups") {
			t.Out.Warnf("group '%s' has no offsets, so --all-topics selects nothing; name a topic with --topic", group)
		}
	default:
		partitions, err = t.NamedPartitions(ctx, c)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(partitions, client.Partition.Compare)
	if err := c.CheckExist(ctx, partitions...); err != nil {
		return nil, err
	}
	return t.resolve(ctx, c, goal, group, partitions, current)
}

// NamedPartitions returns the partitions that the --topic flags name, in order.
func (t *Tool) NamedPartitions(ctx context.Context, c *client.Client) ([]client.Partition, error) {
	var partitions []client.Partition
	for _, argument := range t.Topics {
		name, numbers, listed := strings.Cut(argument, ":")
		if !listed {
			topic, err := c.Topic(ctx, name)
			if err := command.FirstError(err, topic.Err); err != nil {
				return nil, err
			}
			partitions = append(partitions, topic.All()...)
			continue
		}
		for text := range strings.SplitSeq(numbers, ",") {
			number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
			if err != nil {
				return nil, command.Usagef("--topic is %q; write NAME, or NAME:0,1,2 for some of its partitions", argument)
			}
			partitions = append(partitions, client.Partition{Topic: name, Number: int32(number)})
		}
	}
	slices.SortFunc(partitions, client.Partition.Compare)
	return slices.Compact(partitions), nil
}
