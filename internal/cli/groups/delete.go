package groups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

// delete deletes the selected groups. The request serves every kind of group, so one of another kind is refused here.
func (t *Tool) delete(ctx context.Context, c *client.Client) error {
	names, err := t.Selected(ctx, c)
	if err != nil {
		return err
	}
	listings, err := t.List(ctx, c)
	if err != nil {
		return err
	}
	var deleted, quoted []string
	var failures []error
	for _, name := range names {
		if !slices.ContainsFunc(listings, func(each Listing) bool { return each.Group == name }) {
			failures = append(failures, t.NotFound(name))
			continue
		}
		if result, err := c.Admin.DeleteGroup(ctx, name); err != nil || result.Err != nil {
			failures = append(failures, fmt.Errorf("cannot delete group '%s': %w", name, command.FirstError(result.Err, err)))
			continue
		}
		deleted, quoted = append(deleted, name), append(quoted, "'"+name+"'")
	}
	return errors.Join(append(failures, t.Out.Result(deleted, func() {
		if len(failures) == 0 {
			t.Out.Linef("Deletion of requested %s groups (%s) was successful.", t.kind.Name, strings.Join(quoted, ", "))
		} else if len(deleted) > 0 {
			t.Out.Linef("These %s groups were deleted successfully: %s", t.kind.Name, strings.Join(quoted, ", "))
		}
	}))...)
}

// Status is the outcome of deleting the offsets of one topic or partition.
func Status(err error) string {
	if err != nil {
		return "Error: " + client.Explain(err).Error()
	}
	return "Successful"
}
