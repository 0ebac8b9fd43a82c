package acls

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/security/acl"
)

// add prints under --json the ACLs that were not there before.
func add(ctx context.Context, c *client.Client, cmd *cobra.Command, targets []target) error {
	out := output.For(cmd)
	linef := out.Linef
	if out.WantsJSON() {
		linef = func(string, ...any) {}
	}
	for _, host := range slices.Concat(valuesOf(cmd, "allow-host"), valuesOf(cmd, "deny-host")) {
		if host != acl.Wildcard && !acl.Network(host).IsValid() {
			out.Warnf("no client will match the host %s, as ACLs are compared with IP addresses", host)
		}
	}
	var added []acl.Binding
	for _, each := range targets {
		existing, err := describe(ctx, c, each.filter())
		if err != nil {
			return err
		}
		var request kmsg.CreateACLsRequest
		var entries []acl.Entry
		for _, entry := range each.entries {
			if binding := (acl.Binding{Pattern: each.pattern, Entry: entry}); slices.Contains(existing, binding) {
				linef("Acl %s already exists.", binding)
			} else {
				request.Creations = append(request.Creations, binding.Creation())
				entries = append(entries, entry)
				added = append(added, binding)
			}
		}
		if entries == nil {
			continue
		}
		if err := create(ctx, c, &request); err != nil {
			return fmt.Errorf("adding ACLs for %s: %w", each.pattern, err)
		}
		linef("Adding ACLs for resource `%s`: ", each.pattern)
		printEntries(linef, entries)
		linef("")
	}
	return out.Result(rowsOf(added), func() {})
}

func create(ctx context.Context, c *client.Client, request *kmsg.CreateACLsRequest) error {
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = command.FirstError(err, client.Error(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

// confirmed returns the targets to which the user says yes.
func confirmed(cmd *cobra.Command, targets []target) (agreed []target, err error) {
	out, answers := output.For(cmd), bufio.NewScanner(cmd.InOrStdin())
	ask := out.Linef
	if out.WantsJSON() {
		ask = out.Noticef
	}
	for _, each := range targets {
		if each.entries == nil {
			ask("Are you sure you want to delete all ACLs for resource filter `%s`? (y/n)", each.pattern)
		} else {
			ask("Are you sure you want to remove ACLs: ")
			printEntries(ask, each.entries)
			ask(" from resource filter `%s`? (y/n)", each.pattern)
		}
		answered := make(chan bool, 1)
		go func() { answered <- answers.Scan() }()
		select {
		case <-cmd.Context().Done():
			return nil, errors.New("interrupted; nothing was removed")
		case ok := <-answered:
			if !ok {
				return nil, errors.New("no answer came, so nothing was removed; add --force to remove without being asked")
			}
		}
		if strings.EqualFold(strings.TrimSpace(answers.Text()), "y") {
			agreed = append(agreed, each)
		}
	}
	return agreed, nil
}

func remove(ctx context.Context, c *client.Client, cmd *cobra.Command, targets []target) error {
	var request kmsg.DeleteACLsRequest
	for _, each := range targets {
		if each.entries == nil {
			request.Filters = append(request.Filters, each.filter().Deletion())
		}
		for _, entry := range each.entries {
			request.Filters = append(request.Filters, acl.Binding{Pattern: each.pattern, Entry: entry}.Only().Deletion())
		}
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	var removed []acl.Binding
	for _, result := range response.Results {
		err = command.FirstError(err, client.Error(result.ErrorCode, result.ErrorMessage))
		for _, found := range result.MatchingACLs {
			err = command.FirstError(err, client.Error(found.ErrorCode, found.ErrorMessage))
			removed = append(removed, acl.Binding{
				Pattern: acl.Pattern{Resource: acl.Resource{Type: found.ResourceType, Name: found.ResourceName}, Kind: found.ResourcePatternType},
				Entry:   acl.Entry{Principal: found.Principal, Host: found.Host, Operation: found.Operation, Permission: found.PermissionType},
			})
		}
	}
	if err != nil {
		return err
	}
	out := output.For(cmd)
	if removed == nil && targets != nil {
		out.Warnf("no ACL matched, so none was removed; see what there is with 'weir acls --list'")
	}
	slices.SortFunc(removed, acl.Compare)
	return out.Result(rowsOf(slices.Compact(removed)), func() {})
}
