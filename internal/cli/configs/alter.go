package configs

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
)

type change = kmsg.IncrementalAlterConfigsRequestResourceConfig

// changeFlags returns the values of --add-config and of --delete-config.
func (t *tool) changeFlags() (lists, deletions []string, err error) {
	lists, listsErr := t.cmd.Flags().GetStringArray("add-config")
	deletions, deletionsErr := t.cmd.Flags().GetStringSlice("delete-config")
	return lists, deletions, command.FirstError(listsErr, deletionsErr)
}

func (t *tool) changes() ([]change, error) {
	lists, deletions, err := t.changeFlags()
	if err != nil {
		return nil, err
	}
	var pairs []string
	for _, list := range lists {
		pairs = append(pairs, splitPairs(list)...)
	}
	for _, pair := range pairs {
		if !strings.Contains(pair, "=") {
			return nil, command.Usagef("--add-config holds %q; write KEY=VALUE, or KEY=[A,B] for a value that has commas", pair)
		}
	}
	additions, err := props.Load(t.value("add-config-file"), pairs)
	if err != nil {
		return nil, err
	}
	var changes []change
	for _, key := range deletions {
		changes = append(changes, change{Name: strings.TrimSpace(key), Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	for _, key := range additions.Keys() {
		changes = append(changes, change{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: new(strings.TrimSpace(additions.Peek(key)))})
	}
	if len(changes) == 0 {
		return nil, command.Usagef("there is nothing to change; give settings with --add-config, --add-config-file or --delete-config")
	}
	return changes, nil
}

// splitPairs splits "a=1,b=[2,3]" at the commas outside brackets, and drops the brackets.
func splitPairs(list string) []string {
	pairs := []string{""}
	bracketed := false
	for _, character := range list {
		switch {
		case character == '[' || character == ']':
			bracketed = character == '['
		case character == ',' && !bracketed:
			pairs = append(pairs, "")
		default:
			pairs[len(pairs)-1] += string(character)
		}
	}
	return pairs
}

func (t *tool) alter(ctx context.Context, c *client.Client, changes []change) error {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: t.kind.resource, ResourceName: t.name, Configs: changes}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, resource := range response.Resources {
		if err := client.Error(resource.ErrorCode, resource.ErrorMessage); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	if t.name == brokerDefaults {
		t.out.Linef("Completed updating default config for %s in the cluster.", t.kind.plural())
	} else {
		t.out.Linef("Completed updating config for %s %s.", t.kind.singular, t.name)
	}
	return nil
}
