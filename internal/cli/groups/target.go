package groups

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

// target is where a reset is to take a group.
type target struct {
	flag   string
	time   int64              // for the flags that ask the log: client.Earliest, client.Latest or milliseconds
	number int64              // of --to-offset or --shift-by
	file   map[string]Offsets // by group
}

func (t *Tool) parseTarget() (goal target, err error) {
	goal.flag, err = command.OneOf(t.cmd, targetFlags...)
	if err == nil && goal.flag != "from-file" {
		_, err = command.OneOf(t.cmd, "topic", "all-topics")
	}
	if err := command.FirstError(err, command.AtMostOne(t.cmd, "dry-run", "execute"), command.AtMostOne(t.cmd, "export", "json")); err != nil {
		return goal, err
	}
	switch value := t.value(goal.flag); goal.flag {
	case "to-earliest":
		goal.time = client.Earliest
	case "to-latest":
		goal.time = client.Latest
	case "to-datetime":
		goal.time, err = parseDatetime(value)
	case "by-duration":
		goal.time, err = client.TimeAgo(value)
		if err != nil {
			err = command.Usagef("--by-duration %q %w", value, err)
		}
	case "to-offset", "shift-by":
		goal.number, err = t.cmd.Flags().GetInt64(goal.flag)
	case "from-file":
		if t.Has("topic") {
			t.Out.Warnf("--from-file resets every partition that the file lists, whatever --topic says")
		}
		goal.file, err = readCSV(value, t.Groups)
	}
	return goal, err
}

func parseDatetime(text string) (int64, error) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		if parsed, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			// The times below zero have special meanings.
			return max(0, parsed.UnixMilli()), nil
		}
	}
	return 0, command.Usagef("--to-datetime is %q; write it like 2026-01-31T09:00:00.000 for UTC, or add a zone such as +01:00", text)
}

// resolve returns the group's new offset in each of the partitions.
func (t *Tool) resolve(
	ctx context.Context, c *client.Client, goal target, group string, partitions []client.Partition, current Offsets,
) (Offsets, error) {
	switch goal.flag {
	case "to-earliest", "to-latest", "to-datetime", "by-duration":
		return c.Offsets(ctx, partitions, client.OffsetQuery{Time: goal.time})
	}
	starts, startsErr := c.Offsets(ctx, partitions, client.OffsetQuery{Time: client.Earliest})
	ends, err := c.Offsets(ctx, partitions, client.OffsetQuery{Time: client.Latest})
	if err := command.FirstError(startsErr, err); err != nil {
		return nil, err
	}
	resolved := Offsets{}
	for _, partition := range partitions {
		position, hasPosition := current[partition]
		hasPosition = hasPosition && position >= 0
		wanted := goal.number
		switch goal.flag {
		case "to-current":
			resolved[partition] = position
			if !hasPosition {
				resolved[partition] = ends[partition]
			}
			continue
		case "shift-by":
			if !hasPosition {
				return nil, fmt.Errorf("group '%s' has no offset in %s to shift from; use --to-offset, --to-earliest or --to-latest", group, partition)
			}
			wanted = position + min(goal.number, math.MaxInt64-position)
		case "from-file":
			wanted = goal.file[group][partition]
		}
		resolved[partition] = min(max(wanted, starts[partition]), ends[partition])
		if resolved[partition] != wanted {
			t.Out.Warnf("offset %d is outside %s, so the nearest, %d, is used", wanted, partition, resolved[partition])
		}
	}
	return resolved, nil
}
