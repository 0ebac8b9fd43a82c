package groups

import (
	"context"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

// Actions is what a command does in its own way, for each action flag.
type Actions struct {
	List, Describe, DeleteOffsets func(context.Context, *client.Client) error
	Store                         Store
	// Offline has further actions, by their flags. Each gets its flag's value, and needs no broker.
	Offline map[string]func(value string) error
	// ResetNeedsMode refuses --reset-offsets without --dry-run or --execute.
	ResetNeedsMode bool
}

// Run does the one action that the command line names.
func (t *Tool) Run(own Actions) error {
	action, err := t.action(slices.Sorted(maps.Keys(own.Offline)))
	if err != nil {
		return err
	}
	switch action {
	case "list":
		return t.connection.Run(t.cmd, own.List)
	case "describe":
		return t.connection.Run(t.cmd, own.Describe)
	case "delete":
		return t.connection.Run(t.cmd, t.delete)
	case "delete-offsets":
		return t.connection.Run(t.cmd, own.DeleteOffsets)
	case "reset-offsets":
		if _, err := command.OneOf(t.cmd, "dry-run", "execute"); err != nil && own.ResetNeedsMode {
			return err
		}
		return t.reset(own.Store)
	default:
		return own.Offline[action](t.value(action))
	}
}

// action checks the command line, and returns the name of its one action flag.
func (t *Tool) action(more []string) (string, error) {
	action, err := command.OneOf(t.cmd, append([]string{"list", "describe", "delete", "reset-offsets", "delete-offsets"}, more...)...)
	if err := command.FirstError(err,
		command.OnlyWith(t.cmd, "describe|delete|reset-offsets|delete-offsets", "group"),
		command.OnlyWith(t.cmd, "describe|delete|reset-offsets|list", "all-groups"),
		command.OnlyWith(t.cmd, "reset-offsets|delete-offsets", "topic"),
		command.OnlyWith(t.cmd, "reset-offsets", append([]string{"dry-run", "execute", "export"}, targetFlags...)...),
		command.OnlyWith(t.cmd, "reset-offsets|describe", "all-topics"),
		command.OnlyWith(t.cmd, "describe", "offsets", "members"),
		command.OnlyWith(t.cmd, "describe|list", "state"),
		command.OnlyWith(t.cmd, "list", "type"),
		command.AtMostOne(t.cmd, "offsets", "members", "state"),
	); err != nil {
		return "", err
	}
	switch {
	case action == "describe" && t.Has("state") && t.value("state") != Every:
		return "", command.Usagef("--state takes a value only with --list")
	case action == "delete-offsets" && (len(t.Groups) != 1 || len(t.Topics) == 0):
		return "", command.Usagef("--delete-offsets needs one --group and at least one --topic")
	case action == "describe" || action == "delete" || action == "reset-offsets":
		_, err = command.OneOf(t.cmd, "group", "all-groups")
	}
	return action, err
}
