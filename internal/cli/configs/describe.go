package configs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

type entity struct {
	Type    string    `json:"entity_type"`
	Name    string    `json:"entity_name"`
	Configs []setting `json:"configs"`
}

type setting struct {
	sourcedValue
	Sensitive bool           `json:"sensitive"`
	Synonyms  []sourcedValue `json:"synonyms"`
}

type sourcedValue struct {
	Name   string  `json:"name"`
	Value  *string `json:"value"`
	Source string  `json:"source"`
}

func (v sourcedValue) String() string {
	if v.Value == nil {
		return v.Name + "=null"
	}
	return v.Name + "=" + *v.Value
}

func sourceName(source kmsg.ConfigSource) string {
	if source == kmsg.ConfigSourceGroupConfig {
		return "DYNAMIC_GROUP_CONFIG"
	}
	return source.String()
}

func (t *tool) describe(ctx context.Context, c *client.Client) error {
	names, err := t.kind.names(ctx, c)
	if err != nil {
		return err
	}
	if t.named {
		// A group that does not exist yet still has the defaults to show.
		if !slices.Contains(names, t.name) && (t.kind.singular != "group" || !command.Has(t.cmd, "all")) {
			return t.reportMissing()
		}
		names = []string{t.name}
	}
	var entities []entity
	for _, name := range names {
		settings, err := t.settings(ctx, c, name)
		if err != nil {
			return err
		}
		entities = append(entities, entity{t.kind.plural(), name, settings})
	}
	return t.out.Result(entities, func() {
		for _, each := range entities {
			t.print(each)
		}
	})
}

func (t *tool) reportMissing() error {
	if command.Has(t.cmd, "all") {
		return fmt.Errorf("%s '%s' does not exist; see those that do with 'weir configs --describe --entity-type %s'",
			t.kind.singular, t.name, t.kind.plural())
	}
	return t.out.Result([]entity{}, func() {
		t.out.Linef("The %s '%s' doesn't exist and doesn't have dynamic config.", t.kind.singular, t.name)
	})
}

func (t *tool) settings(ctx context.Context, c *client.Client, name string) ([]setting, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.IncludeSynonyms = true
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: t.kind.resource, ResourceName: name}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	dynamic := t.kind.dynamic
	if name == brokerDefaults {
		dynamic = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	settings := []setting{}
	for _, resource := range response.Resources {
		if err := client.Error(resource.ErrorCode, resource.ErrorMessage); err != nil {
			return nil, fmt.Errorf("cannot describe %s '%s': %w", t.kind.singular, name, err)
		}
		for _, config := range resource.Configs {
			if config.Source != dynamic && !command.Has(t.cmd, "all") {
				continue
			}
			each := setting{sourcedValue{config.Name, config.Value, sourceName(config.Source)}, config.IsSensitive, []sourcedValue{}}
			for _, synonym := range config.ConfigSynonyms {
				each.Synonyms = append(each.Synonyms, sourcedValue{synonym.Name, synonym.Value, sourceName(synonym.Source)})
			}
			settings = append(settings, each)
		}
	}
	slices.SortFunc(settings, func(a, b setting) int { return cmp.Compare(a.Name, b.Name) })
	return settings, nil
}

func (t *tool) print(described entity) {
	switch {
	case described.Name == brokerDefaults:
		t.out.Linef("Default configs for %s in the cluster are:", described.Type)
	case command.Has(t.cmd, "all"):
		t.out.Linef("All configs for %s %s are:", t.kind.singular, described.Name)
	default:
		t.out.Linef("Dynamic configs for %s %s are:", t.kind.singular, described.Name)
	}
	for _, each := range described.Configs {
		synonyms := make([]string, len(each.Synonyms))
		for i, synonym := range each.Synonyms {
			synonyms[i] = synonym.Source + ":" + synonym.String()
		}
		t.out.Linef("  %s sensitive=%t synonyms={%s}", each.sourcedValue, each.Sensitive, strings.Join(synonyms, ", "))
	}
}
